#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

TEST(MergeTransposes, InversePairDisappears) {
  expect_rewrite("merge-transposes", R"(
    graph(%x: f32[1,3,8,8]) {
      %a = transpose(%x) {order = [0,2,3,1]}
      %b = transpose(%a) {order = [0,3,1,2]}
      return relu(%b)
    })",
                 "graph(%x: f32[1,3,8,8]) { return relu(%x) }");
}

TEST(MergeTransposes, ComposesInTheRightOrder) {
  expect_rewrite("merge-transposes",
                 "graph(%x: f32[3,3,3]) { return transpose(transpose(%x) {order = [1,0,2]}) {order = [0,2,1]} }",
                 "graph(%x: f32[3,3,3]) { return transpose(%x) {order = [1,2,0]} }");
}

TEST(MergeTransposes, LowersAHighRank) {
  expect_rewrite("merge-transposes", "graph(%x: f32[1,2,3,2,3,4]) { return transpose(%x) {order = [0,1,3,2,4,5]} }", R"(
    graph(%x: f32[1,2,3,2,3,4]) {
      return reshape(transpose(reshape(%x) {shape = [2,3,2,12]}) {order = [0,2,1,3]}) {shape = [1,2,2,3,3,4]}
    })");
  expect_unchanged("merge-transposes", "graph(%x: f32[2,2,2,2,2]) { return transpose(%x) {order = [4,3,2,1,0]} }");
}

TEST(MergeReshapes, JoinsThemAcrossElementwiseOperators) {
  expect_rewrite("merge-reshapes", R"(
    graph(%x: f32[n,1,1,4]) {
      %a = reshape(transpose(%x) {order = [0,3,1,2]}) {shape = [n,4,1]}
      return reshape(relu(add(%a, f32[4,1] random(1)))) {shape = [n,4]}
    })",
                 "graph(%x: f32[n,1,1,4]) { return reshape(relu(add(%x, f32[4] {0}))) {shape = [n,4]} }");
}

TEST(MergeReshapes, StopsWhereAnOperandCannotFollow) {
  expect_unchanged("merge-reshapes", "graph(%x: f32[6]) { return add(reshape(%x) {shape = [2,3]}, f32[3] random(1)) }");
  expect_unchanged("merge-reshapes", "graph(%x: f32[2,3]) { return transpose(%x) {order = [1,0]} }");
}

TEST(MergeSlices, JoinsStepsOfEitherSign) {
  expect_rewrite("merge-slices", R"(
    graph(%x: f32[12]) {
      return slice(slice(%x) {starts = [10], sizes = [5], steps = [-2]}) {starts = [3], sizes = [3], steps = [-1]}
    })",
                 "graph(%x: f32[12]) { return slice(%x) {starts = [4], sizes = [3], steps = [2]} }");
}

TEST(MergeSlices, JoinsGathersAndPads) {
  expect_rewrite("merge-slices", "graph(%x: f32[6]) { return gather(gather(%x, i32[3] {5, 1, 3}), i32[3] {1, 2, 0}) }",
                 "graph(%x: f32[6]) { return slice(%x) {starts = [1], sizes = [3], steps = [2]} }");
  expect_rewrite("merge-slices",
                 "graph(%x: f32[3]) { return pad(pad(%x) {before = [1], after = [0]}) {before = [1], after = [3]} }",
                 "graph(%x: f32[3]) { return pad(%x) {before = [2], after = [3]} }");
}

TEST(MergeSlices, KeepsUnevenGathersAndUnlikePads) {
  expect_unchanged("merge-slices", "graph(%x: f32[6]) { return gather(%x, i32[3] {0, 1, 3}) }");
  expect_unchanged("merge-slices", R"(
    graph(%x: f32[3]) { return pad(pad(%x) {before = [1], after = [0], value = 1}) {before = [1], after = [0]} })");
  expect_unchanged("merge-slices", R"(
    graph(%x: f32[3]) {
      return pad(pad(%x) {before = [1], after = [0], mode = reflect}) {before = [1], after = [0], mode = reflect}
    })");
}

TEST(MergeConcats, FlattensAndDropsEmptyParts) {
  expect_rewrite("merge-concats", "graph(%a: f32[2], %b: f32[3]) { return concat(concat(%a, %b), f32[0] {}, %a) }",
                 "graph(%a: f32[2], %b: f32[3]) { return concat(%a, %b, %a) }");
}

