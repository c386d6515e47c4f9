#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

TEST(RemoveDeadCode, ErasesWholeBranches) {
  expect_rewrite("remove-dead-code", "graph(%x: f32[4]) { %a = exp(sin(%x)) return neg(%x) }",
                 "graph(%x: f32[4]) { return neg(%x) }");
}

TEST(RemoveDeadCode, KeepsNextStatesAndPartlyUsedNodes) {
  expect_unchanged("remove-dead-code", "graph(%x: f32[4], state %h = f32[4] {0}) { return %h, add(%x, %h) }");
  expect_unchanged("remove-dead-code", "graph(%x: f32[4]) { %a, %b = split(%x) {sizes = [1,3]} return %b }");
}

TEST(FoldConstants, ComputesValuesAndShapes) {
  expect_rewrite("fold-constants", "graph(%x: f32[4]) { return add(%x, exp(neg(f32[4] random(1)))) }",
                 "graph(%x: f32[4]) { return add(%x, f32[4] {0}) }");
  expect_rewrite("fold-constants", "graph(%x: f32[6], %y: f32[2,3]) { return dynamic_reshape(%x, shape_of(%y)) }",
                 "graph(%x: f32[6], %y: f32[2,3]) { return reshape(%x) {shape = [2,3]} }");
}

TEST(FoldConstants, InlinesTheBranchThatIsTaken) {
  expect_rewrite("fold-constants", R"(
    graph(%x: f32[2]) {
      return if(bool[] {0}, %x) graph(%a: f32[2]) { return neg(%a) } graph(%a: f32[2]) { return exp(%a) }
    })",
                 "graph(%x: f32[2]) { return exp(%x) }");
}

TEST(FoldConstants, DoesNotMakeConstantsHuge) {
  expect_unchanged("fold-constants", "graph() { return broadcast(f32[1] {2}) {shape = [700,700]} }");
}

TEST(KeepWeightsCompact, LayersReadThemDirectly) {
  expect_rewrite("keep-weights-compact", R"(
    graph(%x: f32[1,4]) {
      return fully_connected(%x, transpose(dequantize(i8[4,2]<axis 1, 0.5:0, 0.25:0> random(1))) {order = [1,0]})
    })",
                 "graph(%x: f32[1,4]) { return fully_connected(%x, i8[2,4]<axis 0, 0.5:0, 0.25:0> {0}) }");
}

TEST(KeepWeightsCompact, NotWithScalesAlongTheInputs) {
  expect_unchanged("keep-weights-compact", R"(
    graph(%x: f32[1,2]) { return fully_connected(%x, dequantize(i8[4,2]<axis 1, 0.5:0, 0.25:0> random(1))) })");
}

TEST(WidenSmallConstants, OnlySmallOnes) {
  expect_operators("widen-small-constants", "graph(%x: f32[4]) { return add(%x, cast(f16[4] random(1))) }", "add");
  expect_unchanged("widen-small-constants", "graph(%x: f32[5000]) { return add(%x, cast(f16[5000] random(1))) }");
}

TEST(RemoveNoOps, RemovesCopiesAndNeutralOperands) {
  expect_rewrite("remove-no-ops", R"(
    graph(%x: f32[2,1]) {
      %a = transpose(reshape(cast(%x)) {shape = [2,1]}) {order = [0,1]}
      %b = pad(concat(sum(%a) {axes = [1]})) {before = [0,0], after = [0,0]}
      %c = mul(f32[] {1}, add(neg(neg(%b)), f32[2,1] {0})) {activation = [0,6]}
      return select(bool[] {1}, %c, %x)
    })",
                 "graph(%x: f32[2,1]) { return relu6(%x) }");
}

TEST(RemoveNoOps, KeepsWhatOnlyLooksIdle) {
  for (const char* result : {"sub(f32[] {0}, %x)", "add(%x, f32[2,3,3] {0})", "transpose(%x) {order = [1,0]}",
                             "slice(%x) {starts = [2,0], sizes = [3,3], steps = [-1,1]}"}) {
    expect_unchanged("remove-no-ops", std::string("graph(%x: f32[3,3]) { return ") + result + " }");
  }
  expect_unchanged("remove-no-ops", "graph(%x: i8[4]<0.5:1>) { return mul(%x, i8[]<0.5:0> {2}) : i8<0.7:0> }");
}

TEST(ShareConstants, EqualOnesBecomeOne) {
  const Model model = optimized("share-constants", R"(
    graph(%x: f32[40]) { return add(%x, f32[40] random(1)), mul(%x, f32[40] random(1)), sub(%x, f32[40] random(2)) })");
  const std::vector<Node*> nodes = model.main().nodes();
  EXPECT_EQ(nodes[0]->input(1), nodes[1]->input(1));
  EXPECT_NE(nodes[0]->input(1), nodes[2]->input(1));
}

TEST(ShareConstants, EqualBytesWithOtherScalesOrShapesStayApart) {
  expect_unchanged("share-constants", R"(
    graph(%x: i8[2,2]<0.5:0>) {
      return add(%x, i8[2]<0.5:0> {1, 2}), add(%x, i8[2]<0.25:0> {1, 2}), add(%x, i8[2,1]<0.5:0> {1, 2})
    })");
}

