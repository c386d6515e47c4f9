#pragma once

#include "quantize/quantize_graph.h"

// The bodies of loops and branches. Each is quantized as a graph of its own, with floats at its edges.

namespace sprat {

// Whether a body of the node, or one inside that, has a layer with float weights.
bool has_layers_in_bodies(const Node& node);

// For a graph whose other nodes are quantized. Integer schemes calibrate each body on the calls that the samples make;
// where there are none it stays in float, with a warning.
void quantize_bodies(Graph& graph, const Samples* samples, const QuantizeJob& job, Notes& notes);

}  // namespace sprat
