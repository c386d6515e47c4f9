#include <gtest/gtest.h>

#include "execute/agreement.h"
#include "execute/noise.h"
#include "helpers/graphs.h"
#include "ops/elementwise.h"
#include "quantize/equalize.h"
#include "quantize/matrix.h"
#include "quantize/quantize_graph.h"
#include "support/error.h"

namespace sprat {
namespace {

TEST(Storage, RangesAndTypesMapBothWays) {
  using enum ElementType;
  for (int64_t bits = 4; bits <= 16; ++bits) {
    for (const ElementType element : {bits <= 8 ? I8 : I16, bits <= 8 ? U8 : U16}) {
      EXPECT_EQ(storage_for(range_of({element, bits})), (Storage{element, bits}));
    }
  }
  EXPECT_EQ(storage_for({-127, 127}), (Storage{I8, 8}));
  EXPECT_EQ(storage_for({-1, 128}), (Storage{I16, 9}));
  EXPECT_THROW(storage_for({-1, 65535}), Error);
}

TEST(Handlers, AreFoundFromTheMostSpecific) {
  const std::vector<Handler> handlers = {{"", {"int8"}},    {"binary", {}},     {"add", {}},      {"binary", {"int8"}},
                                         {"add", {"int8"}}, {"add", {"uint8"}}, {"mul", {"int8"}}};
  Ints order;
  for (const Handler* found : find_handlers(Binary{BinaryKind::Add}, find_scheme("int8"), handlers))
    order.push_back(found - handlers.data());
  EXPECT_EQ(order, (Ints{4, 3, 2, 1, 0}));
}

TEST(Handlers, OneOptionHasOneType) {
  using enum OptionDeclaration::Kind;
  const std::vector<Handler> alike = {{"binary", {}, {{"steps", Integer, "1"}}},
                                      {"add", {}, {{"steps", Integer, "2"}}}};
  const std::vector<Handler> unlike = {alike[0], {"add", {}, {{"steps", Choice}}}};
  EXPECT_EQ(declared_options(alike).size(), 1);
  EXPECT_THROW(declared_options(unlike), Error);
}

TEST(Cholesky, SolvesAcrossBlocks) {
  SplitMix random(1);
  for (const int64_t size : {1, 9, 24, 77}) {
    const Matrix examples(size, 4 * size + 3), wanted(size, 70), given(size, 70);
    for (const Matrix* matrix : {&examples, &wanted}) {
      for (int64_t i = 0; i < size * matrix->columns(); ++i) (*matrix)[i % size][i / size] = random.signed_unit();
    }
    add_product(given, times_transposed(examples, examples.copy()), wanted);
    Cholesky(times_transposed(examples, examples)).solve(given);
    add_scaled(given, -1, wanted);
    EXPECT_LT(inner_product(given, given), 1e-9 * inner_product(wanted, wanted)) << size;
  }
}

TEST(Equalize, ChangesWeightsAndKeepsAnswers) {
  const char* const middles[] = {
      "%b = relu6(%a)",
      "%b = max_pool(pad(%a) {before = [0,1,1,0], after = [0,0,0,0]}) {kernel = [2,2]}",
      "%b = add(conv(%a, f32[4,1,1,4] random(3)), %a)",
      "%b = sub(%a, f32[] {0.5})",
      "%b = mul(%a, sigmoid(conv(mean(%a) {axes = [1,2]}, f32[4,1,1,4] random(3))))",
      "%p, %q = split(%a) {axis = 3, sizes = [1,3]}\n %b = concat(%q, %p) {axis = 3}",
      "%b = concat(%a, conv(%a, f32[4,1,1,4] random(3))) {axis = 1}",
      "%b = reshape(transpose(reshape(%a) {shape = [36,2,2]}) {order = [0,2,1]}) {shape = [1,6,6,4]}",
      "%b = conv(%a, f32[4,3,3,2] random(3)) {groups = 2, pad_before = [1,1]}",
  };
  for (const char* middle : middles) {
    for (const char* method : {"activations", "weights"}) {
      SCOPED_TRACE(std::string(method) + ": " + middle);
      const auto graph = prepared_for_quantizing(*graph_from(fmt::format(R"(graph(%x: f32[1,6,6,1]) {{
          %a = conv(%x, f32[4,1,1,1] {{2, 0.1, -0.3, 0.02}}, f32[4] {{0.5, 0.02, 0, 0.01}})
          {}
          return conv(%b, f32[3,1,1,4] random(2)) }})",
                                                                         middle)));
      QuantizeJob job = {&find_target(Format::Tflite, ""), &find_scheme("int8")};
      job.settings.set("equalize", method);
      Notes notes;
      Statistics statistics =
          calibrate(*graph, *samples_of(random_samples(*graph, 32)), Layout::ChannelsLast, notes).statistics;
      const auto changed = graph->clone();
      equalize(*changed, plan_layers(*changed, job), job, statistics);
      changed->tidy();
      EXPECT_FALSE(*changed->nodes()[0]->input(1)->constant() == *graph->nodes()[0]->input(1)->constant());
      expect_same_answers(*graph, *changed);
    }
  }
}

}  // namespace
}  // namespace sprat
