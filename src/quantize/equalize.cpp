#include "quantize/equalize.h"

#include <algorithm>
#include <cmath>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/elementwise.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "quantize/channel_ties.h"
#include "quantize/observers.h"
#include "quantize/weights.h"

namespace sprat {
namespace {

using Gains = std::vector<float>;

Gains gains_of(const Value& value, const ChannelTies& ties, const Gains& by_group) {
  Gains gains;
  for (const ChannelTies::Group group : ties.groups_of(value)) gains.push_back(by_group[group]);
  return gains;
}

bool changes_nothing(const Gains& gains) { return std::ranges::count(gains, 1.0F) == std::ssize(gains); }

RealLayer real_layer_of(const Node& node) {
  return RealLayer::of(*constant_behind(node.input(1)), constant_behind(node.input(2)));
}

// Calls visit(weight, input channel, output channel).
template <class Visit>
void for_each_weight(RealLayer& layer, int64_t input_channels, Visit visit) {
  const int64_t width = layer.shape.back().number(), per_group = layer.channels() / (input_channels / width);
  const int64_t taps = layer.depth() / width;
  float* weight = layer.weights.data();
  for (int64_t output = 0; output < layer.channels(); ++output) {
    const int64_t first = output / per_group * width;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t i = 0; i < width; ++i) visit(*weight++, first + i, output);
    }
  }
}

// How far the channel could grow before it widened the tensor's range. A channel that was never active has no say.
float headroom(const Interval& channel, const Interval& all) {
  return std::min(channel.high > 0 ? all.high / channel.high : kInfinity,
                  channel.low < 0 ? all.low / channel.low : kInfinity);
}

// For each value id, the range of all the values that must share its scale.
std::vector<Interval> shared_ranges(const Graph& graph, const Statistics& statistics, const Tuning& tuning) {
  std::vector<Interval> ranges(graph.value_limit());
  const std::vector<Node*> nodes = graph.nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const bool shares = (*node)->op().scales((*node)->attributes()).kind == ScaleRule::Kind::Same;
    for (const Value* result : (*node)->results()) {
      if (!is_real(result)) continue;
      Interval& all = ranges[result->id()];
      for (const Interval& range : channel_ranges(*result, statistics[result->id()], tuning.widening))
        all = all.joined(range);
      for (const Value* input : (*node)->inputs()) {
        if (shares && is_real(input)) ranges[input->id()] = ranges[input->id()].joined(all);
      }
    }
  }
  return ranges;
}

// Gains make a dense layer's inputs finer and its weights coarser. This is the power of the channels' headroom at which
// the two rounding errors together are least.
float best_gain_power(const Node& layer, const Gains& room, const std::vector<Interval>& ranges, float shared_width,
                      const Tuning& tuning) {
  constexpr float kInputSteps = 255, kWeightSteps = 127;
  RealLayer real = real_layer_of(layer);
  const int64_t inputs = std::ssize(room);
  std::pair<double, float> best = {HUGE_VAL, 0};
  for (const float power : {0.25F, 0.5F, 0.75F, 1.0F}) {
    Gains shrink(inputs), largest(real.channels()), squares(real.channels());
    double spread = 0;
    for (int64_t c = 0; c < inputs; ++c) {
      shrink[c] = 1 / std::min(std::pow(room[c], power), tuning.most_gain);
      spread += std::pow(tuning.input_spread * ranges[c].width() / shrink[c], 2) * static_cast<double>(real.depth()) /
                static_cast<double>(inputs);
    }
    for_each_weight(real, inputs, [&](float weight, int64_t input, int64_t output) {
      const float size = std::abs(weight) * shrink[input];
      largest[output] = std::max(largest[output], size);
      squares[output] += size * size;
    });
    double noise = 0;
    for (int64_t c = 0; c < real.channels(); ++c) {
      noise += std::log(1e-30 + squares[c] * std::pow(shared_width / kInputSteps, 2) +
                        spread * std::pow(largest[c] / kWeightSteps, 2));
    }
    best = std::min(best, {noise, power});
  }
  return best.second;
}

Gains activation_gains(const Graph& graph, const LayerPlan& layers, const ChannelTies& ties,
                       const Statistics& statistics, const Tuning& tuning) {
  const std::vector<Interval> shared = shared_ranges(graph, statistics, tuning);
  Gains room(ties.group_limit(), kInfinity), powers(room.size(), 1);
  for (const Node* node : graph.nodes()) {
    // Values that are only moved share the range of where they end up.
    if (node->traits().moves_data || node->is<Pad>() || !layers[node->id()].scheme->is_integer()) continue;
    for (const Value* input : node->inputs()) {
      if (!is_real(input) || input->constant() != nullptr) continue;
      const std::vector<ChannelTies::Group> groups = ties.groups_of(*input);
      const std::vector<Interval> ranges = channel_ranges(*input, statistics[input->id()], tuning.widening);
      const bool is_known = ranges.size() == groups.size() && std::isfinite(shared[input->id()].width());
      for (size_t c = 0; c < groups.size(); ++c) {
        const float own = is_known ? headroom(ranges[c], shared[input->id()]) : 1;
        if (std::isfinite(own))
          room[groups[c]] = std::min({room[groups[c]], std::max(own, 1.0F), ties.most_gain(groups[c])});
      }
    }
  }
  std::ranges::replace(room, kInfinity, 1.0F);
  room[ChannelTies::kPinned] = 1;
  for (const Node* node : graph.nodes()) {
    if (!ties.adapts(*node) || !node->traits().has_weights || node->input(1)->shape().back() == Dim(1)) continue;
    const Value& input = *node->input(0);
    const Gains own = gains_of(input, ties, room);
    const std::vector<Interval> ranges = channel_ranges(input, statistics[input.id()], tuning.widening);
    if (ranges.size() != own.size() || changes_nothing(own)) continue;
    const float power = best_gain_power(*node, own, ranges, shared[input.id()].width(), tuning);
    for (const ChannelTies::Group group : ties.groups_of(input)) powers[group] = std::min(powers[group], power);
  }
  for (size_t group = 0; group < room.size(); ++group)
    room[group] = std::min(std::pow(room[group], powers[group]), tuning.most_gain);
  return room;
}

