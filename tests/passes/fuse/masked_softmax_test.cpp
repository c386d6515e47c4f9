#include <fmt/format.h>
#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

constexpr std::string_view kPasses = "simplify,recognize-masked-softmax";
constexpr std::string_view kCausal = "add(%p, f32[3,3] {0,-inf,-inf, 0,0,-inf, 0,0,0})";
constexpr std::string_view kFirstRowHidden = "add(f32[3,3] {-inf,-inf,-inf, 0,-inf,-inf, 0,0,-inf}, %p)";
constexpr std::string_view kRegrouped = R"(
    reshape(add(reshape(%p) {shape = [2,4,3,3]}, f32[4,3,1] {0,0,0, 0,-inf,0, 0,0,0, 1,1,1})) {shape = [8,3,3]})";
constexpr std::string_view kGuards[] = {
    "select(not(any(not(equal(%s, f32[] {-inf}))) {axes = [2]}), f32[] {0}, %w)",
    "select(all(equal(f32[] {-inf}, %s)) {axes = [2]}, f32[] {0}, %w)",
    "select(any(not_equal(%s, f32[] {-inf})) {axes = [2]}, %w, f32[] {0})",
    "select(not_equal(%w, %w), f32[] {0}, %w)",
};

std::string attention(std::string_view scores, std::string_view guard) {
  return fmt::format(R"(graph(%q: f32[8,3,4], %k: f32[8,4,3], %given: f32[8,3,3], %sees: bool[8,3,3]) {{
      %p = mul(matmul(%q, %k), f32[] {{0.5}})
      %s = {}
      %w = softmax(%s) {{axis = 2}}
      return {} }})",
                     scores, guard);
}

TEST(RecognizeMaskedSoftmax, DropsAGuardThatNoRowNeeds) {
  for (const std::string_view guard : kGuards) {
    expect_operators(kPasses, attention("mul(matmul(%q, %k), f32[] {0.25})", guard), "matmul mul softmax");
    expect_operators(kPasses, attention(kCausal, guard), "matmul mul add softmax");
  }
}

TEST(RecognizeMaskedSoftmax, MovesTheGuardToTheMask) {
  for (const std::string_view guard : kGuards) {
    expect_operators(kPasses, attention(kFirstRowHidden, guard), "matmul mul add softmax mul");
    expect_operators(kPasses, attention("add(%p, select(%sees, f32[] {0}, f32[] {-inf}))", guard),
                     "matmul mul any select add softmax cast mul");
    expect_operators(kPasses, attention(kRegrouped, guard), "matmul mul reshape add softmax mul reshape");
    expect_operators(kPasses, attention("add(%p, %given)", guard),
                     "matmul mul not_equal any select add softmax cast mul");
  }
}

std::string test_of_mask(std::string_view test) {
  return fmt::format("graph(%hides: bool[4,3], %other: bool[3], %given: f32[3]) {{ return {} }}", test);
}

TEST(RecognizeMaskedSoftmax, TestsTheFlagsThatAMaskWasMadeFrom) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"not_equal(transpose(select(%hides, f32[] {-inf}, f32[] {0})) {order = [1,0]}, f32[] {-inf})", "not transpose"},
      {"equal(add(select(%hides, f32[] {2}, f32[] {-inf}), f32[3] {0,-inf,1}), f32[] {-inf})", "and not"},
      {"not_equal(select(%hides, select(%other, f32[] {0}, f32[] {-inf}), f32[] {0}), f32[] {-inf})", "select"},
  };
  for (const auto& [test, operators] : cases)
    expect_operators("recognize-masked-softmax", test_of_mask(test), operators);
  for (const std::string_view test : {
           "equal(select(%hides, %given, f32[] {-inf}), f32[] {-inf})",
           "equal(add(select(%hides, f32[] {-3e38}, f32[] {0}), f32[3] {-3e38,0,0}), f32[] {-inf})",
           "equal(select(%hides, f32[] {-inf}, f32[] {0}), f32[] {0})",
       }) {
    expect_unchanged("recognize-masked-softmax", test_of_mask(test));
  }
}

TEST(RecognizeMaskedSoftmax, KeepsNearMisses) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {kCausal, "select(any(equal(%s, f32[] {-inf})) {axes = [2]}, f32[] {0}, %w)"},
      {kCausal, "select(all(equal(%s, f32[] {-inf})) {axes = [1]}, f32[] {0}, %w)"},
      {kCausal, "select(all(equal(%s, f32[] {-inf})) {axes = [2]}, %w, f32[] {0})"},
      {kCausal, "select(all(equal(%s, f32[] {-inf})) {axes = [2]}, f32[] {1}, %w)"},
      {kCausal, "select(all(equal(%s, f32[] {0})) {axes = [2]}, f32[] {0}, %w)"},
      {kCausal, "select(all(equal(%p, f32[] {-inf})) {axes = [2]}, f32[] {0}, %w)"},
      // Here the scores may be infinite themselves.
      {"add(%given, select(%sees, %p, f32[] {-inf}))", kGuards[0]},
      {"select(%sees, %p, f32[] {-inf})", kGuards[3]},
      {"fully_connected(%q, f32[3,4] random(1), f32[3] {-inf,-inf,-inf})", kGuards[0]},
  };
  for (const auto& [scores, guard] : cases) expect_unchanged("recognize-masked-softmax", attention(scores, guard));
}

}  // namespace
}  // namespace sprat
