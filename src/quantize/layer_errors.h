#pragma once

#include "data/samples.h"
#include "execute/histogram.h"
#include "execute/noise.h"
#include "quantize/value_matching.h"
#include "support/notes.h"

namespace sprat {

struct LayerError {
  ValueMatch match;
  // With all the errors made before it, and when the layer is given the reference's inputs.
  Noise accumulated;
  Noise alone;
  PairedHistogram values;
  // The reference's elements that lie outside the range of the candidate's integers.
  int64_t saturated = 0;
  // Its channels are scaled and offset, as by equalization, which was undone before comparing.
  bool is_rescaled = false;
};

// In the candidate's order. `layout` is that of the candidate's images.
std::vector<LayerError> measure_layer_errors(const Graph& reference, const Graph& candidate, Layout layout,
                                             const Samples& samples, Notes& notes);

}  // namespace sprat
