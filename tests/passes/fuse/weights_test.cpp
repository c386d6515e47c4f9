#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

TEST(FoldScaleAndShift, BatchNormAfterALayer) {
  expect_rewrite("fold-scale-and-shift", R"(
    graph(%x: f32[1,4,4,4]) {
      %a = conv(%x, f32[4,3,3,2] random(1)) {groups = 2, pad_before = [1,1], pad_after = [1,1], layout = nchw}
      return add(mul(%a, f32[4,1,1] random(2)), f32[4,1,1] random(3)) {activation = [0,6]}
    })",
                 R"(
    graph(%x: f32[1,4,4,4]) {
      return conv(%x, f32[4,3,3,2] {0}, f32[4] {0})
          {groups = 2, pad_before = [1,1], pad_after = [1,1], layout = nchw, activation = [0,6]}
    })");
  expect_operators("fold-scale-and-shift", R"(
    graph(%x: f32[1,3,3,4]) {
      return sub(f32[2] random(2), transposed_conv(%x, f32[2,2,2,4] random(1)) {stride = [2,2]})
    })",
                   "transposed_conv");
}

TEST(FoldScaleAndShift, BeforeAPaddedConvolutionOnlyTheScale) {
  const std::string start = "graph(%x: f32[1,4,4,4]) { %k = f32[4] random(1) %w = f32[4,3,3,2] random(2) return ";
  expect_operators("fold-scale-and-shift", start + "conv(add(mul(%x, %k), %k), %w) {groups = 2} }", "conv");
  expect_operators("fold-scale-and-shift", start + "conv(mul(add(%x, %k), %k), %w) {groups = 2, pad_after = [1,0]} }",
                   "add conv");
  expect_unchanged("fold-scale-and-shift", start + "transposed_conv(add(%x, %k), %w) {groups = 2} }");
}

TEST(FoldScaleAndShift, SharedConstantsStayAsTheyWere) {
  expect_operators("fold-scale-and-shift", R"(
    graph(%x: f32[3,4]) {
      %w = f32[4,4] random(1)
      %v = f32[4] random(2)
      return add(mul(fully_connected(%x, %w, %v), %v), %v), fully_connected(%x, %w, %v)
    })",
                   "fully_connected fully_connected");
}

TEST(FoldScaleAndShift, LargeSharedWeightsAreNotCopied) {
  const std::string start = "graph(%x: f32[1,520]) { %w = f32[520,520] random(1) %v = f32[520] random(2) return ";
  expect_unchanged("fold-scale-and-shift", start + "fully_connected(mul(%x, %v), %w), fully_connected(%x, %w) }");
  expect_unchanged("fold-scale-and-shift", start + "mul(fully_connected(%x, %w), %v), fully_connected(%x, %w) }");
  expect_operators("fold-scale-and-shift", start + "fully_connected(mul(%x, %v), %w) }", "fully_connected");
}

TEST(FoldScaleAndShift, KeepsWhatIsNoBias) {
  const std::string start = "graph(%x: f32[4,4]) { %a = fully_connected(%x, f32[4,4] random(1)) ";
  expect_unchanged("fold-scale-and-shift", start + "return add(%a, f32[4,1] random(2)) }");
  expect_unchanged("fold-scale-and-shift", start + "return add(%a, f32[1,1,4] random(2)) }");
  expect_unchanged("fold-scale-and-shift", start + "return add(%a, f32[4] random(2)), %a }");
  expect_unchanged("fold-scale-and-shift", start + "{activation = [0,6]} return add(%a, f32[4] random(2)) }");
  expect_unchanged("fold-scale-and-shift", R"(
    graph(%x: i8[4,4]<0.1:0>) { return add(fully_connected(%x, i8[4,4]<0.01:0> random(1)), i8[4]<0.1:0> random(2)) })");
}

TEST(FuseActivations, ClampsAndZeroPointShifts) {
  expect_rewrite("fuse-activations", "graph(%x: f32[9]) { return relu(add(%x, %x) {activation = [-1,1]}) }",
                 "graph(%x: f32[9]) { return add(%x, %x) {activation = [0,1]} }");
  expect_operators("fuse-activations", R"(
    graph(%x: i8[40,4]<0.1:0>) {
      return quantize(fully_connected(%x, i8[4,4]<0.01:0> random(1)) : i8<0.05:-20>) : i8<0.05:30>
    })",
                   "fully_connected");
}

TEST(FuseActivations, NotIfSharedOrRoundedTwice) {
  expect_unchanged("fuse-activations", "graph(%x: f32[9]) { %a = add(%x, %x) return relu(%a), %a }");
  expect_unchanged("fuse-activations", "graph(%x: i8[9]<0.1:0>) { return relu(add(%x, %x)) : i8<0.03:-128> }");
  expect_unchanged("fuse-activations", "graph(%x: i8[9]<0.1:0>) { return quantize(add(%x, %x)) : i8<0.3:0> }");
}

