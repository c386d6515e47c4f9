#pragma once

#include "prune/importance.h"

namespace sprat {

// The channels that the same layers make.
struct ChannelGroup {
  // Those that may go, least important first.
  Channels ranked;
  // The layers that make them, depthwise ones included.
  std::vector<const Node*> layers;

  // Removing the first `count` of the ranked channels takes away this share of the group.
  struct Stop {
    size_t count = 0;
    double sparsity = 0;
  };
  // The counts that leave a round number of channels, ascending, without 0.
  std::vector<Stop> stops;
};

// Ties the weakest index of each equal run to the weakest of the others, and so on, so that they lose as many each.
void balance_runs(Dependencies& found, Importance& importance);

// No axis loses all its channels, whichever stops are taken.
std::vector<ChannelGroup> group_channels(const Dependencies& found, const Importance& importance, int64_t multiple);

}  // namespace sprat