TEST(MergeConcats, InversePairsCancel) {
  expect_rewrite("merge-concats", "graph(%x: f32[5]) { %a, %b = split(%x) {sizes = [2,3]} return neg(concat(%a, %b)) }",
                 "graph(%x: f32[5]) { return neg(%x) }");
  expect_rewrite("merge-concats", R"(
    graph(%x: f32[2], %y: f32[3]) { %a, %b = split(concat(%x, %y, %x)) {sizes = [2,5]} return %a, %b })",
                 "graph(%x: f32[2], %y: f32[3]) { return %x, concat(%y, %x) }");
  expect_rewrite("merge-concats", R"(
    graph(%x: f32[2], %y: f32[3]) { return slice(concat(%x, %y)) {starts = [4], sizes = [2], steps = [-1]} })",
                 "graph(%x: f32[2], %y: f32[3]) { return slice(%y) {starts = [2], sizes = [2], steps = [-1]} }");
}

TEST(MergeConcats, KeepsOtherOrdersAxesAndSeams) {
  expect_unchanged("merge-concats", "graph(%x: f32[4]) { %a, %b = split(%x) {sizes = [2,2]} return concat(%b, %a) }");
  expect_unchanged("merge-concats",
                   "graph(%x: f32[4,4]) { %a, %b = split(%x) {sizes = [2,2]} return concat(%a, %b) {axis = 1} }");
  expect_unchanged("merge-concats",
                   "graph(%x: f32[2], %y: f32[3]) { %a, %b = split(concat(%x, %y)) {sizes = [3,2]} return %a, %b }");
}

TEST(MergeReductions, JoinsThemAcrossASqueeze) {
  expect_rewrite("merge-reductions", R"(
    graph(%x: f32[3,3,3]) { return mean(reshape(mean(%x) {axes = [0]}) {shape = [3,3]}) {axes = [1]} })",
                 "graph(%x: f32[3,3,3]) { return reshape(mean(%x) {axes = [0,2]}) {shape = [3,1]} }");
  expect_operators("merge-reductions", "graph(%x: f32[1,3,4,2]) { return average_pool(%x) {kernel = [3,4]} }", "mean");
}

TEST(MergeReductions, KeepsOtherKindsAndIntegerRounding) {
  expect_unchanged("merge-reductions", "graph(%x: f32[3,3]) { return sum(mean(%x) {axes = [0]}) {axes = [1]} }");
  expect_unchanged("merge-reductions", "graph(%x: i8[3,3]<0.1:0>) { return mean(mean(%x) {axes = [0]}) {axes = [1]} }");
  expect_unchanged("merge-reductions", "graph(%x: i8[1,3,4,2]<0.1:0>) { return average_pool(%x) {kernel = [3,4]} }");
}

TEST(FindShuffles, AChannelShuffleInAnySpellingIsAGather) {
  for (const char* shuffled : {"transpose(reshape(%x) {shape = [n,2,3,4,4]}) {order = [0,2,1,3,4]}",
                               "transpose(reshape(%x) {shape = [n,2,3,16]}) {order = [0,2,1,3]}",
                               R"(transpose(reshape(transpose(reshape(%x) {shape = [n,6,16]}) {order = [2,0,1]})
                                            {shape = [16,n,2,3]}) {order = [1,3,2,0]})"}) {
    expect_rewrite("find-shuffles",
                   std::string("graph(%x: f32[n,6,4,4]) { return reshape(") + shuffled + ") {shape = [n,6,4,4]} }",
                   "graph(%x: f32[n,6,4,4]) { return gather(%x, i32[6] {0}) {axis = 1} }");
  }
}

TEST(FindShuffles, PixelShufflesOfBothOrders) {
  expect_operators("find-shuffles", R"(
    graph(%x: f32[1,3,3,8]) {
      return reshape(transpose(reshape(%x) {shape = [3,3,2,4]}) {order = [0,2,1,3]}) {shape = [1,6,6,2]}
    })",
                   "depth_to_space");
  expect_operators("find-shuffles", R"(
    graph(%x: f32[1,2,6,6]) {
      return reshape(transpose(reshape(%x) {shape = [2,3,2,3,2]}) {order = [0,2,4,1,3]}) {shape = [1,8,3,3]}
    })",
                   "space_to_depth gather");
}

TEST(FindShuffles, AnOpenSizeIsNotTakenForAFixedOne) {
  expect_unchanged("find-shuffles", R"(
    graph(%x: f32[n,5]) {
      %once = reshape(transpose(%x) {order = [1,0]}) {shape = [n,5]}
      return reshape(transpose(%once) {order = [1,0]}) {shape = [n,5]}
    })");
}

TEST(FindShuffles, KeepsWhatOnlyHasTheShapeOfOne) {
  expect_unchanged("find-shuffles", R"(
    graph(%x: f32[1,4,4,4]) {
      return reshape(transpose(reshape(%x) {shape = [2,2,4,4]}) {order = [1,0,3,2]}) {shape = [1,4,4,4]}
    })");
}

}  // namespace
}  // namespace sprat
