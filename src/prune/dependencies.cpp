#include "prune/dependencies.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/queries.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "quantize/layer_plan.h"

namespace sprat {
namespace {

// Channels pass through an operator on each axis that it does not act along. A norm also takes any number of them.
void tie_by_axis_rule(const Node& node, ChannelMap& map) {
  if (node.is<Pool>() || node.is<Resize>()) return tie_broadcast_axis(node, channel_axis(node), map);
  const Operator& op = node.op();
  if (!op.axes || op.data_inputs < node.inputs().size()) return;
  const Ints acted_along = node.is<Normalize>() ? Ints{} : op.axes.acts_along(node.attributes(), node);
  for (int64_t axis = 0; axis < node.result()->rank(); ++axis) {
    if (!contains(acted_along, axis)) tie_broadcast_axis(node, axis, map);
  }
}

void tie_node(const Node& node, Dependencies& found) {
  // Stored weights that are widened count as constants of the nodes that use them.
  if (node.results().empty() || constant_behind(node.result()) != nullptr) return;
  if (tie_layer(node, found)) return;
  // Movements add what happens along their own axes to what the axis rule says of the others.
  tie_by_axis_rule(node, found.map);
  tie_movement(node, found.map);
}

}  // namespace

void tie_copies(const Channels& many, const Channels& few, int64_t times, bool side_by_side, ChannelMap& map) {
  if (std::ssize(many) != std::ssize(few) * times) {
    map.pin(many);
    map.pin(few);
    return;
  }
  for (size_t i = 0; i < many.size(); ++i) map.tie(many[i], few[side_by_side ? i / times : i % few.size()]);
}

void tie_broadcast_axis(const Node& node, int64_t axis, ChannelMap& map) {
  const Value& result = *node.result();
  if (result.shape()[axis] == 1) return;
  const Channels channels = map.fresh(result.shape()[axis]);
  for (size_t input = 0; input < node.inputs().size(); ++input) {
    if (node.input(input) == nullptr) continue;
    const int64_t own_axis = axis + node.input(input)->rank() - result.rank();
    if (own_axis >= 0 && node.input(input)->shape()[own_axis] != 1)
      map.tie(channels, map.follow(node, input, own_axis));
  }
  if (std::ranges::all_of(channels, [&](Channel channel) { return map.root_of(channel) == kPinnedChannel; })) return;
  for (const Value* value : node.results()) map.give(*value, axis, channels);
}

Dependencies find_dependencies(const Graph& graph) {
  Dependencies found;
  ChannelMap& map = found.map;
  const std::span states = std::span(graph.inputs()).subspan(graph.public_inputs().size());
  for (const Value* state : states) {
    for (int64_t axis = 0; axis < state->rank(); ++axis) map.give(*state, axis, map.fresh(state->shape()[axis]));
  }
  for (const Node* node : graph.nodes()) {
    tie_node(*node, found);
    map.pin_the_rest(*node);
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Value& output = *graph.outputs()[i];
    const size_t ports = graph.public_outputs().size();
    for (int64_t axis = 0; axis < output.rank(); ++axis)
      map.tie(map.of(output, axis), i < ports ? Channels{} : map.of(*states[i - ports], axis));
  }
  return found;
}

}  // namespace sprat
