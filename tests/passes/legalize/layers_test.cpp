#include "passes/legalize/legal.h"

namespace sprat {
namespace {

TEST(ExpandConvolutions, OneForEachGroup) {
  const std::string grouped = R"(graph(%x: i8[1,4,4,4]<0.1:3>) {
    return conv(%x, i8[4,1,1,2]<axis 0, 0.01:0, 0.02:0, 0.03:0, 0.04:0> random(1)) {groups = 2} : i8<0.3:-5> })";
  expect_operators("expand-convolutions", grouped, "split conv conv concat", "ethos-u");
  expect_unchanged("expand-convolutions", grouped);
}

TEST(ExpandConvolutions, TransposedOnesOfEveryShape) {
  for (const char* fields : {"stride = [2,3], dilation = [2,1], pad_before = [1,0], pad_after = [0,-1]",
                             "stride = [2,2], pad_before = [3,1], pad_after = [1,3]", "pad_before = [1,1]"}) {
    expect_made_legal(fmt::format(R"(graph(%x: f32[1,4,5,2]) {{
      return transposed_conv(%x, f32[3,3,2,2] random(1), f32[3] random(2)) {{{}, activation = [0,6]}} }})",
                                  fields),
                      "circle");
  }
  expect_made_legal(
      "graph(%x: f32[1,4,3,3]) { return transposed_conv(%x, f32[6,2,2,2] random(1)) {stride = [2,2], groups = 2, "
      "layout = nchw} }");
  expect_made_legal(
      "graph(%x: f32[1,3,3,12]) { return transposed_conv(%x, f32[12,4,4,1] random(1)) {stride = [2,2], groups = 12} }");
}

TEST(ExpandPooling, UncountedPaddingThatIsNotSame) {
  const std::string pool =
      "return average_pool(%x) {kernel = [3,3], stride = [2,2], pad_before = [1,1], pad_after = [1,1]} }";
  expect_operators("expand-pooling", "graph(%x: f32[1,6,8,2]) {" + pool, "pad average_pool mul");
  expect_operators("expand-pooling", "graph(%x: i8[1,6,8,2]<0.1:9>) {" + pool, "average_pool slice");
  expect_unchanged("expand-pooling", "graph(%x: f32[1,7,9,2]) {" + pool);
  expect_made_legal("graph(%x: f32[1,h,w,2]) {" + pool);
}

TEST(ExpandPooling, Dilation) {
  for (const char* pool : {"max_pool", "average_pool"}) {
    expect_made_legal(fmt::format(R"(graph(%x: f32[1,7,9,2]) {{
      return {}(%x) {{kernel = [2,3], stride = [1,2], dilation = [3,2], pad_before = [1,2], pad_after = [0,1]}} }})",
                                  pool));
  }
}

std::string lstm_over(int steps, std::string_view results, std::string_view fields = "") {
  std::string weights;
  int seed = 0;
  for (const char* shape : {"3,4", "3,3", "3"}) {
    for (int gate = 0; gate < 4; ++gate) weights += fmt::format(", f32[{}] random({})", shape, ++seed);
  }
  return fmt::format(
      "graph(%x: f32[2,{},4], %h: f32[2,3], %c: f32[2,3]) {{ %y, %last, %cell = lstm(%x, %h, %c{}) {} return {} }}",
      steps, weights, fields, results);
}

TEST(LoopRecurrentLayers, AnLstmStaysFusedUnlessItsCellIsRead) {
  expect_unchanged("loop-recurrent-layers", lstm_over(5, "%y, %last"));
  expect_made_legal(lstm_over(5, "%y, %last, %cell", "{reverse = true, cell_clip = 0.4}"));
  expect_made_legal(lstm_over(5, "%y"), "litert-gpu");
}

TEST(LoopRecurrentLayers, SizeDoesNotGrowWithTheSequence) {
  EXPECT_EQ(operators_of(optimized("loop-recurrent-layers", lstm_over(300, "%cell")).main()), "fully_connected while");
}

TEST(LoopRecurrentLayers, GrusOfBothKinds) {
  for (const char* fields : {"reverse = true", "reset_after_matmul = false"}) {
    const std::string gru = fmt::format(R"(graph(%x: f32[2,5,4], %h: f32[2,3]) {{
      %y, %last = gru(%x, %h, f32[9,4] random(1), f32[9,3] random(2), f32[9] random(3), f32[9] random(4)) {{{}}}
      return %y, %last }})",
                                        fields);
    expect_made_legal(gru);
    expect_made_legal(gru, "litert-gpu");
  }
}

std::string loop_until(std::string_view limit) {
  return fmt::format(R"(graph(%x: f32[4], %n: i32[]) {{
    %i, %m, %y = while(i32[] {{0}}, {}, %x)
      graph(%i: i32[], %m: i32[], %v: f32[4]) {{ return less(%i, %m) }}
      graph(%i: i32[], %m: i32[], %v: f32[4]) {{ return add(%i, i32[] {{1}}), %m, sin(%v) }}
    return %y }})",
                     limit);
}

TEST(UnrollLoops, OnlyCountedOnesAndOnlyForAccelerators) {
  expect_operators("unroll-loops", loop_until("i32[] {3}"), "sin sin sin", "litert-gpu");
  expect_unchanged("unroll-loops", loop_until("i32[] {3}"));
  expect_unchanged("unroll-loops", loop_until("%n"), "litert-gpu");
  expect_unchanged("unroll-loops", loop_until("i32[] {2000}"), "litert-gpu");
}

}  // namespace
}  // namespace sprat
