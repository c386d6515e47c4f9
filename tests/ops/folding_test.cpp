#include "ops/folding.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "helpers/graphs.h"
#include "ir/verifier.h"
#include "ops/build.h"
#include "ops/size_bounds.h"

namespace sprat {
namespace {

std::shared_ptr<Graph> built_with_folding(std::string_view text) {
  const std::shared_ptr<Graph> source = graph_from(text);
  auto graph = std::make_shared<Graph>();
  for (size_t i = 0; i < source->inputs().size(); ++i) {
    graph->add_input(source->input_ports()[i], source->inputs()[i]->type());
  }
  FoldingBuilder builder(*graph);
  graph->add_output({"result"}, builder.inline_graph(*source, graph->inputs()).at(0));
  graph->remove_dead_nodes();
  verify(*graph);
  return graph;
}

struct FoldingCase {
  const char* graph;
  const char* operators;
  const char* result;
};

constexpr FoldingCase kFoldingCases[] = {
    {R"(graph(%x: f32[n,4,6]) {
       %rest = product(gather(shape_of(%x), i64[2] {1, 2})) {axes = [0]}
       return dynamic_reshape(%x, concat(%rest, i64[1] {-1})) })",
     "reshape", "f32[24,n]"},
    {"graph(%x: f32[?,6]) { return dynamic_reshape(%x, gather(shape_of(%x), i64[2] {1, 0})) }", "reshape", "f32[6,?]"},
    {R"(graph(%x: f32[n,1]) {
       %sizes = mul(shape_of(%x), i64[2] {1, 5})
       return dynamic_broadcast(%x, select(equal(%sizes, i64[] {-1}), i64[] {1}, %sizes)) })",
     "broadcast", "f32[n,5]"},
    // An open size may be 0.
    {"graph(%x: f32[n]) { return equal(shape_of(%x), i64[] {0}) }", "dim_values equal", "bool[1]"},
    {"graph(%x: f32[n]) { return dynamic_slice(%x, i64[1] {1}, i64[1] {2147483647}) {steps = [1]} }", "slice",
     "f32[n+-1]"},
    {"graph(%x: f32[n]) { return dynamic_slice(%x, i64[1] {0}, i64[1] {5}) {steps = [1]} }", "dynamic_slice", "f32[?]"},
    {"graph(%x: f32[n]) { return range(i64[] {0}, reshape(shape_of(%x)), i64[] {1}) }", "dim_values range", "i64[n]"},
    {"graph() { return range(f32[] {1}, f32[] {0}, f32[] {-0.25}) }", "", "f32[4]"},
    {"graph() { return broadcast(f32[] {1}) {shape = [100,100]} }", "", "f32[100,100]"},
    {"graph() { return broadcast(f32[] {1}) {shape = [1000,100]} }", "broadcast", "f32[1000,100]"},
    {"graph() { return cast(transpose(f16[8,4] random(1)) {order = [1,0]}) }", "cast", "f32[4,8]"},
    {"graph() { return dequantize(i8[2]<0.5:0> {1, 2}) }", "dequantize", "f32[2]"},
    {"graph() { return gather(f32[2] {1, 2}, i64[1] {7}) }", "gather", "f32[1]"},
};

TEST(Folding, KeepsOnlyWhatMustWaitForRunTime) {
  for (const auto& [text, operators, result] : kFoldingCases) {
    SCOPED_TRACE(text);
    const std::shared_ptr<Graph> graph = built_with_folding(text);
    EXPECT_EQ(operators_of(*graph), operators);
    EXPECT_EQ(graph->outputs()[0]->type(), parse_type(result));
  }
}

// Python's own definition.
int64_t python_slice_length(int64_t size, int64_t start, int64_t end, int64_t step) {
  const auto place = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, step < 0 ? -1 : 0, step < 0 ? size - 1 : size);
  };
  int64_t length = 0;
  for (int64_t i = place(start); step > 0 ? i < place(end) : i > place(end); i += step) ++length;
  return length;
}

TEST(SizeBounds, AResolvedSliceHoldsForEverySize) {
  const Dim n = Dim::symbol("n");
  const Shape bounds = {0, 1, 2, -1, -2, -3, INT64_MAX, INT64_MIN + 1, n, n - 1, n + 2, n * -1, floor_divide(n, 2)};
  for (const Dim& start : bounds) {
    for (const Dim& end : bounds) {
      for (const int64_t step : {1, 2, -1, -3}) {
        const std::optional<AxisPart> part = resolve_slice(n, start, end, step);
        for (int64_t size = 1; part && size < 7; ++size) {
          const auto at = [&](const Dim& dim) { return dim.substitute({{"n", size}}).number(); };
          ASSERT_EQ(at(part->size), python_slice_length(size, at(start), at(end), step))
              << start.to_string() << ":" << end.to_string() << ":" << step << " of " << size;
        }
      }
    }
  }
}

TEST(Build, ReshapeFollowsUnknownSizesOnlyWhereTheyAreUnambiguous) {
  Graph graph;
  Builder b(graph);
  const Dim unknown = Dim::unknown();
  Value* x = graph.add_input({"x"}, {ElementType::F32, {unknown, 4, unknown}});
  EXPECT_EQ(to_string(build::unsqueeze(b, x, {0, -1})->shape()), "[1,?,4,?,1]");
  EXPECT_EQ(to_string(build::reshape(b, x, {unknown, 2, 2, unknown})->shape()), "[?,2,2,?]");
  EXPECT_ANY_THROW(build::reshape(b, x, {unknown, unknown}));
}

}  // namespace
}  // namespace sprat
