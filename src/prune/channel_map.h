#pragma once

#include <map>
#include <tuple>

#include "ir/graph.h"
#include "support/disjoint_sets.h"

namespace sprat {

// Indices, on axes all over a graph, that can only be removed together.
using Channel = int32_t;
// One for each index of an axis. Empty if the whole axis is pinned.
using Channels = std::vector<Channel>;
// Stands for all that must stay.
inline constexpr Channel kPinnedChannel = 0;
// Longer axes are pinned, which bounds the memory of the analysis.
inline constexpr int64_t kLongestPrunedAxis = 1 << 22;

// Which channel each index of each axis belongs to. An axis is pinned unless a rule says otherwise.
class ChannelMap {
 public:
  // Channels that are tied to nothing yet.
  Channels fresh(const Dim& count);
  // The channels on an axis of a node's input, which the caller must tie as the operator requires. A constant has new
  // ones for each use, since each use gets a copy of its own.
  Channels follow(const Node& node, size_t input, int64_t axis);
  // Sets the channels on an axis of a value that is not a constant.
  void give(const Value& value, int64_t axis, Channels channels);
  // Index by index. If either is empty, the other is pinned.
  void tie(const Channels& first, const Channels& second);
  void tie(Channel first, Channel second) { sets_.join(first, second); }
  void pin(const Channels& channels);
  // Pins each axis of the node's inputs that follow() was not asked about.
  void pin_the_rest(const Node& node);

  size_t channel_limit() const { return sets_.size(); }
  // The one channel that stands for all those tied to this one. The functions below give only such channels.
  Channel root_of(Channel channel) const { return sets_.root_of(channel); }
  Channels of(const Value& value, int64_t axis) const;
  Channels of(const Node& node, size_t input, int64_t axis) const;
  // Those of every axis that a node follows.
  std::vector<Channels> followed_axes() const;

 private:
  Channels roots_of(Channels channels) const;

  DisjointSets sets_{1};
  // By value id and axis.
  std::map<std::pair<size_t, int64_t>, Channels> values_;
  // By node id, input and axis.
  std::map<std::tuple<size_t, size_t, int64_t>, Channels> inputs_;
};

}  // namespace sprat
