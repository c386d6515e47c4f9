#include "execute/executor.h"

#include <gtest/gtest.h>

#include <atomic>

#include "execute/agreement.h"
#include "execute/noise.h"
#include "helpers/graphs.h"
#include "ir/text.h"
#include "support/error.h"
#include "support/threads.h"

namespace sprat {
namespace {

void expect_fast_matches_generic(const std::string& text) {
  SCOPED_TRACE(text);
  const auto graph = graph_from(text);
  const Sample sample = random_samples(*graph, 1)[0];
  const Tensor wanted = Executor(*graph, {.fast_kernels = false}).run(sample)[0], got = Executor(*graph).run(sample)[0];
  Noise noise;
  noise.add(wanted, got);
  EXPECT_TRUE(is_float(wanted.type().element) ? noise.signal_to_noise_db() > 100 : wanted == got);
}

struct LayerTypes {
  const char *element, *input, *weight_element, *weights, *bias_element, *bias, *result;
};

TEST(FastKernels, RandomLayersMatchTheGenericOnes) {
  const LayerTypes kinds[] = {
      {"f32", "", "f32", "", "f32", "", ""},
      {"i8", "<0.0078125:-3>", "i8", "<0.0078125:0>", "i32", "<0.00006103515625:0>", ": i8<0.07:5>"},
      {"u8", "<0.0078125:120>", "u8", "<0.0078125:131>", "i32", "<0.00006103515625:0>", ": u8<0.07:99>"},
      {"i16", "<0.000030517578125:0>", "i8", "<0.0078125:0>", "i64", "<0.0000002384185791015625:0>", ": i16<0.0003:0>"},
  };
  SplitMix random(7);
  const auto pick = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random.below(std::ssize(choices))];
  };
  for (int trial = 0; trial < 240; ++trial) {
    const LayerTypes& kind = kinds[trial % 4];
    const int64_t groups = pick({1, 1, 1, 2, 5, 19}), kernel = pick({1, 1, 2, 3});
    const int64_t inputs = groups > 2 ? 1 : pick({1, 3, 16, 37, 150}),
                  outputs = groups * (groups > 2 ? pick({1, 1, 2}) : pick({1, 7, 16, 70}));
    const bool is_first = pick({0, 0, 1}) == 1, is_transposed = pick({0, 0, 0, 1}) == 1;
    const std::string image = fmt::format("{},{}", pick({5, 6}), pick({5, 13}));
    const std::string shape =
        is_first ? fmt::format("{},{}", groups * inputs, image) : fmt::format("{},{}", image, groups * inputs);
    expect_fast_matches_generic(
        fmt::format("graph(%x: {}[{},{}]{}) {{ %y = {}(%x, {}[{},{},{},{}]{} random(1, -0.9, 0.9), {}[{}]{} random(2, "
                    "-1, 1)) {{groups = {}, "
                    "stride = [{},{}], dilation = [1,{}], pad_before = [{},1], pad_after = [0,{}], layout = {}, "
                    "activation = [{},6]}} {}\n return %y }}",
                    kind.element, pick({1, 2}), shape, kind.input, is_transposed ? "transposed_conv" : "conv",
                    kind.weight_element, outputs, kernel, kernel, inputs, kind.weights, kind.bias_element, outputs,
                    kind.bias, groups, pick({1, 2}), pick({1, 2}), pick({1, 1, 2}), pick({0, 1}), pick({0, 1}),
                    enum_names(Layout{})[is_first ? 1 : 0], pick({0, -6}), kind.result));
  }
}

