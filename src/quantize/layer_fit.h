#pragma once

#include "quantize/converter.h"

namespace sprat {

// Takes some samples through the float graph and its quantized twin side by side, and at each layer chooses the
// integer weights and bias that bring the twin closest to the float graph, given all the errors made before it.
// It uses no more samples than fit in a fixed amount of memory.
void fit_layers(const Graph& source, Graph& twin, std::span<const FittableLayer> layers, const Samples& samples,
                const Tuning& tuning, Notes& notes);

}  // namespace sprat
