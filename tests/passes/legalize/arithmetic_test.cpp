#include "passes/legalize/legal.h"

namespace sprat {
namespace {

TEST(ExpandUnary, SiluIsAProduct) {
  expect_rewrite("expand-unary", "graph(%x: f32[4]) { return silu(%x) }",
                 "graph(%x: f32[4]) { return mul(%x, sigmoid(%x)) }");
}

TEST(ExpandUnary, OnlyWhereTheKernelIsMissing) {
  expect_unchanged("expand-unary", "graph(%x: f32[4]) { return gelu(%x) }");
  expect_unchanged("legalize", "graph(%x: f32[4]) { return erf(%x) }", "portable");
  expect_unchanged("legalize", "graph(%x: f32[4]) { return erf(%x) }", "onnx");
}

TEST(ExpandUnary, EveryFormula) {
  for (const char* name : {"sign", "trunc", "reciprocal", "expm1", "erf", "tan", "atan", "sinh", "cosh", "asinh",
                           "silu", "gelu", "gelu_tanh", "softplus", "mish", "is_nan", "is_inf"}) {
    expect_made_legal(fmt::format("graph(%x: f32[200]) {{ return {}(mul(%x, f32[] {{3}})) }}", name), "tflm");
  }
  for (const char* name : {"log1p", "asin", "acos", "atanh"}) {
    expect_made_legal(fmt::format("graph(%x: f32[200]) {{ return {}(tanh(%x)) }}", name));
  }
  expect_made_legal("graph(%x: f32[50]) { return acosh(add(abs(%x), f32[] {1})) }");
  expect_made_legal("graph(%x: f32[50]) { return elu(%x) {alpha = 0.3}, hard_sigmoid(%x) {alpha = 0.9, beta = 0.4} }");
  expect_made_legal("graph(%x: f32[50]) { return ceil(%x), hard_swish(mul(%x, f32[] {4})) }", "circle");
  expect_made_legal("graph(%x: i32[50]) { return not(%x), abs(%x), neg(%x), sign(%x), square(%x) }", "tflm");
}

TEST(ExpandUnary, HalvesRoundToEven) {
  const Model model =
      optimized("expand-unary", "graph(%x: f32[200]) { return round(mul(floor(mul(%x, f32[] {9})), f32[] {0.5})) }",
                "litert-gpu");
  EXPECT_EQ(operators_of(model.main()).find("round"), std::string::npos);
}

TEST(ExpandBinary, WholePowersAreProducts) {
  expect_rewrite("expand-binary", "graph(%x: f32[4]) { return pow(%x, f32[] {3}) }",
                 "graph(%x: f32[4]) { return mul(mul(%x, %x), %x) }", "tflm");
  expect_unchanged("expand-binary", "graph(%x: f32[4]) { return pow(%x, f32[] {3}) }");
}

TEST(ExpandBinary, EveryFormula) {
  expect_made_legal("graph(%x: f32[9,4]) { return remainder(%x, f32[4] {0.3, -0.3, 0.7, -2}) }");
  expect_made_legal("graph(%x: f32[9,4], %y: f32[4]) { return atan2(%x, %y) }");
  expect_made_legal("graph(%x: f32[9,4], %y: f32[4]) { return atan2(%x, %y), pow(%x, f32[4] {0, 1, 2, 3}) }", "tflm");
  expect_made_legal("graph(%x: f32[9,4], %y: f32[4]) { return prelu(%x, %y) }", "circle");
  expect_made_legal("graph(%x: bool[9], %y: bool[9]) { return xor(%x, %y) }");
  for (const char* name : {"remainder", "floor_div", "floor_mod"}) {
    expect_made_legal(
        fmt::format("graph(%x: i32[19,4]) {{ return {}(sub(%x, i32[] {{9}}), i32[4] {{2, -2, 3, -5}}) }}", name),
        "tflm");
  }
  expect_made_legal(R"(graph(%x: i32[19,4]) {
    %masks = i32[4] {5, -7, 2147483647, -2147483648}
    %y = sub(%x, i32[] {9})
    return and(%y, %masks), or(%y, %masks), shift_left(%y, i32[4] {0, 1, 2, 9}) })");
}

TEST(ComputeInFloat32, CastsAroundTheOperator) {
  expect_rewrite("compute-in-float32", "graph(%x: f16[4]) { return exp(%x) }",
                 "graph(%x: f16[4]) { return cast(exp(cast(%x) {to = f32})) {to = f16} }");
  expect_unchanged("compute-in-float32", "graph(%x: f16[4]) { return reshape(%x) {shape = [2,2]} }");
}

TEST(ChangeIntegerTypes, NarrowsForTargetsWithoutInt64) {
  const std::string sum = "graph(%x: i64[4]) { return add(%x, i64[] {2}) }";
  expect_rewrite("change-integer-types", sum,
                 "graph(%x: i64[4]) { return cast(add(cast(%x) {to = i32}, i32[] {2})) {to = i64} }", "tflm");
  expect_unchanged("change-integer-types", sum);
  expect_operators("change-integer-types", "graph(%x: f32[4]) { return arg_max(%x) }", "arg_max cast", "tflm");
}

TEST(ChangeIntegerTypes, NotIfAConstantWouldBeLost) {
  expect_unchanged("change-integer-types", "graph(%x: i64[4]) { return add(%x, i64[] {5000000000}) }", "tflm");
}

TEST(ChangeIntegerTypes, WidensWhatHasNoKernel) {
  expect_made_legal("graph(%x: u8[9], %y: u8[9]) { return add(%x, %y), less(%x, %y) }");
  expect_made_legal("graph(%c: bool[9], %x: i32[9], %y: i32[9]) { return select(%c, %x, %y) }", "tflm");
}

TEST(FitQuantizedKernels, UnsignedValuesMeetSignedWeights) {
  expect_rewrite("fit-quantized-kernels", R"(
    graph(%x: u8[1,4]<0.1:100>) { return fully_connected(%x, i8[2,4]<axis 0, 0.01:0, 0.02:0> random(1)) : u8<0.2:7> })",
                 R"(
    graph(%x: u8[1,4]<0.1:100>) {
      %signed = quantize(%x) : i8<0.1:-28>
      %y = fully_connected(%signed, i8[2,4]<axis 0, 0.01:0, 0.02:0> random(1)) : i8<0.2:-121>
      return quantize(%y) : u8<0.2:7>
    })");
}

