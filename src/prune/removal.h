#pragma once

#include "prune/channel_map.h"

namespace sprat {

enum class Fate : uint8_t { Stays, Goes, GoesAsZero };

// Which channels go.
struct Cut {
  const ChannelMap* map = nullptr;
  // By channel.
  std::vector<Fate> fates;

  // The indices that stay.
  Ints kept(const Channels& channels) const;
  bool narrows(const Channels& channels) const { return kept(channels).size() < channels.size(); }
  // What stays of a tensor that a value, or a node's input, holds.
  Tensor narrowed(Tensor tensor, const Value& value) const;
  Tensor narrowed(Tensor tensor, const Node& node, size_t input) const;
};

struct NarrowedGraph {
  std::shared_ptr<Graph> graph;
  // By the id of the source's node.
  std::vector<Node*> twins;
};

// A copy of the graph without those channels. Stored integers and their scales stay as they are.
NarrowedGraph remove_channels(const Graph& graph, const Cut& cut);

// Gives the node another constant, behind the same conversion as the old one, if there was one.
void replace_constant(Node& node, size_t input, Tensor tensor);

}  // namespace sprat
