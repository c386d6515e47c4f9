#include "quantize/smooth.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ops/elementwise.h"
#include "quantize/input_moments.h"
#include "quantize/layer_plan.h"

namespace sprat {
namespace {

using Factors = std::vector<float>;

// Fully connected layers that read one value, and so share its factors.
struct SmoothedInput {
  Value* value;
  std::vector<Node*> layers;
  // The share of the difficulty that moves to the weights.
  float strength;
  Factors factors;
};

std::vector<SmoothedInput> inputs_to_smooth(const Graph& graph, const LayerPlan& plan) {
  std::vector<SmoothedInput> inputs;
  for (Node* node : graph.nodes()) {
    const std::optional<double> strength = plan[node->id()].settings.number("smooth");
    if (!strength || plan[node->id()].build == nullptr || !node->is<FullyConnected>()) continue;
    if (!has_constant_weights(*node) || !is_real(node->input(1)) || node->input(1)->constant() == nullptr) continue;
    auto known = std::ranges::find(inputs, node->input(0), &SmoothedInput::value);
    if (known == inputs.end()) known = inputs.insert(known, {node->input(0), {}, static_cast<float>(*strength)});
    known->layers.push_back(node);
  }
  return inputs;
}

void widen_to_columns(Factors& peaks, const Tensor& tensor) {
  const std::span<const float> values = tensor.values<float>();
  for (size_t row = 0; row < values.size(); row += peaks.size()) {
    for (size_t k = 0; k < peaks.size(); ++k) peaks[k] = std::max(peaks[k], std::abs(values[row + k]));
  }
}

Factors smoothing_factors(const SmoothedInput& input, std::span<const Tensor> seen) {
  // A channel that was all but silent in the samples may not always be.
  constexpr float kLeastShare = 1e-3F;
  const int64_t depth = input.layers[0]->input(1)->type().size(1);
  Factors inputs(depth), weights(depth), factors;
  for (const Tensor& tensor : seen) widen_to_columns(inputs, tensor);
  for (const Node* layer : input.layers) widen_to_columns(weights, *layer->input(1)->constant());
  const float top_input = std::ranges::max(inputs), top_weight = std::ranges::max(weights);
  if (!std::isnormal(top_input) || !std::isnormal(top_weight)) return {};
  for (int64_t k = 0; k < depth; ++k) {
    factors.push_back(std::pow(std::max(inputs[k] / top_input, kLeastShare), input.strength) /
                      std::pow(std::max(weights[k] / top_weight, kLeastShare), 1 - input.strength));
  }
  return factors;
}

// Multiplies a constant operand along its first or last axis. One number is spread over the channels.
void scale_operand(Node& node, size_t index, const Factors& factors, bool along_rows) {
  const Value& operand = *node.input(index);
  std::vector<float> values = operand.constant()->to_reals();
  const Shape shape = values.size() == 1 && node.is<Binary>() ? Shape{std::ssize(factors)} : operand.shape();
  if (values.size() == 1) values.resize(factors.size(), values[0]);
  const size_t run = along_rows ? values.size() / factors.size() : 1;
  for (size_t i = 0; i < values.size(); ++i) values[i] *= factors[i / run % factors.size()];
  node.set_input(index, node.graph().add_constant(Tensor::of(shape, values), operand.name()));
}

bool is_real_constant(const Value* value) { return is_real(value) && value->constant() != nullptr; }

// Makes the value `gains` times as large by changing constants, as those of a norm's scale and shift. False, with
// nothing changed, if that cannot be done.
bool absorb_gains(const Value& value, const Factors& gains) {
  Node* node = value.producer();
  const Activation* clamp = node != nullptr ? node->attributes().find<Activation>() : nullptr;
  if (clamp == nullptr || !(clamp->is_none() || *clamp == Activation{0, kInfinity})) return false;
  if (node->is<FullyConnected>()) {
    if (!is_real_constant(node->input(1)) || (node->input(2) && !is_real_constant(node->input(2)))) return false;
    for (const size_t index : {1, 2}) {
      if (node->input(index) != nullptr) scale_operand(*node, index, gains, true);
    }
    return true;
  }
  if (node->op_name() != "mul" && node->op_name() != "add") return false;
  const size_t index = is_real_constant(node->input(1)) ? 1 : 0;
  const Value &constant = *node->input(index), &other = *node->input(1 - index);
  if (!is_real_constant(&constant) || other.shape() != value.shape()) return false;
  const bool has_channels = constant.rank() > 0 && constant.shape().back() == Dim(std::ssize(gains));
  if (!has_channels && constant.type().element_count() != 1) return false;
  if (node->op_name() == "add" && (other.only_user() != node || !absorb_gains(other, gains))) return false;
  scale_operand(*node, index, gains, false);
  return true;
}

// False if it would not help: a product of its own, in integers, would round the value before it evens it out.
bool divide_input(const SmoothedInput& input, const LayerPlan& plan) {
  Factors gains;
  for (const float factor : input.factors) gains.push_back(1 / factor);
  if (input.value->uses().size() == input.layers.size() && absorb_gains(*input.value, gains)) return true;
  Node& first = *input.layers[0];
  const Node* producer = input.value->producer();
  if (plan[first.id()].scheme->is_integer() && (producer == nullptr || plan[producer->id()].scheme->is_integer()))
    return false;
  Graph& graph = first.graph();
  Node* product = graph.add_node(Binary{BinaryKind::Mul}, {input.value, graph.add_constant(Tensor::of(gains))},
                                 {input.value->type()}, {}, &first);
  // What a recipe says of the producer then holds for the product too.
  product->set_origin((producer != nullptr ? *producer : first).shared_origin());
  for (Node* layer : input.layers) layer->set_input(0, product->result());
  return true;
}

}  // namespace

bool asks_for_smoothing(const QuantizeJob& job) {
  const auto asks = [](const LayerOverride& layers) { return layers.settings.number("smooth").has_value(); };
  return job.settings.number("smooth") || std::ranges::any_of(job.overrides, asks);
}

std::shared_ptr<Graph> smoothed(const Graph& prepared, const Samples& samples, const QuantizeJob& job, Notes& notes) {
  const std::shared_ptr<Graph> graph = prepared.clone();
  const LayerPlan plan = plan_layers(*graph, job);
  std::vector<SmoothedInput> inputs = inputs_to_smooth(*graph, plan);
  Lockstep run = lockstep_for_moments(*graph, samples);
  for (SmoothedInput& input : inputs) {
    run.advance_to(*input.layers[0]);
    input.factors = smoothing_factors(input, run.tensors_of(*input.value));
  }
  bool has_changed = false;
  for (const SmoothedInput& input : inputs) {
    if (input.factors.empty() || !divide_input(input, plan)) continue;
    for (Node* layer : input.layers) scale_operand(*layer, 1, input.factors, false);
    has_changed = true;
  }
  if (!has_changed) notes.warn("--smooth found no fully connected layer whose input it could even out");
  return graph->clone();
}

}  // namespace sprat
