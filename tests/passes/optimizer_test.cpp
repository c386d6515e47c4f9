#include "passes/optimizer.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "helpers/rewrites.h"
#include "ops/elementwise.h"
#include "passes/order.h"
#include "support/file.h"
#include "support/text.h"

namespace sprat {
namespace {

template <UnaryKind From, UnaryKind To>
bool swap_kind(Node& node, Rewriter& rewriter) {
  if (!node.is<Unary>() || node.as<Unary>().kind != From) return false;
  rewriter.replace(node, Unary{To}, node.inputs());
  return true;
}

bool give_up(Node& /*node*/, Rewriter& /*rewriter*/) { unsupported("this cannot be done"); }

const Pass kSinToCos = {
    .name = "sin-to-cos", .groups = {Group::Simplify}, .rules = {swap_kind<UnaryKind::Sin, UnaryKind::Cos>}};
const Pass kCosToSin = {
    .name = "cos-to-sin", .groups = {Group::Simplify}, .rules = {swap_kind<UnaryKind::Cos, UnaryKind::Sin>}};
const Pass kGiveUp = {.name = "give-up", .groups = {Group::Fuse}, .rules = {give_up}};

constexpr const char* kSine = "graph(%x: f32[8]) { return sin(neg(neg(%x))) }";
constexpr const char* kLayer = R"(
  graph(%x: f32[1,4,5,5]) {
    %w = f32[8,1,1,4] random(1)
    %gamma = f32[8,1,1] random(2)
    return relu(mul(conv(%x, %w) {layout = nchw}, %gamma))
  })";

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

std::string failure_of(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    return fmt::format("exit {}: {}; {}", static_cast<int>(error.kind()), error.what(), error.hint());
  }
  return "no failure";
}

std::string names_in_order(const std::vector<Pass>& passes) {
  std::vector<const Pass*> pointers;
  pointers.reserve(passes.size());
  for (const Pass& pass : passes) pointers.push_back(&pass);
  std::string names;
  for (const Pass* pass : in_running_order(pointers)) names += pass->name;
  return names;
}

std::vector<const Pass*> all_passes_and(const Pass& extra) {
  std::vector<const Pass*> passes = all_passes();
  passes.push_back(&extra);
  return passes;
}

std::string operators_with(const PassOptions& options, std::string_view text) {
  Model model = model_from(text);
  Notes notes;
  Optimizer(options, target_named("litert"), notes).optimize(model);
  expect_same_answers(*graph_from(text), model.main());
  return operators_of(model.main());
}

void run_passes(const PassOptions& options, const std::vector<const Pass*>& passes, std::string_view text) {
  Model model = model_from(text);
  Notes notes;
  Optimizer(options, target_named("litert"), notes, passes).optimize(model);
}

TEST(PassOrder, FollowsTheDeclarationsAndThenTheList) {
  EXPECT_EQ(names_in_order({{.name = "z", .position = Position::Last},
                            {.name = "c", .after = {"b"}},
                            {.name = "b"},
                            {.name = "d"},
                            {.name = "a", .position = Position::First}}),
            "abcdz");
  EXPECT_EQ(names_in_order({{.name = "b"}, {.name = "a", .before = {"b"}}}), "ab");
}

TEST(PassOrder, CyclesAndUnknownNamesAreErrors) {
  EXPECT_CONTAINS(failure_of([] { names_in_order({{.name = "a", .after = {"b"}}, {.name = "b", .after = {"a"}}}); }),
                  "a after b after a");
  EXPECT_CONTAINS(failure_of([] { names_in_order({{.name = "a", .after = {"q"}}}); }), "'q'");
}

TEST(Optimizer, OptionsChoosePasses) {
  EXPECT_EQ(operators_with({}, kLayer), "transpose conv transpose");
  EXPECT_EQ(operators_with({.skip = {"fuse", "minimize-transposes"}}, kLayer), "transpose conv transpose mul clamp");
  EXPECT_EQ(operators_with({.only = {"fold-scale-and-shift"}}, kLayer), "transpose conv transpose clamp");
  EXPECT_CONTAINS(failure_of([] { operators_with({.skip = {"fold-constant"}}, kLayer); }), "fold-constants");
}

TEST(Optimizer, StopsAfterSoManyRewritesWithTheSameAnswers) {
  EXPECT_EQ(operators_with({.stop_after = 0}, kLayer), "transpose conv transpose mul clamp");
  EXPECT_EQ(operators_with({.stop_after = 1}, kLayer), "transpose conv transpose clamp");
  EXPECT_EQ(operators_with({.stop_after = 2}, kLayer), "transpose conv transpose");
}

