#pragma once

#include "quantize/layer_plan.h"
#include "quantize/statistics.h"
#include "support/disjoint_sets.h"

namespace sprat {

// Which channels must be scaled together if the graph's answers are to stay the same. A layer with weights can make or
// undo any positive gain; operators between such layers pass gains on, or forbid them.
class ChannelTies {
 public:
  using Group = int32_t;
  // Channels that cannot be scaled.
  static constexpr Group kPinned = 1;

  // The statistics may be empty, and then channels with an upper limit are pinned.
  ChannelTies(const Graph& graph, const LayerPlan& layers, const Statistics& statistics, Layout layout, float widening);

  size_t group_limit() const { return sets_.size(); }
  // One for each channel along statistics_axis(). Empty if the value is no real one, or mixes its channels.
  std::vector<Group> groups_of(const Value& value) const;
  // Beyond this gain a channel would reach a limit, such as ReLU6's.
  float most_gain(Group group) const { return most_gains_[group]; }
  // Whether the node's weights or constant follow the gains.
  bool adapts(const Node& node) const { return adapts_[node.id()]; }

 private:
  // Of zeros, which suit any gain.
  static constexpr Group kFree = 0;

  // Either a group for each channel, or one for each element, as floats.
  struct Labels {
    std::vector<Group> channels;
    std::optional<Tensor> elements;
  };

  void tie(Group first, Group second);
  void pin(const Value& value);
  const std::vector<Group>& by_channel(const Value& value);
  Tensor by_element(const Value& value) const;
  void label_anew(const Value& value);
  bool follow_layer(const Node& node, const LayerChoice& choice);
  bool follow_move(const Node& node);
  bool follow_channelwise(const Node& node);
  void limit_gains(const Node& node, const Statistics& statistics, float widening);

  Layout layout_;
  std::vector<Labels> labels_;
  DisjointSets sets_{kPinned + 1};
  std::vector<float> most_gains_;
  std::vector<bool> adapts_;
};

}  // namespace sprat
