#pragma once

#include "quantize/layer_plan.h"
#include "quantize/statistics.h"

namespace sprat {

// Scales channels so that they use more of their tensor's range, and changes the weights around them so that the
// answers stay the same. Ids stay as they are, and the statistics follow. With none, only weight ranges are evened out.
void equalize(Graph& graph, const LayerPlan& layers, const QuantizeJob& job, Statistics& statistics);

// Its first step for activations: offsets the channels of layers without an activation so that their ranges share a
// centre, where the biases of the layers that read them can take the offsets out again.
void centre_channels(Graph& graph, const LayerPlan& layers, Layout layout, Statistics& statistics);

}  // namespace sprat
