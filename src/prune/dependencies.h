#pragma once

#include "prune/channel_map.h"

namespace sprat {

// Constant weights that make channels: one slice along `axis` for each.
struct Filters {
  const Node* node = nullptr;
  size_t weights = 1;
  std::optional<size_t> bias;
  int64_t axis = 0;
  // They only change channels that another layer has made.
  bool is_depthwise = false;
};

// Where channels are summed over, and so end.
struct Reading {
  const Node* node = nullptr;
  size_t input = 0;
  int64_t axis = 0;
  // The inputs that hold constant weights, whose last axis meets the channels.
  std::vector<size_t> weights;
  int64_t groups = 1;
};

// An axis of equal runs, such as a convolution's groups, which must each lose as many indices as the others.
struct EqualRuns {
  Channels channels;
  int64_t runs = 1;
};

// What goes with each channel of a graph, if it is removed.
struct Dependencies {
  ChannelMap map;
  std::vector<Filters> filters;
  std::vector<Reading> readings;
  std::vector<EqualRuns> equal_runs;
};

// The graph must be tidy, and outlive the result. Its public inputs and outputs are pinned.
Dependencies find_dependencies(const Graph& graph);

// Returns whether the node is a layer.
bool tie_layer(const Node& node, Dependencies& found);
// For operators that move channels to other places; it does nothing for the rest.
void tie_movement(const Node& node, ChannelMap& map);

// `many` are `times` copies of `few`: of each channel side by side, or else of the whole list.
void tie_copies(const Channels& many, const Channels& few, int64_t times, bool side_by_side, ChannelMap& map);
// Ties an axis of the result to that of each input, counted from the end as in broadcasting.
void tie_broadcast_axis(const Node& node, int64_t axis, ChannelMap& map);

}  // namespace sprat
