#include <gtest/gtest.h>

#include "helpers/rewrites.h"

namespace sprat {
namespace {

std::string function_of_x(const std::string& body) { return "graph(%x: f32[2,4,4]) { " + body + " }"; }

TEST(RecognizeActivations, FindsEachSpelling) {
  const std::pair<const char*, const char*> cases[] = {
      {"mul(%x, div(relu6(add(%x, f32[] {3})), f32[] {6}))", "hard_swish"},
      {"mul(mul(add(%x, f32[] {3}) {activation = [0,6]}, %x), f32[] {0.166667})", "hard_swish"},
      {"mul(hard_sigmoid(%x) {alpha = 0.16666667, beta = 0.5}, %x)", "hard_swish"},
      {"div(relu6(add(%x, f32[] {3})), f32[] {6})", "hard_sigmoid"},
      {"clamp(add(mul(%x, f32[] {0.2}), f32[] {0.5})) {range = [0,1]}", "hard_sigmoid"},
      {"mul(sigmoid(%x), %x)", "silu"},
      {"mul(mul(%x, f32[] {0.5}), add(erf(div(%x, f32[] {1.4142135})), f32[] {1}))", "gelu"},
      {R"(mul(mul(%x, f32[] {0.5}), add(f32[] {1},
              tanh(mul(f32[] {0.7978845}, add(%x, mul(pow(%x, f32[] {3}), f32[] {0.044715})))))))",
       "gelu_tanh"},
      {"add(relu(%x), mul(minimum(%x, f32[] {0}), f32[4] random(1)))", "prelu"},
      {"sub(relu(%x), mul(f32[4] random(1), relu(neg(%x))))", "prelu"},
      {"add(relu(%x), mul(mul(f32[4] random(1), sub(%x, abs(%x))), f32[] {0.5}))", "prelu"},
      {"select(less(%x, f32[] {0}), mul(%x, f32[4,1] random(1)), %x)", "prelu"},
      {"maximum(%x, mul(%x, f32[] {0.1}))", "leaky_relu"},
      {"div(f32[] {1}, sqrt(exp(%x)))", "exp rsqrt"},
  };
  for (const auto& [spelling, operators] : cases) {
    expect_operators("simplify,recognize-activations", function_of_x(std::string("return ") + spelling), operators);
  }
}

TEST(RecognizeActivations, KeepsNearMisses) {
  for (const char* spelling : {
           "mul(%x, mul(relu6(add(%x, f32[] {2})), f32[] {0.166667}))",
           "mul(relu6(add(%x, f32[] {3})), f32[] {0.17})",
           "mul(sigmoid(mul(%x, f32[] {1.702})), %x)",
           "mul(%x, add(erf(%x), f32[] {1}))",
           "add(relu6(%x), mul(minimum(%x, f32[] {0}), f32[4] random(1)))",
           "maximum(%x, mul(%x, f32[] {2}))",
           "div(f32[] {2}, sqrt(exp(%x)))",
       }) {
    expect_unchanged("recognize-activations", function_of_x(std::string("return ") + spelling));
  }
  expect_unchanged("recognize-activations",
                   "graph(%x: i8[9]<0.1:0>) { return mul(%x, sigmoid(%x) : i8<0.00390625:-128>) }");
}

TEST(RecognizeNorms, LayerInstanceAndRms) {
  expect_rewrite("simplify,recognize-norms", function_of_x(R"(
    %d = sub(%x, mean(%x) {axes = [2]})
    return div(%d, sqrt(add(mean(pow(%d, f32[] {2})) {axes = [2]}, f32[] {0.001}))))"),
                 function_of_x("return standardize(%x) {axes = [2], epsilon = 0.001}"));
  expect_rewrite(
      "simplify,recognize-norms", function_of_x(R"(
    %m = mean(%x) {axes = [1,2]}
    %k = mul(rsqrt(add(mean(squared_difference(%x, %m)) {axes = [1,2]}, f32[] {0.001})), f32[4] random(1))
    return add(mul(%x, %k), sub(f32[4] random(2), mul(%m, %k))))"),
      function_of_x("return add(mul(standardize(%x) {axes = [1,2], epsilon = 0.001}, f32[4] {0}), f32[4] {0})"));
  expect_rewrite("simplify,recognize-norms",
                 function_of_x("return mul(rsqrt(add(mean(mul(%x, %x)) {axes = [1]}, f32[] {0.001})), %x)"),
                 function_of_x("return rms_norm(%x) {axes = [1], epsilon = 0.001}"));
}

TEST(RecognizeNorms, KeepsOtherNumeratorsAndSums) {
  expect_unchanged("recognize-norms", function_of_x(R"(
    %d = sub(%x, mean(%x) {axes = [2]})
    return div(%x, sqrt(add(mean(square(%d)) {axes = [2]}, f32[] {0.001}))))"));
  expect_unchanged("recognize-norms", function_of_x("return div(%x, sqrt(sum(square(%x)) {axes = [2]}))"));
}

}  // namespace
}  // namespace sprat
