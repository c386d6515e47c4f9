#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

// `body` turns %a, the channels-first result of a convolution, into %b, which another one reads.
std::string between_convolutions(const std::string& body, int channels = 4) {
  return R"(graph(%x: f32[1,4,4,4]) {
    %a = conv(%x, f32[4,1,1,4] random(1)) {layout = nchw}
    )" + body +
         "\n return conv(%b, f32[4,1,1," + std::to_string(channels) + "] random(2)) {layout = nchw} }";
}

TEST(ConvertLayout, WrapsSpatialOperatorsInTransposes) {
  const char* const first = "graph(%x: f32[1,2,4,4]) { return max_pool(%x) {kernel = [2,2], layout = nchw} }";
  expect_rewrite("convert-layout", first, R"(
    graph(%x: f32[1,2,4,4]) {
      return transpose(max_pool(transpose(%x) {order = [0,2,3,1]}) {kernel = [2,2]}) {order = [0,3,1,2]}
    })");
  expect_unchanged("convert-layout", first, "onnx");
}

TEST(MinimizeTransposes, AxesFollowWhereAllSizesAreEqual) {
  const std::pair<const char*, const char*> cases[] = {
      {"%b = mul(tanh(%a), f32[4,1,1] random(3))", "tanh mul"},
      {"%b = mul(tanh(%a), f32[4] random(3))", "tanh mul"},
      {"%b = softmax(%a) {axis = 3}", "softmax"},
      {"%b = mul(%a, mean(%a) {axes = [2,3]})", "mean mul"},
      {"%b = gather(%a, i32[4] {3, 0, 2, 1}) {axis = 2}", "gather"},
      {"%b = slice(%a) {starts = [0,0,1,0], sizes = [1,4,2,2], steps = [1,1,1,2]}", "slice"},
      {"%b = pad(%a) {before = [0,0,1,0], after = [0,0,0,2], mode = reflect}", "pad"},
      {"%p, %q = split(%a) {axis = 2, sizes = [1,3]} %b = concat(%q, %p) {axis = 2}", "split concat"},
      {"%b = reshape(softmax(reshape(%a) {shape = [1,4,16]}) {axis = 2}) {shape = [1,4,4,4]}",
       "reshape softmax reshape"},
  };
  for (const auto& [body, operators] : cases) {
    expect_operators("layout,simplify", between_convolutions(body),
                     std::string("transpose conv ") + operators + " conv transpose");
  }
}

TEST(MinimizeTransposes, AbsorbsTheModelsOwnPermutes) {
  expect_operators("", between_convolutions(R"(
    %c = fully_connected(transpose(%a) {order = [0,2,3,1]}, f32[4,4] random(3))
    %b = add(%a, transpose(tanh(%c)) {order = [0,3,1,2]}))"),
                   "transpose conv fully_connected tanh add conv transpose");
}

TEST(MinimizeTransposes, AReshapeThatCannotBeCrossedCostsTransposes) {
  expect_operators("", between_convolutions("%b = reshape(%a) {shape = [1,8,2,4]}", 8),
                   "transpose conv transpose reshape transpose conv transpose");
}

TEST(MinimizeTransposes, CutsWhereTheFewestValuesCross) {
  expect_operators("", R"(
    graph(%x: f32[1,4,3,3], %y: f32[1,4,3,3]) {
      %a = conv(mul(%x, %y), f32[4,1,1,4] random(1)) {layout = nchw}
      return sin(%a), cos(%a)
    })",
                   "mul transpose conv transpose sin cos");
  expect_rewrite("layout,simplify", R"(
    graph(%x: f32[2,3], %y: f32[2,3]) { return add(transpose(%x) {order = [1,0]}, transpose(%y) {order = [1,0]}) })",
                 "graph(%x: f32[2,3], %y: f32[2,3]) { return transpose(add(%x, %y)) {order = [1,0]} }");
}

TEST(MinimizeTransposes, AFlattensOrderGoesIntoTheWeights) {
  expect_operators("", R"(
    graph(%x: i8[1,2,3,3]<0.1:2>) {
      %a = conv(%x, i8[3,1,1,2]<0.01:0> random(1)) {layout = nchw}
      return fully_connected(reshape(%a) {shape = [1,27]}, i8[2,27]<0.002:0> random(2))
    })",
                   "transpose conv reshape fully_connected");
  expect_operators("", R"(
    graph(%x: f32[n,4]) {
      %a = reshape(fully_connected(%x, f32[18,4] random(1), f32[18] random(2))) {shape = [n,2,3,3]}
      return conv(%a, f32[1,1,1,2] random(3)) {layout = nchw}
    })",
                   "fully_connected reshape conv reshape");
}

TEST(MinimizeTransposes, OneDimensionalConvolutionsShareALayout) {
  expect_operators("", R"(
    graph(%x: f32[1,4,8]) {
      %a = conv(reshape(%x) {shape = [1,4,1,8]}, f32[4,1,3,4] random(1)) {layout = nchw}
      %b = tanh(reshape(%a) {shape = [1,4,6]})
      %c = conv(reshape(%b) {shape = [1,4,1,6]}, f32[4,1,3,4] random(2)) {layout = nchw}
      return reshape(%c) {shape = [1,4,4]}
    })",
                   "reshape transpose conv tanh conv transpose reshape");
}

TEST(MinimizeTransposes, ImagesOfOnePixelNeedNoReshapesBetweenLayers) {
  expect_operators("", R"(
    graph(%x: f32[1,4,1,1]) {
      %a = conv(%x, f32[4,1,1,4] random(1)) {layout = nchw}
      return conv(mul(%a, tanh(%a)), f32[4,1,1,4] random(2)) {layout = nchw}
    })",
                   "reshape conv tanh mul conv reshape");
}

TEST(MinimizeTransposes, LeavesWhatCannotGain) {
  expect_unchanged("layout", "graph(%x: f32[3,3]) { return add(%x, transpose(%x) {order = [1,0]}) }");
  expect_unchanged("layout", "graph(%x: f32[2,3]) { return exp(transpose(sin(%x)) {order = [1,0]}) }");
}

}  // namespace
}  // namespace sprat
