// Forms that no outside runtime has, against forms that the Python tests compare with one.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "execute/agreement.h"
#include "execute/executor.h"
#include "helpers/graphs.h"
#include "ir/builder.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/program.h"

namespace sprat {
namespace {

using Replacement = std::function<Values(const Node&, Builder&)>;

// The graph, whose last node gives all its outputs, with that node replaced.
std::shared_ptr<Graph> with_last_node_replaced(std::string_view text, const Replacement& replacement) {
  std::shared_ptr<Graph> graph = graph_from(text);
  const Node& node = *graph->nodes().back();
  Builder builder(*graph);
  const Values results = replacement(node, builder);
  for (size_t i = 0; i < results.size(); ++i) graph->set_output(i, results[i]);
  graph->remove_dead_nodes();
  return graph;
}

Values decomposition_of(const Node& node, Builder& b) { return node.op().decompose(node.attributes(), node, b); }

Values plain_float_form_of(const Node& node, Builder& b) {
  Values inputs = node.inputs();
  for (Value*& input : inputs) {
    if (input != nullptr) input = input->type().is_quantized() ? b.add(Dequantize{}, {input}) : b.add(Cast{}, {input});
  }
  Values results = b.add_many(node.attributes(), inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.result(i)->type().is_quantized()) results[i] = b.add_as(node.result(i)->type(), Quantize{}, {results[i]});
  }
  return results;
}

void expect_close_forms(const std::string& text, const Replacement& replacement, double least_db) {
  const std::shared_ptr<Graph> graph = graph_from(text), other = with_last_node_replaced(text, replacement);
  const std::vector<Sample> samples = random_samples(*graph, 2);
  Executor kernels(*graph, {.fast_kernels = false}), reference(*other);
  for (const Sample& sample : samples) {
    const std::vector<Tensor> got = kernels.run(sample), want = reference.run(sample);
    for (size_t i = 0; i < want.size(); ++i) {
      ASSERT_EQ(got[i].type(), want[i].type()) << text;
      double signal = 0, noise = 0;
      for (int64_t at = 0; at < want[i].element_count(); ++at) {
        signal += std::pow(want[i].real_at(at), 2);
        noise += std::pow(want[i].real_at(at) - got[i].real_at(at), 2);
      }
      EXPECT_GE(10 * std::log10(signal / noise), least_db) << "output " << i << " of " << text;
    }
  }
}

std::string gru_graph(std::string_view x, std::string_view hidden, std::string_view weights, std::string_view x_bias,
                      std::string_view hidden_bias, std::string_view fields) {
  const auto typed = [](std::string_view type, std::string_view shape) {
    return fmt::format(fmt::runtime(type), shape);
  };
  return fmt::format(
      "graph(%x: {}, %h: {}) {{ %y, %last = gru(%x, %h, {} random(1, -0.3, 0.3), {} random(2, -0.3, 0.3), "
      "{} random(3, -1, 1), {} random(4, -1, 1)) {{{}}}\n return %y, %last }}",
      typed(x, "[2,6,5]"), typed(hidden, "[2,7]"), typed(weights, "[21,5]"), typed(weights, "[21,7]"),
      typed(x_bias, "[21]"), typed(hidden_bias, "[21]"), fields);
}

constexpr std::string_view kGruFields[] = {"reverse = true", "reset_after_matmul = false"};

TEST(Gru, UnrollsToTheSameAnswers) {
  for (const std::string_view fields : kGruFields) {
    for (const std::string_view weights : {"f32{}", "f16{}", "bf16{}", "i8{}<0.004:3>"}) {
      expect_close_forms(gru_graph("f32{}", "f32{}", weights, "f32{}", "f32{}", fields), decomposition_of, 100);
    }
  }
}

TEST(Gru, IntegersFollowFloats) {
  for (const std::string_view fields : kGruFields) {
    expect_close_forms(
        gru_graph("i8{}<0.02:9>", "i8{}<0.01:-11>", "i8{}<0.004:0>", "i32{}<0.00008:0>", "i32{}<0.00004:0>", fields),
        plain_float_form_of, 35);
    expect_close_forms(gru_graph("i16{}<0.0001:0>", "i16{}<0.00004:0>", "i8{}<0.004:0>", "i64{}<0.0000004:0>",
                                 "i64{}<0.00000016:0>", fields),
                       plain_float_form_of, 60);
  }
}

TEST(Lstm, UnrollsToTheSameAnswers) {
  for (const std::string_view storage : {"f32[3,{}]", "f16[3,{}]", "i8[3,{}]<axis 0, 0.01:0, 0.02:0, 0.005:0>"}) {
    std::string weights;
    for (int i = 0; i < 8; ++i)
      weights += fmt::format("{} random({}), ", fmt::format(fmt::runtime(storage), i < 4 ? 5 : 3), i);
    expect_close_forms("graph(%x: f32[2,4,5], %h: f32[2,3], %c: f32[2,3]) { %y, %h2, %c2 = lstm(%x, %h, %c, " +
                           weights +
                           "f32[3] random(8), _, f32[3] random(9)) {reverse = true, cell_clip = 0.5}\n"
                           "return %y, %h2, %c2 }",
                       decomposition_of, 100);
  }
}

TEST(WeightedLayers, CompactWeightsGiveWhatTheirRealValuesDo) {
  for (const std::string layer : {
           "conv(%x, f16[4,2,3,2] random(1), f32[4] random(2)) {groups = 2, pad_before = [1,2], dilation = [2,1]}",
           "conv(%x, u8[2,3,3,4]<axis 0, 0.01:120, 0.02:131> random(1)) {layout = nchw, stride = [2,1], "
           "same_padding = true}",
           "transposed_conv(%x, bf16[6,3,4,2] random(1)) {groups = 2, stride = [2,3], dilation = [2,2], pad_before = "
           "[1,0], pad_after = [2,-2]}",
           "fully_connected(%x, i8[2,4]<axis 1, block 3, 0.01:0, 0.02:1, 0.03:-2, 0.04:0> random(1)) {activation = "
           "[0,6]}",
           "matmul(%x, i8[4,1,4,3]<0.01:2> random(1)) {transpose_a = true}",
           "matmul(%x, i8[4,2]<axis 1, 0.01:0, 0.03:0> random(1))",
       }) {
    const std::string text = "graph(%x: f32[4,4,4,4]) { return " + layer + " }";
    expect_close_forms(text, plain_float_form_of, 100);
    const Program program(*graph_from(text)->nodes().back());
    EXPECT_TRUE(std::ranges::any_of(program.calls(), [](const Call& call) {
      return call.kernel.name.ends_with("8") || call.kernel.name.ends_with("16");
    })) << layer;
  }
}

TEST(WeightedLayers, MixedIntegerTypesFollowFloats) {
  for (const char* text : {
           "graph(%x: u8[3,9]<0.01:120>) { %y = fully_connected(%x, i8[2,9]<axis 0, 0.01:3, 0.02:-5> random(1)) : "
           "u8<0.03:128>\n return %y }",
           "graph(%x: i8[3,9]<0.01:7>) { %y = fully_connected(%x, i8[5,9]<0.01:0> random(1)) : i16<0.001:0>\n return "
           "%y }",
           "graph(%x: i8[3,9]<0.01:7>, %w: u8[9,4]<0.01:99>) { %y = matmul(%x, %w) : i8<0.03:0>\n return %y }",
       }) {
    expect_close_forms(text, plain_float_form_of, 40);
  }
}

TEST(Layers, ChannelsFirstIsChannelsLastBetweenTransposes) {
  for (const std::string_view layer : {
           "conv({}, f32[4,2,3,4] random(1)) {{stride = [1,2], pad_after = [1,0]{}}}",
           "average_pool({}) {{kernel = [2,3], pad_before = [1,0], dilation = [2,1]{}}}",
           "resize_bilinear({}) {{height = 7, width = 3, grid = half_pixel{}}}",
           "depth_to_space({}) {{block = 2{}}}",
           "space_to_depth({}) {{block = 2, channel_major = true{}}}",
       }) {
    const std::string first = fmt::format(fmt::runtime(layer), "%x", ", layout = nchw");
    const std::string last = fmt::format(fmt::runtime(layer), "transpose(%x) {order = [0,2,3,1]}", "");
    expect_same_answers(*graph_from("graph(%x: f32[4,4,4,4]) { return transpose(" + last + ") {order = [0,3,1,2]} }"),
                        *graph_from("graph(%x: f32[4,4,4,4]) { return " + first + " }"));
  }
}

}  // namespace
}  // namespace sprat