TEST(FastKernels, OtherOperatorsMatchTheGenericOnes) {
  const char* const graphs[] = {
      "graph(%x: f32[3,700]) { return fully_connected(%x, f32[67,700] random(1)) }",
      "graph(%a: f32[2,1,9,33], %b: f32[3,33,70]) { return matmul(%a, %b) }",
      "graph(%a: f32[33,100], %b: f32[5,33]) { return matmul(%a, %b) {transpose_a = true, transpose_b = true} }",
      "graph(%a: i8[2,9,33]<0.01:3>, %b: i8[33,70]<0.01:-7>) { %y = matmul(%a, %b) : i8<0.1:1>\n return %y }",
      R"(graph(%a: i8[33,20]<0.01:3>, %b: i8[2,5,33]<0.01:0>) {
           %y = matmul(%a, %b) {transpose_a = true, transpose_b = true} : i8<0.1:1>
           return %y })",
      "graph(%x: f32[1,7,7,5]) { return max_pool(%x) {kernel = [3,3], stride = [2,2], pad_before = [1,1]} }",
      "graph(%x: f32[1,7,7,5]) { return average_pool(%x) {kernel = [2,3], pad_after = [1,1]} }",
      "graph(%x: f32[2,7,7,35]) { return mean(%x) {axes = [1,2]} }",
      "graph(%x: f32[2,35,7,7]) { return mean(%x) {axes = [2,3]} }",
      "graph(%x: f32[3,1,40], %y: f32[5,1]) { return silu(hard_swish(sigmoid(mul(add(%x, %y), %x)))) }",
      "graph(%x: i8[100,100]<0.1:3>, %y: i8[100]<0.2:-9>) { %z = add(%x, %y) : i8<0.3:1>\n return dequantize(%z) }",
      "graph(%x: f32[100,101]) { %y = quantize(%x) : i8<0.004:7>\n return %y }",
      "graph(%x: f32[3,70,5,20]) { return transpose(%x) {order = [3,0,2,1]} }",
      "graph(%x: f32[2,3,4,5]) { return pad(%x) {before = [1,0,2,0], after = [0,3,1,0], value = -2} }",
      "graph(%x: i8[3,4]<0.1:7>) { return pad(%x) {before = [0,1], after = [2,3]} }",
      "graph(%x: i16[9,8]) { return slice(%x) {starts = [8,1], sizes = [3,4], steps = [-3,2]} }",
      "graph(%x: f32[4,3,2], %y: f32[4,1,2]) { return concat(%x, %y, %x) {axis = 1} }",
  };
  for (const char* text : graphs) expect_fast_matches_generic(text);
}

TEST(FastKernels, WinogradMatchesTheGenericKernel) {
  expect_fast_matches_generic(R"(graph(%x: f32[2,11,13,32]) {
    return conv(%x, f32[80,3,3,32] random(1), f32[80] random(2)) {pad_before = [1,2], pad_after = [1,0], activation = [-1,6]} })");
}

TEST(FastKernels, WinogradKeepsInfinities) {
  const auto graph = graph_from("graph(%x: f32[1,16,16,32]) { return conv(%x, f32[32,3,3,32] random(1, 1, 2)) }");
  Sample sample = {Tensor::zeros(graph->inputs()[0]->type())};
  sample[0].mutable_values<float>()[(5 * 16 + 6) * 32] = kInfinity;
  EXPECT_EQ(Executor(*graph).run(sample)[0], Executor(*graph, {.fast_kernels = false}).run(sample)[0]);
}

TEST(Executor, CarriesStateUntilReset) {
  const auto graph = graph_from("graph(%x: f32[1], state %h = f32[1] {1}) { %y = add(%x, %h)\n return %y, %y }");
  Executor executor(*graph);
  const Sample two = {parse_tensor("f32[1] {2}")};
  EXPECT_EQ(executor.run(two)[0].real_at(0), 3);
  EXPECT_EQ(executor.run(two)[0].real_at(0), 5);
  executor.reset_state();
  EXPECT_EQ(executor.run(two)[0].real_at(0), 3);
}

TEST(Executor, TakesOpenSizesFromEachRun) {
  const auto graph = graph_from("graph(%x: f32[n,2]) { return fully_connected(%x, f32[1,2] {1, 10}) }");
  Executor executor(*graph);
  EXPECT_EQ(executor.run(Sample{parse_tensor("f32[1,2] {1, 2}")})[0], parse_tensor("f32[1,1] {21}"));
  EXPECT_EQ(executor.run(Sample{parse_tensor("f32[2,2] {1, 2, 3, 4}")})[0], parse_tensor("f32[2,1] {21, 43}"));
  EXPECT_THROW(executor.run(Sample{parse_tensor("f32[1,3] {0}")}), Error);
}

TEST(Agreement, TellsRoundingFromMistakes) {
  const auto with = [](const std::string& body) { return graph_from("graph(%x: f32[64]) { return " + body + " }"); };
  const auto reference = with("div(%x, f32[] {10})");
  const std::vector<Sample> samples = random_samples(*reference, 2);
  EXPECT_TRUE(compare_graphs(*reference, *with("mul(%x, f32[] {0.1})"), samples).same_answers);
  EXPECT_FALSE(compare_graphs(*reference, *with("mul(%x, f32[] {0.1001})"), samples).same_answers);
}

TEST(Threads, RunEveryTaskAndThrowTheFirstError) {
  std::atomic<int64_t> sum = 0;
  parallel_for(100, [&](size_t) { parallel_ranges(10, 3, [&](int64_t first, int64_t end) { sum += end - first; }); });
  EXPECT_EQ(sum, 1000);
  try {
    parallel_for(100, [](size_t index) {
      if (index >= 40) usage_error("{}", index);
    });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "40");
  }
}

}  // namespace
}  // namespace sprat
