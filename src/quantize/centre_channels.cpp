#include <algorithm>
#include <cmath>

#include "ir/operator.h"
#include "ops/elementwise.h"
#include "ops/queries.h"
#include "quantize/equalize.h"
#include "quantize/weights.h"

namespace sprat {
namespace {

bool is_plain_add(const Node& node) {
  return node.op_name() == "add" && node.as<Binary>().activation.is_none() && is_real(node.result()) &&
         node.input(0)->shape() == node.input(1)->shape();
}

bool is_open_layer(const Node& node, const LayerPlan& layers, Layout layout) {
  const LayerChoice& choice = layers[node.id()];
  return choice.scheme->is_integer() && choice.settings.text("equalize") != "off" &&
         !choice.settings.interval("range") && has_constant_weights(node) &&
         !constant_behind(node.input(1))->type().is_quantized() &&
         statistics_axis(*node.input(0), layout) == channel_axis(node) &&
         statistics_axis(*node.result(), layout) == channel_axis(node);
}

// For each value id, whether all its readers can take an offset out again. Padding would not have the offset.
std::vector<bool> may_be_offset(const Graph& graph, const LayerPlan& layers, Layout layout) {
  std::vector<bool> may(graph.value_limit());
  const auto undoes = [&](const Use& use) {
    const Node& user = *use.user;
    if (user.is<Return>()) return false;
    if (is_plain_add(user)) return may[user.result()->id()] && !layers[user.id()].settings.interval("range");
    const bool sees_no_padding = user.is<FullyConnected>() || (user.is<Conv>() && !user.as<Conv>().window.is_padded());
    return use.index == 0 && sees_no_padding && is_open_layer(user, layers, layout);
  };
  const std::vector<Node*> nodes = graph.nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Value* result : (*node)->results()) may[result->id()] = std::ranges::all_of(result->uses(), undoes);
  }
  return may;
}

void move_bias(Node& node, const std::vector<float>& input_offsets, const std::vector<float>& own_offsets) {
  RealLayer layer = RealLayer::of(*constant_behind(node.input(1)), constant_behind(node.input(2)));
  if (!input_offsets.empty()) add_to_bias(layer, layer.weights, input_offsets, -1);
  for (size_t c = 0; c < own_offsets.size(); ++c) layer.bias[c] += own_offsets[c];
  Value* bias =
      node.graph().add_constant(Tensor::of(layer.bias), node.input(2) != nullptr ? node.input(2)->name() : "");
  node.set_inputs({node.input(0), node.input(1), bias});
}

}  // namespace

void centre_channels(Graph& graph, const LayerPlan& layers, Layout layout, Statistics& statistics) {
  const std::vector<bool> may = may_be_offset(graph, layers, layout);
  std::vector<std::vector<float>> offsets(graph.value_limit());
  for (Node* node : graph.nodes()) {
    if (!is_plain_add(*node) && !is_open_layer(*node, layers, layout)) continue;
    std::vector<float>& own = offsets[node->result()->id()];
    ValueStatistics& seen = statistics[node->result()->id()];
    if (is_plain_add(*node)) {
      for (const Value* input : node->inputs()) {
        const std::vector<float>& given = offsets[input->id()];
        own.resize(std::max(own.size(), given.size()));
        for (size_t c = 0; c < given.size(); ++c) own[c] += given[c];
      }
    } else {
      const bool is_free = may[node->result()->id()] && node->attributes().find<Activation>()->is_none() &&
                           std::isfinite(seen.extremes().width());
      for (size_t c = 0; is_free && c < seen.channels.size(); ++c) {
        // Between the extremes of all samples and those of an average one, which are steadier.
        const auto& [low, high, means] = seen.channels[c];
        own.push_back(static_cast<float>(
            -(low.extreme + high.extreme + (low.sum + high.sum) / static_cast<double>(seen.samples)) / 4));
      }
      if (!own.empty() || !offsets[node->input(0)->id()].empty()) move_bias(*node, offsets[node->input(0)->id()], own);
    }
    if (!own.empty()) seen.shift(own);
  }
}

}  // namespace sprat
