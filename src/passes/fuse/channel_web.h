#pragma once

#include <optional>

#include "ir/graph.h"

namespace sprat {

// Values that must all have the same channels: what some layers make, what channelwise operators turn that into, and
// nothing but layers reading the outcome.
struct ChannelWeb {
  struct Member {
    Value* value;
    int64_t axis;
  };

  int64_t channels = 0;
  // Results of layers that mix channels come first, and then the others in the graph's order.
  std::vector<Member> members;
  // The layers that mix the channels again.
  std::vector<Node*> readers;
};

// A layer of one group with constant weights, whose rows and columns can be cut freely.
bool mixes_channels(const Node* node);

// The web around such a layer's result. There is none if it reaches an output, or anything else that needs every
// channel, or if one layer both reads and feeds it. `seen` goes by value id, and gets each value that was reached.
std::optional<ChannelWeb> channel_web_of(Node& layer, std::vector<bool>& seen);

// The attributes of a node inside a web, when that has so many channels on `axis` of the result.
Attributes with_channel_count(const Node& node, int64_t axis, int64_t channels);

}  // namespace sprat
