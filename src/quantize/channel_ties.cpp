#include "quantize/channel_ties.h"

#include <algorithm>
#include <cmath>

#include "execute/step.h"
#include "ir/operator.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "ops/reduction.h"
#include "ops/spatial.h"

namespace sprat {
namespace {

int64_t run_length(const Value& value, int64_t axis) {
  return axis < 0 ? 1 : product(std::span(value.shape()).subspan(axis + 1)).number();
}

bool is_gate(const Value& value) {
  const Node* node = value.producer();
  return node != nullptr && (node->is<Unary>() || node->is<Clamp>() || node->is<Softmax>()) &&
         node->op_name() != "hard_swish" && node->op_name() != "leaky_relu" && node->op_name() != "silu";
}

// The inputs that must have the result's gains, for an operator that treats each channel alone and commutes with a
// positive factor. Empty for any other.
Values scaled_inputs(const Node& node, int64_t axis) {
  const std::string_view name = node.op_name();
  Value *first = node.input(0), *second = node.input(1);
  if (node.is<Clamp>() || name == "leaky_relu" || name == "neg" || name == "abs" || name == "prelu" || name == "div")
    return {first};
  if (node.is<Pool>() || node.is<Resize>()) return channel_axis(node) == axis ? Values{first} : Values{};
  if (const auto* reduce = node.get_if<Reduce>()) {
    return reduce->kind != ReduceKind::Product && std::ranges::count(reduce->axes, axis) == 0 ? Values{first}
                                                                                              : Values{};
  }
  if (name == "add" || name == "sub" || name == "maximum" || name == "minimum") return {first, second};
  if (name != "mul") return {};
  const bool first_is_factor = first->constant() != nullptr || first->shape() != node.result()->shape() ||
                               (is_gate(*first) && second->shape() == first->shape());
  return {first_is_factor ? second : first};
}

}  // namespace

ChannelTies::ChannelTies(const Graph& graph, const LayerPlan& layers, const Statistics& statistics, Layout layout,
                         float widening)
    : layout_(layout), labels_(graph.value_limit()), adapts_(graph.node_limit()) {
  for (const Value* input : graph.inputs()) pin(*input);
  for (const Node* node : graph.nodes()) {
    const LayerChoice& choice = layers[node->id()];
    if (!choice.settings.interval("range") &&
        (follow_layer(*node, choice) || follow_move(*node) || follow_channelwise(*node))) {
      continue;
    }
    for (const Values* values : {&node->inputs(), &node->results()}) {
      for (const Value* value : *values) {
        if (value != nullptr) pin(*value);
      }
    }
  }
  for (const Value* output : graph.outputs()) pin(*output);
  most_gains_.assign(sets_.size(), kInfinity);
  for (const Node* node : graph.nodes()) limit_gains(*node, statistics, widening);
  for (size_t group = 0; group < sets_.size(); ++group) {
    if (most_gains_[group] <= 1) tie(static_cast<Group>(group), kPinned);
  }
}

void ChannelTies::tie(Group first, Group second) {
  if (first != kFree && second != kFree) sets_.join(first, second);
}

void ChannelTies::label_anew(const Value& value) {
  const int64_t axis = statistics_axis(value, layout_);
  labels_[value.id()].channels.assign(axis < 0 ? 1 : value.type().size(axis), kPinned);
  if (axis < 0) return;
  for (Group& group : labels_[value.id()].channels) group = sets_.add();
}

void ChannelTies::pin(const Value& value) {
  if (!is_real(&value) || value.constant() != nullptr) return;
  for (const Group group : by_channel(value)) tie(group, kPinned);
}

// Ties together whatever shares a channel.
const std::vector<ChannelTies::Group>& ChannelTies::by_channel(const Value& value) {
  Labels& labels = labels_[value.id()];
  if (!labels.channels.empty()) return labels.channels;
  label_anew(value);
  if (!labels.elements) {
    for (const Group group : labels.channels) tie(group, kPinned);
    return labels.channels;
  }
  const int64_t run = run_length(value, statistics_axis(value, layout_));
  std::vector<float> last(labels.channels.size(), kFree);
  size_t channel = 0;
  int64_t left = run;
  for (const float label : labels.elements->values<float>()) {
    if (label != last[channel]) tie(labels.channels[channel], static_cast<Group>(last[channel] = label));
    if (--left > 0) continue;
    left = run;
    if (++channel == last.size()) channel = 0;
  }
  labels.elements.reset();
  return labels.channels;
}

Tensor ChannelTies::by_element(const Value& value) const {
  const Labels& labels = labels_[value.id()];
  if (labels.elements) return *labels.elements;
  const int64_t run = run_length(value, statistics_axis(value, layout_));
  std::vector<float> period;
  for (const Group group : labels.channels) period.insert(period.end(), run, static_cast<float>(group));
  Tensor tensor = Tensor::zeros(value.type());
  const std::span<float> all = tensor.mutable_values<float>();
  for (size_t at = 0; at < all.size(); at += period.size()) std::ranges::copy(period, &all[at]);
  return tensor;
}

bool ChannelTies::follow_layer(const Node& node, const LayerChoice& choice) {
  if (!has_constant_weights(node) || constant_behind(node.input(1))->type().is_quantized()) return false;
  const Value &input = *node.input(0), &result = *node.result();
  const int64_t axis = channel_axis(node);
  if (input.constant() || statistics_axis(input, layout_) != axis || statistics_axis(result, layout_) != axis)
    return false;
  by_channel(input);
  label_anew(result);
  if (choice.settings.text("equalize") == "off") pin(result);
  return adapts_[node.id()] = true;
}

// Runs the operator on the labels themselves, which follows shuffles and splits of any kind.
bool ChannelTies::follow_move(const Node& node) {
  constexpr int64_t kMostElements = 1 << 24;
  if (node.is<Pad>() ? node.as<Pad>().value != 0 : !node.traits().moves_data) return false;
  const auto is_small = [](const Value* value) {
    return is_real(value) && value->type().is_static() && value->type().element_count() <= kMostElements &&
           value->type().element_count() > 0;
  };
  const auto is_known = [&](const Value* input) {
    return input == nullptr || (input->constant() != nullptr ? !is_real(input) : is_small(input));
  };
  if (!std::ranges::all_of(node.inputs(), is_known) || !std::ranges::all_of(node.results(), is_small)) return false;
  std::vector<Tensor> values(labels_.size());
  for (const Value* input : node.inputs()) {
    if (is_real(input)) values[input->id()] = by_element(*input);
  }
  RunContext context;
  std::vector<Tensor> moved = Step(node).run(values, context);
  for (size_t i = 0; i < moved.size(); ++i) labels_[node.result(i)->id()].elements = std::move(moved[i]);
  return true;
}

bool ChannelTies::follow_channelwise(const Node& node) {
  if (node.results().size() != 1 || !is_real(node.result())) return false;
  const Value& result = *node.result();
  const int64_t axis = statistics_axis(result, layout_);
  const Values scaled = axis < 0 ? Values{} : scaled_inputs(node, axis);
  const auto lines_up = [&](const Value* input) {
    return input->constant() != nullptr
               ? scaled.size() == 2
               : input->rank() == result.rank() && input->shape()[axis] == result.shape()[axis];
  };
  if (scaled.empty() || !std::ranges::all_of(scaled, lines_up)) return false;
  label_anew(result);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value& input = *node.input(i);
    const bool is_scaled = scaled.size() == 2 || (&input == scaled[0] && node.input(0) != node.input(1));
    if (!is_scaled) pin(input);
    adapts_[node.id()] = adapts_[node.id()] || (is_scaled && input.constant() != nullptr);
  }
  for (const Value* input : scaled) {
    if (input->constant() != nullptr) continue;
    const std::vector<Group>& groups = by_channel(*input);
    for (size_t c = 0; c < groups.size(); ++c) tie(groups[c], labels_[result.id()].channels[c]);
  }
  return true;
}

void ChannelTies::limit_gains(const Node& node, const Statistics& statistics, float widening) {
  const auto* limits = node.attributes().find<Activation>();
  if (limits == nullptr) return;
  const std::vector<Group> groups = groups_of(*node.result());
  const ValueStatistics* seen = statistics.empty() ? nullptr : &statistics[node.result()->id()];
  for (size_t c = 0; c < groups.size(); ++c) {
    const bool is_seen = seen != nullptr && seen->channels.size() == groups.size();
    const Interval range = is_seen ? seen->widened(c, widening) : Interval{limits->low, limits->high};
    float& most = most_gains_[groups[c]];
    if (limits->low > 0 || limits->high < 0) most = 1;
    if (std::isfinite(limits->high) && limits->high > 0 && range.high > 0)
      most = std::min(most, limits->high / range.high);
    if (std::isfinite(limits->low) && limits->low < 0 && range.low < 0) most = std::min(most, limits->low / range.low);
  }
}

std::vector<ChannelTies::Group> ChannelTies::groups_of(const Value& value) const {
  std::vector<Group> groups = labels_[value.id()].channels;
  for (Group& group : groups) group = sets_.root_of(group);
  return groups;
}

}  // namespace sprat
