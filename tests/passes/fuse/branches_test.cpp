#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

TEST(FormSplits, SiblingSlicesAndGathers) {
  expect_rewrite("form-splits,merge-slices", R"(
    graph(%x: f32[6]) {
      return slice(%x) {starts = [4], sizes = [2], steps = [1]}, gather(%x, i32[4] {0, 1, 2, 3})
    })",
                 "graph(%x: f32[6]) { %a, %b = split(%x) {sizes = [4,2]} return %b, %a }");
}

TEST(FormSplits, NotIfTheyOverlapOrLeaveAGap) {
  for (const std::string start : {"2", "4"}) {
    expect_unchanged("form-splits", R"(
      graph(%x: f32[6]) {
        return slice(%x) {starts = [0], sizes = [3], steps = [1]}, slice(%x) {sizes = [2], steps = [1], starts = [)" +
                                        start + "]} }");
  }
}

constexpr const char* kHalves = "graph(%x: f32[4,4]) { %a, %b = split(%x) {sizes = [2,2]} return ";

TEST(FormSplits, WhatEveryBranchDoesMovesAbove) {
  expect_rewrite(
      "form-splits",
      std::string(kHalves) +
          "softmax(add(%a, f32[4] random(1))) {axis = 1}, softmax(add(%b, f32[4] random(1))) {axis = 1} }",
      "graph(%x: f32[4,4]) { %a, %b = split(softmax(add(%x, f32[4] {0})) {axis = 1}) {sizes = [2,2]} return %a, %b }");
}

TEST(FormSplits, BranchesStayUnlessAllAreAlikeAndCommute) {
  for (const char* branches : {"softmax(%a), softmax(%b)", "exp(%a), sin(%b)", "exp(%a), exp(%b), %a",
                               "add(%a, f32[4] random(1)), add(%b, f32[4] random(2))",
                               "add(%a, f32[2,1] random(1)), add(%b, f32[2,1] random(1))"}) {
    expect_unchanged("form-splits", std::string(kHalves) + branches + " }");
  }
  expect_unchanged("form-splits", R"(
    graph(%x: i8[4]<0.1:0>) {
      %a, %b = split(%x) {sizes = [2,2]}
      return relu(%a) : i8<0.1:-128>, relu(%b) : i8<0.2:-128>
    })");
}

constexpr const char* kSiblings = R"(
  graph(%x: f32[1,3,3,2]) {
    %w = f32[4,1,1,2] random(1)
    return conv(%x, %w, f32[4] random(2)), conv(%x, f32[3,1,1,2] random(3)), conv(%x, %w)
  })";

TEST(MergeSiblingLayers, UnequalWidthsSharedWeightsAndNoBias) {
  expect_rewrite("merge-sibling-layers", kSiblings, R"(
    graph(%x: f32[1,3,3,2]) {
      %a, %b, %c = split(conv(%x, f32[11,1,1,2] {0}, f32[11] {0})) {axis = 3, sizes = [4,3,4]}
      return %a, %b, %c
    })",
                 "litert-gpu");
}

TEST(MergeSiblingLayers, ConcatenatedOnesMergeOnAnyTarget) {
  expect_operators("merge-sibling-layers", R"(
    graph(%x: i8[1,3,3,2]<0.1:4>) {
      return concat(conv(%x, i8[2,1,1,2]<axis 0, 0.004:0, 0.002:0> random(1)),
                    conv(%x, i8[2,1,1,2]<axis 0, 0.001:0, 0.003:0> random(2))) {axis = 3}
    })",
                   "conv", "cortex-m4");
}

TEST(MergeSiblingLayers, NotWhereASplitCostsMoreOrScalesDiffer) {
  expect_unchanged("merge-sibling-layers", kSiblings, "cortex-m4");
  expect_unchanged("merge-sibling-layers", R"(
    graph(%x: i8[1,3,3,2]<0.1:4>) {
      %w = i8[2,1,1,2]<0.004:0> random(1)
      return conv(%x, %w) : i8<0.1:0>, conv(%x, %w) : i8<0.2:0>
    })",
                   "litert-gpu");
}

constexpr const char* kTwoLayers = R"(
  graph(%x: f32[1,4,4,2]) {
    %a = conv(%x, f32[2,1,1,2] random(1))
    %b = conv(%x, f32[2,1,1,2] random(2))
    return )";

std::string after_layers(const char* results) { return std::string(kTwoLayers) + results + " }"; }

TEST(MoveActivationsUp, PastPoolsAndConcatenations) {
  expect_operators("move-activations-up,fuse-activations",
                   after_layers("relu(max_pool(concat(%a, %b) {axis = 3}) {kernel = [2,2]})"),
                   "conv conv concat max_pool");
  expect_operators("move-activations-up,fold-scale-and-shift",
                   after_layers("mul(transpose(%a) {order = [0,3,1,2]}, f32[2,1,1] random(3)), %b"),
                   "conv conv transpose");
}

TEST(MoveActivationsUp, NotPastAveragesPadsOrSharedValues) {
  for (const char* results : {"relu(average_pool(%a) {kernel = [2,2]}), %b", "relu(concat(%a, %x) {axis = 3}), %b",
                              "clamp(pad(%a) {before = [0,1,0,0], after = [0,0,0,0]}) {range = [1,2]}, %b",
                              "relu(concat(%a, %b) {axis = 3}), %b"}) {
    expect_unchanged("move-activations-up", after_layers(results));
  }
}

TEST(MovePoolingUp, AboveRisingActivationsAndConcatenations) {
  expect_operators("move-pooling-up", after_layers("max_pool(tanh(%a)) {kernel = [2,2], stride = [2,2]}, %b"),
                   "conv conv max_pool tanh");
  const std::string joined = after_layers("average_pool(concat(%a, %b) {axis = 3}) {kernel = [2,2], stride = [2,2]}");
  expect_operators("move-pooling-up", joined, "conv conv average_pool average_pool concat", "cortex-m4");
  expect_unchanged("move-pooling-up", joined);
}

TEST(MovePoolingUp, NotAboveOtherCurves) {
  expect_unchanged("move-pooling-up", after_layers("max_pool(hard_swish(%a)) {kernel = [2,2], stride = [2,2]}, %b"));
  expect_unchanged("move-pooling-up", after_layers("average_pool(tanh(%a)) {kernel = [2,2], stride = [2,2]}, %b"));
}

}  // namespace
}  // namespace sprat
