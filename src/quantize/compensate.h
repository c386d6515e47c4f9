#pragma once

#include "data/samples.h"
#include "quantize/converter.h"

// GPTQ for layers that have integer weights and float activations.

namespace sprat {

// Whether the graph has such layers, and the job asks for it. By default, weights below eight bits do.
bool compensates_compact_layers(const Graph& prepared, const QuantizeJob& job);

// Rounds the weights of the converter's graph again, layer after layer, on the inputs that the rounded layers before
// each give. For that, `source` is given the rounded weights too. Whatever shared the weights still does.
void compensate_compact_layers(Graph& source, const LayerPlan& layers, Converter& converter, const Samples& samples,
                               Notes& notes);

}  // namespace sprat
