#include "passes/legalize/legal.h"

namespace sprat {
namespace {

TEST(ExpandGathers, ConstantIndicesBecomeSlices) {
  const std::string gather = "graph(%x: f32[8,3]) { return gather(%x, i32[5] {1, 3, 5, 0, 1}) }";
  expect_rewrite("expand-gathers", gather, R"(
    graph(%x: f32[8,3]) {
      return concat(slice(%x) {starts = [1,0], sizes = [3,3], steps = [2,1]}, slice(%x) {starts = [0,0], sizes = [2,3], steps = [1,1]})
    })",
                 "litert-gpu");
  expect_unchanged("expand-gathers", gather);
}

TEST(ExpandGathers, EveryKindBecomesThePlainOne) {
  const std::string start =
      "graph(%x: f32[3,4,5], %raw: i32[3,2,2]) { %i = sub(floor_mod(%raw, i32[] {6}), i32[] {3}) return ";
  for (const char* gather :
       {"gather(%x, %i) {axis = 1, wraps = true}", "gather_elements(%x, %i) {axis = 1, wraps = true}",
        "gather_nd(%x, %i) {wraps = true}", "gather_nd(%x, %i) {batch_axes = 1, wraps = true}"}) {
    expect_made_legal(start + gather + " }");
  }
}

TEST(ExpandScatters, ConstantPlacesAreGathered) {
  expect_rewrite("expand-scatters", "graph(%x: f32[4,3], %u: f32[2,3]) { return scatter_nd(%x, i32[2,1] {3, 1}, %u) }",
                 "graph(%x: f32[4,3], %u: f32[2,3]) { return gather(concat(%x, %u), i32[4] {0, 5, 2, 4}) }");
}

// Six updates to four rows must meet somewhere.
TEST(ExpandScatters, RepeatedPlacesKeepTheirOrder) {
  for (const char* mode : {"replace", "add", "mul", "max", "min"}) {
    const std::string rows = fmt::format(R"(graph(%x: f32[4,3], %i: i32[6,1], %u: f32[6,3]) {{
      return scatter_nd(%x, sub(floor_mod(%i, i32[] {{4}}), i32[] {{2}}), %u) {{mode = {}, wraps = true}} }})",
                                         mode);
    expect_made_legal(rows);
    expect_made_legal(rows, "tflm");
    expect_made_legal(fmt::format(R"(graph(%x: f32[4,3], %i: i64[6,2], %u: f32[6,2]) {{
      return scatter_elements(%x, floor_mod(%i, i64[] {{4}}), %u) {{mode = {}}} }})",
                                  mode));
  }
}

TEST(ExpandMoves, TilesAreConcatenations) {
  expect_rewrite("expand-moves", "graph(%x: f32[2,3]) { return tile(%x) {repeats = [1,3]} }",
                 "graph(%x: f32[2,3]) { return concat(%x, %x, %x) {axis = 1} }", "tflm");
  expect_made_legal("graph(%x: f32[2,3]) { return tile(%x) {repeats = [2,21]} }", "tflm");
  expect_made_legal("graph(%x: f32[2,1]) { return broadcast(%x) {shape = [3,2,5]} }", "litert-gpu");
}

TEST(ExpandMoves, AnUpdateIsASelection) {
  expect_made_legal(R"(graph(%x: f32[5,3,6], %u: f32[2,3,1], %at: i32[3]) {
    return update_slice(%x, %u, sub(%at, i32[] {2})) })",
                    "circle");
}

TEST(ExpandMoves, PadsOfEveryMode) {
  for (const char* mode : {"edge", "wrap", "reflect", "symmetric"}) {
    for (const char* shape : {"6,7", "6,n"}) {
      expect_made_legal(
          fmt::format("graph(%x: f32[{}]) {{ return pad(%x) {{before = [5,1], after = [4,0], mode = {}}} }}", shape,
                      mode),
          "circle");
    }
  }
  expect_unchanged("expand-moves", "graph(%x: f32[6]) { return pad(%x) {before = [5], after = [4], mode = reflect} }");
}

TEST(LowerRanks, AxesThatStayTogetherMerge) {
  expect_rewrite("lower-ranks", "graph(%x: f32[2,3,4,5,6]) { return transpose(%x) {order = [0,3,1,2,4]} }", R"(
    graph(%x: f32[2,3,4,5,6]) {
      return reshape(transpose(reshape(%x) {shape = [2,12,5,6]}) {order = [0,2,1,3]}) {shape = [2,5,3,4,6]}
    })",
                 "litert-gpu");
  expect_unchanged("lower-ranks", "graph(%x: f32[2,3,4,5,6]) { return transpose(%x) {order = [0,3,1,2,4]} }");
}

TEST(LowerRanks, EveryFamily) {
  for (const char* call : {
           "transpose(%x) {order = [5,3,1,4,2,0]}",
           "relu(%x)",
           "add(%x, f32[3,1,1,2,3] random(1))",
           "mul(%x, f32[2,1,2,1,2,1] random(1))",
           "slice(%x) {starts = [0,1,0,2,0,0], sizes = [2,2,2,2,2,2], steps = [1,1,1,-1,1,2]}",
           "pad(%x) {before = [0,1,0,0,0,2], after = [0,0,0,1,0,0]}",
           "tile(%x) {repeats = [1,2,1,1,2,1]}",
           "concat(%x, exp(%x)) {axis = 3}",
           "mean(%x) {axes = [1,4]}",
           "softmax(%x) {axis = 5}",
           "cumsum(%x) {axis = 2}",
           "gather(%x, i32[1,2] {2, 0}) {axis = 3}",
           "matmul(%x, f32[3,1,1,3,4] random(1))",
           "fully_connected(%x, f32[4,3] random(1))",
       }) {
    expect_made_legal(fmt::format("graph(%x: f32[2,3,2,3,2,3]) {{ return {} }}", call), "litert-gpu");
  }
}

}  // namespace
}  // namespace sprat