TEST(RemoveDuplicates, StackedDuplicatesAllGo) {
  expect_rewrite("remove-duplicates", R"(
    graph(%x: f32[4], %y: f32[4]) { return sub(exp(add(%x, %y)), exp(add(%y, %x))), exp(add(%x, %y)) })",
                 R"(
    graph(%x: f32[4], %y: f32[4]) { %a = exp(add(%x, %y)) return sub(%a, %a), %a })");
}

TEST(RemoveDuplicates, UsersKeepTheirResultIndex) {
  expect_rewrite("remove-duplicates", R"(
    graph(%x: f32[4]) {
      %a, %b = split(%x) {sizes = [2,2]}
      %c, %d = split(%x) {sizes = [2,2]}
      return sub(%a, %d)
    })",
                 "graph(%x: f32[4]) { %a, %b = split(%x) {sizes = [2,2]} return sub(%a, %b) }");
}

TEST(RemoveDuplicates, KeepsOtherOperandsOrdersAndScales) {
  expect_unchanged("remove-duplicates",
                   "graph(%x: f32[4], %y: f32[4]) { return add(%x, %x), add(%x, %y), sub(%x, %y), sub(%y, %x) }");
  expect_unchanged("remove-duplicates",
                   "graph(%x: i8[4]<0.5:0>) { return add(%x, %x) : i8<1:0>, add(%x, %x) : i8<2:0> }");
}

TEST(MergeClamps, JoinsChainsEvenIfTheyDoNotOverlap) {
  expect_rewrite("merge-clamps", "graph(%x: f32[9]) { return minimum(maximum(%x, f32[] {0}), f32[] {6}) }",
                 "graph(%x: f32[9]) { return relu6(%x) }");
  expect_rewrite("merge-clamps", "graph(%x: f32[9]) { return clamp(relu6(%x)) {range = [-2,-1]} }",
                 "graph(%x: f32[9]) { return clamp(%x) {range = [-1,-1]} }");
}

TEST(MergeClamps, RemovesThoseThatNeverBite) {
  expect_operators("merge-clamps", "graph(%x: f32[2,2]) { return relu6(reshape(sigmoid(%x)) {shape = [4]}) }",
                   "sigmoid reshape");
  expect_operators("merge-clamps", "graph(%x: i8[9]<0.02:-128>) { return relu6(%x) }", "");
}

TEST(MergeClamps, KeepsThoseThatCanBiteOrRescale) {
  expect_unchanged("merge-clamps", "graph(%x: i8[9]<0.1:-128>) { return relu6(%x) }");
  expect_unchanged("merge-clamps", "graph(%x: i8[9]<0.02:-128>) { return relu6(%x) : i8<0.03:-128> }");
  expect_unchanged("merge-clamps",
                   "graph(%x: f32[2]) { return relu(pad(exp(%x)) {before = [1], after = [0], value = -1}) }");
}

TEST(MergeConversions, CancelsThoseThatLoseNothing) {
  expect_operators("merge-conversions", "graph(%x: i8[9]) { return cast(cast(%x) {to = i32}) {to = f32} }", "cast");
  expect_operators("merge-conversions", "graph(%x: i8[9]<0.1:3>) { return quantize(dequantize(%x)) : i8<0.1:3> }", "");
  expect_operators("merge-conversions", "graph(%x: i8[9]<0.1:3>) { return dequantize(quantize(%x) : u8<0.1:131>) }",
                   "dequantize");
}

TEST(MergeConversions, KeepsThoseThatRoundOrSaturate) {
  expect_unchanged("merge-conversions", "graph(%x: f32[9]) { return cast(cast(%x) {to = i32}) {to = f32} }");
  expect_unchanged("merge-conversions", "graph(%x: f32[9]) { return cast(cast(%x) {to = f16}) {to = f32} }");
  expect_unchanged("merge-conversions", "graph(%x: f32[9]) { return dequantize(quantize(%x) : i8<0.1:0>) }");
  expect_unchanged("merge-conversions",
                   "graph(%x: i8[9]<0.1:3>) { return quantize(quantize(%x) : i8<0.1:90>) : i8<0.1:3> }");
}

TEST(SimplifyArithmetic, ChainsBecomeOneScaleAndOneShift) {
  expect_rewrite("simplify-arithmetic", R"(
    graph(%x: f32[2,4]) {
      return add(div(sub(mul(%x, f32[4] random(1)), f32[4] random(2)), f32[] {3}), f32[] {2})
    })",
                 "graph(%x: f32[2,4]) { return add(mul(%x, f32[4] {0}), f32[4] {0}) }");
  expect_operators("simplify-arithmetic", "graph(%x: f32[4]) { return pow(%x, f32[] {2}) }", "square");
}

TEST(SimplifyArithmetic, KeepsRoundingThatMatters) {
  expect_unchanged("simplify-arithmetic", "graph(%x: f32[4]) { return floor(div(%x, f32[] {3})) }");
  expect_unchanged("simplify-arithmetic",
                   "graph(%x: f32[4]) { return add(add(%x, f32[] {12582912}), f32[] {-12582912}) }");
  expect_unchanged("simplify-arithmetic", "graph(%x: i32[4]) { return div(%x, i32[] {3}) }");
}

}  // namespace
}  // namespace sprat