TEST(FitQuantizedKernels, FunctionsOfAByteAreTables) {
  expect_operators("fit-quantized-kernels", "graph(%x: i8[300]<0.05:-3>) { return mish(%x) : i8<0.03:-100> }",
                   "cast add gather");
  expect_operators("fit-quantized-kernels", "graph(%x: i8[300]<0.05:-3>) { return sigmoid(%x) : i8<0.003:-128> }",
                   "cast add gather");
  expect_unchanged("fit-quantized-kernels", "graph(%x: i8[300]<0.05:-3>) { return sigmoid(%x) : i8<0.00390625:-128> }");
}

TEST(FitQuantizedKernels, MovesLoseNothingInFloats) {
  expect_operators("fit-quantized-kernels", "graph(%x: i16[4,3]<0.05:0>, %i: i32[2]) { return gather(%x, %i) }",
                   "dequantize gather quantize", "tflm");
}

TEST(ExpandReductions, NormsComeApart) {
  expect_made_legal("graph(%x: f32[2,3,8]) { return standardize(%x) {axes = [2], epsilon = 1e-5} }");
  expect_made_legal("graph(%x: f32[2,3,8]) { return l2_norm(%x) {axes = [2], epsilon = 1e-12} }");
  expect_unchanged("expand-reductions", "graph(%x: f32[2,3,8]) { return l2_norm(%x) {axes = [2], epsilon = 1e-6} }");
  expect_unchanged("expand-reductions", "graph(%x: f32[2,3,8]) { return rms_norm(%x) {axes = [2]} }", "circle");
}

TEST(ExpandReductions, OtherForms) {
  expect_rewrite("expand-reductions", "graph(%x: f32[2,5]) { return min(%x) {axes = [1]} }",
                 "graph(%x: f32[2,5]) { return neg(max(neg(%x)) {axes = [1]}) }", "circle");
  expect_made_legal("graph(%x: f32[2,9]) { %v, %i = top_k(%x) {axis = 1, count = 3, largest = false} return %v, %i }");
  expect_made_legal("graph(%x: f32[2,9]) { return softmax(%x) {axis = 1, beta = 3, logarithm = true} }");
  expect_made_legal("graph(%x: f32[3,7], %b: bool[9,2]) { return product(%x) {axes = [0,1]}, any(%b) {axes = [1]} }",
                    "tflm");
  expect_made_legal("graph(%x: f32[2,3,10]) { return rfft(%x) }");
  expect_unchanged("expand-reductions", "graph(%x: f32[2,3,16]) { return rfft(%x) }");
}

}  // namespace
}  // namespace sprat
