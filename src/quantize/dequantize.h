#pragma once

#include "ir/graph.h"

namespace sprat {

// The graph in plain f32: weights, inputs, outputs and state, with no conversions. A ReLU or ReLU6 that the source
// expressed only by the range of its integers becomes an activation again.
std::shared_ptr<Graph> dequantized(const Graph& graph);

}  // namespace sprat