TEST(Optimizer, NamesThePassesOfACycle) {
  EXPECT_CONTAINS(failure_of([] { run_passes({}, {&kSinToCos, &kCosToSin}, kSine); }), "sin-to-cos, cos-to-sin");
}

TEST(Optimizer, ACycleWithLayoutEndsInAWarning) {
  Pass undo = kCosToSin;
  undo.groups = {Group::Layout};
  Model model = model_from(kSine);
  Notes notes;
  Optimizer({}, target_named("litert"), notes, {&kSinToCos, &undo}).optimize(model);
  EXPECT_CONTAINS(notes.entries().at(0).text, "sin-to-cos, cos-to-sin");
}

TEST(Optimizer, CheckNamesThePassThatChangedTheAnswers) {
  EXPECT_CONTAINS(failure_of([] { run_passes({.check_passes = true}, all_passes_and(kSinToCos), kSine); }),
                  "exit 1: pass sin-to-cos changed the answers");
  EXPECT_NO_THROW(run_passes({.check_passes = true}, all_passes(), kLayer));
}

TEST(Optimizer, WorksInsideBodies) {
  const Model model = optimized("simplify", R"(
    graph(%c: bool[], %x: f32[2]) {
      return if(%c, %x) graph(%a: f32[2]) { return sin(neg(neg(%a))) } graph(%a: f32[2]) { return cos(%a) }
    })");
  EXPECT_EQ(operators_of(*model.main().nodes()[0]->bodies()[0]), "sin");
}

TEST(Optimizer, IoLayoutRemovesTheOuterTransposes) {
  Model model = model_from(kLayer);
  Notes notes;
  Optimizer optimizer({.io_layout = Layout::ChannelsLast}, target_named("litert"), notes);
  optimizer.change_io_layout(model);
  optimizer.optimize(model);
  EXPECT_EQ(model.main().inputs()[0]->shape().back(), model_from(kLayer).main().inputs()[0]->shape()[1]);
  EXPECT_EQ(operators_of(model.main()), "conv");
  EXPECT_EQ(model.main().outputs()[0]->type().to_string(), "f32[1,5,5,8]");

  optimizer.change_io_layout(model);
  EXPECT_CONTAINS(notes.entries().at(0).text, "changed nothing");
}

class Tracing : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string file(const std::string& name) const { return std::string(map_file(folder + "/" + name).text()); }
  int64_t file_count() const { return std::ranges::distance(std::filesystem::directory_iterator(folder)); }

  const std::string folder = fmt::format("{}sprat-trace-{}", testing::TempDir(), getpid());
};

TEST_F(Tracing, WritesADiffForEachPassThatChangedSomething) {
  run_passes({.trace_folder = folder}, all_passes(), kLayer);
  EXPECT_EQ(file_count(), 3);
  const std::string fold = file("001-fold-scale-and-shift.diff");
  EXPECT_CONTAINS(fold, "# time: ");
  EXPECT_CONTAINS(fold, "changed w: f32[8,1,1,4], 128 bytes");
  EXPECT_CONTAINS(fold, "removed gamma: f32[8,1,1], 32 bytes");
  EXPECT_CONTAINS(fold, "\n-  %mul = mul(");
  EXPECT_CONTAINS(file("003-convert-layout.diff"), "transpose(%x)");
}

TEST_F(Tracing, ReplacesAnEarlierTraceAndNothingElse) {
  run_passes({.trace_folder = folder}, all_passes(), kLayer);
  write_file(folder + "/002-mine.diff", "--- a\n");
  run_passes({.trace_folder = folder}, {&kSinToCos}, kSine);
  EXPECT_EQ(file_count(), 2);
  EXPECT_EQ(file("002-mine.diff"), "--- a\n");
}

TEST_F(Tracing, StillWritesWhenAPassFails) {
  EXPECT_CONTAINS(failure_of([&] { run_passes({.trace_folder = folder}, {&kSinToCos, &kGiveUp}, kSine); }),
                  "pass give-up");
  EXPECT_CONTAINS(file("001-sin-to-cos.diff"), "\n+  %cos = cos(");
  EXPECT_CONTAINS(file("002-give-up.diff"), "# failed: ");
}

TEST_F(Tracing, StagesAreTracedLikePasses) {
  Model model = model_from(kSine);
  Notes notes;
  Optimizer optimizer({.trace_folder = folder}, target_named("litert"), notes);
  optimizer.stage("idle", model, [] {});
  optimizer.stage("replace", model, [&] { model = model_from(kLayer); });
  EXPECT_EQ(file_count(), 1);
  EXPECT_CONTAINS(file("001-replace.diff"), "added w: f32[8,1,1,4], 128 bytes");
}

}  // namespace
}  // namespace sprat