TEST(FoldWindows, PadsJoinTheWindow) {
  expect_rewrite("fold-windows", R"(
    graph(%x: i8[n,4,4,2]<0.1:9>) {
      %a = pad(%x) {before = [0,1,0,0], after = [0,2,1,0]}
      return conv(%a, i8[2,3,3,2]<0.002:0> random(1)) {stride = [2,2], pad_before = [0,1]}
    })",
                 R"(
    graph(%x: i8[n,4,4,2]<0.1:9>) {
      return conv(%x, i8[2,3,3,2]<0.002:0> {0}) {stride = [2,2], pad_before = [1,1], pad_after = [2,1]}
    })");
  expect_operators("fold-windows", R"(
    graph(%x: f32[1,4,4,2]) {
      return max_pool(pad(%x) {before = [0,1,1,0], after = [0,0,0,0], value = -inf}) {kernel = [2,2]}
    })",
                   "max_pool");
}

TEST(FoldWindows, KeepsPadsThatAWindowWouldTreatOtherwise) {
  const std::string start = "graph(%x: f32[1,4,4,2]) { %a = pad(%x) {after = [0,0,0,0], ";
  expect_unchanged("fold-windows", start + "before = [0,1,1,0]} return max_pool(%a) {kernel = [2,2]} }");
  expect_unchanged("fold-windows", start + "before = [0,1,1,0]} return average_pool(%a) {kernel = [2,2]} }");
  for (const char* pad : {"[0,1,1,0], value = 1", "[0,1,1,0], mode = edge", "[1,1,1,0]"}) {
    expect_unchanged("fold-windows", start + "before = " + pad + "} return conv(%a, f32[2,3,3,2] random(1)) }");
  }
}

TEST(FoldWindows, SpaceToBatchBecomesDilation) {
  const std::string start = R"(graph(%x: f32[1,7,8,2]) {
    %a = conv(space_to_batch(%x) {block = [2,2], pad_before = [2,2], pad_after = [3,2]}, f32[2,3,3,2] random(1))
    return batch_to_space(%a) )";
  expect_rewrite("fold-windows", start + "{block = [2,2], crop_after = [1,0]} }", R"(
    graph(%x: f32[1,7,8,2]) {
      return conv(%x, f32[2,3,3,2] {0}) {dilation = [2,2], pad_before = [2,2], pad_after = [2,2]}
    })");
  expect_unchanged("fold-windows", start + "{block = [4,1]} }");
}

TEST(FoldWindows, ACropJoinsATransposedConvolution) {
  const std::string start = R"(graph(%x: f32[1,3,3,2]) {
    return slice(transposed_conv(%x, f32[2,3,3,2] random(1)) {stride = [2,2]}) {starts = [0,1,0,0], )";
  expect_rewrite("fold-windows", start + "sizes = [1,5,6,2], steps = [1,1,1,1]} }", R"(
    graph(%x: f32[1,3,3,2]) {
      return transposed_conv(%x, f32[2,3,3,2] {0}) {stride = [2,2], pad_before = [1,0], pad_after = [1,1]}
    })");
  expect_unchanged("fold-windows", start + "sizes = [1,3,6,2], steps = [1,2,1,1]} }");
}

TEST(MatmulToFullyConnected, OnlyForOneConstantMatrix) {
  expect_rewrite("matmul-to-fully-connected", "graph(%x: f32[2,3,4]) { return matmul(%x, f32[1,4,5] random(1)) }",
                 "graph(%x: f32[2,3,4]) { return fully_connected(%x, f32[5,4] {0}) }");
  expect_operators("matmul-to-fully-connected",
                   "graph(%x: i8[30,4]<0.1:5>) { return matmul(%x, i8[4,4]<0.003:0> random(1)) : i8<0.07:1> }",
                   "fully_connected");
  expect_unchanged("matmul-to-fully-connected", "graph(%x: f32[2,3,4]) { return matmul(%x, f32[2,4,5] random(1)) }");
  expect_unchanged("matmul-to-fully-connected", "graph(%x: f32[4,4]) { return matmul(f32[4,4] random(1), %x) }");
}

TEST(FoldShuffles, IntoTheLayerBeforeOrAfter) {
  expect_operators("fold-shuffles", R"(
    graph(%x: i8[1,3,3,4]<0.1:3>) {
      %a = gather(%x, i32[4] {1, 2, 3, 0}) {axis = 3}
      %b = conv(%a, i8[4,2,2,1]<axis 0, 0.002:0, 0.004:0, 0.006:0, 0.008:0> random(1)) {groups = 4}
      %c = conv(%b, i8[3,1,1,4]<axis 0, 0.002:0, 0.004:0, 0.006:0> random(2))
      return gather(%c, i32[2] {2, 0}) {axis = 3}
    })",
                   "conv conv");
  expect_rewrite(
      "fold-shuffles", R"(
    graph(%x: f32[1,3,3,2]) {
      return depth_to_space(conv(%x, f32[8,1,1,2] random(1), f32[8] random(2))) {block = 2, channel_major = true}
    })",
      "graph(%x: f32[1,3,3,2]) { return depth_to_space(conv(%x, f32[8,1,1,2] {0}, f32[8] {0})) {block = 2} }");
}

TEST(FoldShuffles, NotAcrossGroupsOrAlongOtherAxes) {
  const std::string start = "graph(%x: f32[1,4,4,4]) { %a = gather(%x, i32[4] {1, 2, 3, 0}) ";
  expect_unchanged("fold-shuffles", start + "{axis = 3} return conv(%a, f32[4,1,1,2] random(1)) {groups = 2} }");
  expect_unchanged("fold-shuffles", start + "{axis = 1} return conv(%a, f32[4,1,1,4] random(1)) }");
}

}  // namespace
}  // namespace sprat
