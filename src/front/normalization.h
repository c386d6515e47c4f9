#pragma once

#include "ir/graph.h"

namespace sprat {

// (level - mean) / deviation, with a number of each kind for each channel.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> deviation;

  // Whether a scale and a zero point say the same of a byte.
  bool fits_one_scale() const;
};

// Moves enough into the float convolutions that read the input for the rest to fit one scale. It changes nothing and
// returns false where that would not be exact.
bool fold_into_first_layers(Graph& graph, const Value& input, int64_t axis, Normalization& normalization);

}  // namespace sprat
