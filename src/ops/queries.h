#pragma once

#include "ir/graph.h"

// Questions about nodes that their descriptors answer.

namespace sprat {

// The axis of input 0 and of the result that holds channels, for a node with weights or a Layout.
int64_t channel_axis(const Node& node);

// A Conv with as many groups as input channels, and more than one.
bool is_depthwise(const Node& node);

// Whether the node has an Activation field that may be set.
bool can_fuse_activation(const Node& node);

// Whether a graph with this node can be executed: false only for Opaque.
bool is_executable(const Node& node);

// Multiply-accumulates in one run, with open sizes counted as 1 and each body once.
int64_t count_macs(const Node& node);
int64_t count_macs(const Graph& graph);

}  // namespace sprat