// Each channel's largest weight, as a share of its tensor's, becomes equal in the layers that make and read it.
Gains weight_gains(const Graph& graph, const ChannelTies& ties, const Tuning& tuning) {
  constexpr int kRounds = 12;
  Gains gains(ties.group_limit(), 1);
  for (int round = 0; round < kRounds; ++round) {
    Gains made(gains.size()), read(gains.size());
    for (const Node* node : graph.nodes()) {
      if (!ties.adapts(*node) || !node->traits().has_weights) continue;
      const std::vector<ChannelTies::Group> from = ties.groups_of(*node->input(0)),
                                            to = ties.groups_of(*node->result());
      Gains rows(to.size()), columns(from.size());
      RealLayer layer = real_layer_of(*node);
      for_each_weight(layer, std::ssize(from), [&](float weight, int64_t input, int64_t output) {
        const float size = std::abs(weight) * gains[to[output]] / gains[from[input]];
        rows[output] = std::max(rows[output], size);
        columns[input] = std::max(columns[input], size);
      });
      const float largest = *std::ranges::max_element(rows);
      for (size_t c = 0; largest > 0 && c < to.size(); ++c) made[to[c]] = std::max(made[to[c]], rows[c] / largest);
      for (size_t c = 0; largest > 0 && c < from.size(); ++c)
        read[from[c]] = std::max(read[from[c]], columns[c] / largest);
    }
    for (size_t group = ChannelTies::kPinned + 1; group < gains.size(); ++group) {
      if (made[group] == 0 || read[group] == 0) continue;
      // Half steps, since the neighbouring layers move at the same time.
      const float wanted = gains[group] * std::sqrt(std::sqrt(read[group] / made[group]));
      const float most = std::min(tuning.most_gain, ties.most_gain(static_cast<ChannelTies::Group>(group)));
      gains[group] = std::clamp(wanted, 1 / tuning.most_gain, most);
    }
  }
  return gains;
}

void replace_constant(Node& node, size_t index, Tensor tensor) {
  node.set_input(index, node.graph().add_constant(std::move(tensor), node.input(index)->name()));
}

void adapt_node(Node& node, const ChannelTies& ties, const Gains& by_group, Layout layout) {
  const Gains after = gains_of(*node.result(), ties, by_group);
  if (!node.traits().has_weights) {
    const size_t index = node.input(0)->constant() != nullptr ? 0 : 1;
    Shape shape(node.result()->rank() - statistics_axis(*node.result(), layout), 1);
    shape[0] = std::ssize(after);
    if (changes_nothing(after)) return;
    return replace_constant(
        node, index, compute(Binary{BinaryKind::Mul}, {*node.input(index)->constant(), Tensor::of(shape, after)}));
  }
  const Gains before = gains_of(*node.input(0), ties, by_group);
  if (changes_nothing(before) && changes_nothing(after)) return;
  RealLayer layer = real_layer_of(node);
  for_each_weight(layer, std::ssize(before),
                  [&](float& weight, int64_t input, int64_t output) { weight *= after[output] / before[input]; });
  for (size_t c = 0; c < after.size(); ++c) layer.bias[c] *= after[c];
  replace_constant(node, 1, Tensor::of(layer.shape, layer.weights));
  if (node.input(2) != nullptr) replace_constant(node, 2, Tensor::of(layer.bias));
}

std::string_view equalization_of(const QuantizeJob& job) {
  const bool has_one_scale = job.scheme->weights == ElementType::U8 || !job.settings.is_on("per-channel", true);
  const bool is_integer = job.scheme->is_integer();
  // Evening out the activations makes the next layer's weights uneven, which coarse weights cannot afford.
  const bool is_coarse =
      job.settings.number("weight-bits").value_or(8) < 6 || job.settings.choice("palette", "off") != "off";
  const std::string_view suited = has_one_scale ? "weights" : is_integer && !is_coarse ? "activations" : "off";
  const std::string_view asked = job.settings.choice("equalize", job.effort == Effort::Fast ? "off" : suited);
  return asked == "activations" && !is_integer ? "off" : asked;
}

}  // namespace

void equalize(Graph& graph, const LayerPlan& layers, const QuantizeJob& job, Statistics& statistics) {
  const std::string_view method = equalization_of(job);
  if (method == "off" || (method == "activations" && statistics.empty())) return;
  if (method == "activations") centre_channels(graph, layers, job.target->layout, statistics);
  const ChannelTies ties(graph, layers, statistics, job.target->layout, job.tuning.widening);
  const Gains gains = method == "weights" ? weight_gains(graph, ties, job.tuning)
                                          : activation_gains(graph, layers, ties, statistics, job.tuning);
  for (Node* node : graph.nodes()) {
    if (ties.adapts(*node)) adapt_node(*node, ties, gains, job.target->layout);
    for (const Value* result : node->results()) {
      const Gains own = gains_of(*result, ties, gains);
      const bool is_changed = !changes_nothing(own);
      if (is_changed && !statistics.empty()) statistics[result->id()].scale(own);
    }
  }
  if (!statistics.empty()) statistics.resize(graph.value_limit());
}

}  // namespace sprat
