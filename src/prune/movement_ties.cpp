// Ties through the operators that move channels to other places.

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/axes.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "ops/spatial.h"
#include "prune/dependencies.h"

namespace sprat {
namespace {

// Element i of a tensor, counted in units of `open`, is at index i / stride % size of this axis.
struct FlatAxis {
  int64_t size = 1;
  int64_t stride = 1;
  Dim open = 1;

  static FlatAxis of(const Shape& shape, int64_t axis) {
    FlatAxis flat = {shape[axis].number()};
    for (const Dim& later : std::span(shape).subspan(axis + 1)) {
      flat.stride *= later.is_number() ? later.number() : 1;
      if (!later.is_number()) flat.open = flat.open * later;
    }
    return flat;
  }
  int64_t period() const { return size * stride; }
  int64_t index_at(int64_t element) const { return element / stride % size; }
};

// Each pair of indices at which two views of the same elements meet. Empty if they have nothing to do with each other.
std::vector<std::pair<int32_t, int32_t>> meetings_of(const FlatAxis& from, const FlatAxis& to) {
  std::vector<std::pair<int32_t, int32_t>> meetings;
  if (from.open != to.open || from.open.is_unknown()) return meetings;
  if (to.stride >= from.period() || from.stride >= to.period() || to.size > kLongestPrunedAxis) return meetings;
  const int64_t step = std::gcd(from.stride, to.stride), end = std::lcm(from.period(), to.period());
  if (end / step > kLongestPrunedAxis) return meetings;
  for (int64_t element = 0; element < end; element += step)
    meetings.emplace_back(from.index_at(element), to.index_at(element));
  return meetings;
}

// How many channels could still be removed one by one, if those that meet the same index were tied.
int64_t channels_left_by(const std::vector<std::pair<int32_t, int32_t>>& meetings, const Channels& channels,
                         int64_t size) {
  DisjointSets indices(size);
  std::map<Channel, int32_t> first_met;
  for (const auto& [from, to] : meetings) indices.join(to, first_met.try_emplace(channels[from], to).first->second);
  std::set<int32_t> left;
  for (const auto& [channel, index] : first_met) left.insert(indices.root_of(index));
  return std::ssize(left);
}

// One axis of the result takes over the channels of an axis of the input: the one that ties the fewest together. So a
// flattened image loses each channel at every pixel, and attention heads all lose the same places.
void tie_reshape(const Node& node, ChannelMap& map) {
  const Shape &from = node.input(0)->shape(), &to = node.result()->shape();
  std::vector<bool> is_taken(to.size());
  for (int64_t axis = std::ssize(from) - 1; axis >= 0; --axis) {
    const Channels channels = map.follow(node, 0, axis);
    if (std::ranges::count(channels, kPinnedChannel) == std::ssize(channels)) continue;
    std::vector<std::pair<int32_t, int32_t>> best;
    int64_t best_axis = -1, most_left = 1;
    for (int64_t other = std::ssize(to) - 1; other >= 0; --other) {
      if (is_taken[other] || !to[other].is_number() || to[other].number() < 2) continue;
      auto meetings = meetings_of(FlatAxis::of(from, axis), FlatAxis::of(to, other));
      const int64_t left = meetings.empty() ? 0 : channels_left_by(meetings, channels, to[other].number());
      if (left > most_left) std::tie(best, best_axis, most_left) = std::tuple(std::move(meetings), other, left);
    }
    if (best_axis < 0) {
      map.pin(channels);
      continue;
    }
    const Channels taken = map.fresh(to[best_axis]);
    for (const auto& [index, other] : best) map.tie(channels[index], taken[other]);
    map.give(*node.result(), best_axis, taken);
    is_taken[best_axis] = true;
  }
}

Channels give_fresh(const Node& node, int64_t axis, ChannelMap& map) {
  const Channels channels = map.fresh(node.result()->shape()[axis]);
  map.give(*node.result(), axis, channels);
  return channels;
}

Channels run_of(const Channels& channels, int64_t first, int64_t count) {
  return channels.empty() ? channels : Channels(channels.begin() + first, channels.begin() + first + count);
}

void tie_concat(const Node& node, int64_t axis, ChannelMap& map) {
  const Channels whole = give_fresh(node, axis, map);
  int64_t first = 0;
  for (size_t input = 0; !whole.empty() && input < node.inputs().size(); ++input) {
    const int64_t size = node.input(input)->type().size(axis);
    map.tie(run_of(whole, first, size), map.follow(node, input, axis));
    first += size;
  }
}

void tie_split(const Node& node, const Split& split, ChannelMap& map) {
  if (!all_numbers(split.sizes)) return;
  const Channels whole = map.follow(node, 0, split.axis);
  int64_t first = 0;
  for (size_t i = 0; i < split.sizes.size(); first += split.sizes[i++].number())
    map.give(*node.result(i), split.axis, run_of(whole, first, split.sizes[i].number()));
}

// With gaps between them, the indices that stay would not be evenly spaced.
void tie_slice(const Node& node, const Slice& slice, int64_t axis, ChannelMap& map) {
  const Dim &start = slice.starts[axis], &size = node.result()->shape()[axis];
  if (slice.steps[axis] != 1 || !start.is_number() || !size.is_number()) return;
  map.give(*node.result(), axis, run_of(map.follow(node, 0, axis), start.number(), size.number()));
}

void tie_pad(const Node& node, const Pad& pad, int64_t axis, ChannelMap& map) {
  if (pad.mode != PadMode::Constant || !node.input(0)->shape()[axis].is_number()) return;
  const Channels whole = give_fresh(node, axis, map);
  map.tie(run_of(whole, pad.before[axis], node.input(0)->type().size(axis)), map.follow(node, 0, axis));
}

void tie_gather(const Node& node, const Gather& gather, ChannelMap& map) {
  if (gather.batch_axes != 0) return;
  const Value& indices = *node.input(1);
  for (int64_t axis = 0; axis < node.input(0)->rank(); ++axis) {
    if (axis != gather.axis)
      map.give(*node.result(), axis < gather.axis ? axis : axis + indices.rank() - 1, map.follow(node, 0, axis));
  }
  if (indices.constant() == nullptr || indices.rank() != 1) return;
  const Ints picks = indices.constant()->to_ints();
  const int64_t size = std::ssize(map.of(*node.input(0), gather.axis));
  if (std::ranges::any_of(picks, [&](int64_t pick) { return pick < 0 || pick >= size; })) return;
  const Channels picked = permuted(map.follow(node, 0, gather.axis), picks);
  map.tie(picked, map.follow(node, 1, 0));
  map.give(*node.result(), gather.axis, picked);
}

void tie_along(const Node& node, int64_t axis, ChannelMap& map) {
  if (const auto* transpose = node.get_if<Transpose>()) {
    map.give(*node.result(), axis, map.follow(node, 0, transpose->order[axis]));
  } else if (node.is<Broadcast>()) {
    tie_broadcast_axis(node, axis, map);
  } else if (const auto* slice = node.get_if<Slice>()) {
    tie_slice(node, *slice, axis, map);
  } else if (const auto* pad = node.get_if<Pad>(); pad != nullptr && pad->before[axis] + pad->after[axis] > 0) {
    tie_pad(node, *pad, axis, map);
  } else if (const auto* tile = node.get_if<Tile>(); tile != nullptr && tile->repeats[axis] > 1) {
    tie_copies(give_fresh(node, axis, map), map.follow(node, 0, axis), tile->repeats[axis], false, map);
  }
}

}  // namespace

void tie_movement(const Node& node, ChannelMap& map) {
  if (node.is<Reshape>()) return tie_reshape(node, map);
  if (const auto* concat = node.get_if<Concat>()) return tie_concat(node, concat->axis, map);
  if (const auto* split = node.get_if<Split>()) return tie_split(node, *split, map);
  if (const auto* gather = node.get_if<Gather>()) return tie_gather(node, *gather, map);
  if (const auto* spread = node.get_if<DepthToSpace>()) {
    const int64_t axis = channel_axis(node), places = spread->block * spread->block;
    return tie_copies(map.follow(node, 0, axis), give_fresh(node, axis, map), places, spread->channel_major, map);
  }
  if (const auto* fold = node.get_if<SpaceToDepth>()) {
    const int64_t axis = channel_axis(node), places = fold->block * fold->block;
    return tie_copies(give_fresh(node, axis, map), map.follow(node, 0, axis), places, fold->channel_major, map);
  }
  for (int64_t axis = 0; axis < node.result()->rank(); ++axis) tie_along(node, axis, map);
}

}  // namespace sprat
