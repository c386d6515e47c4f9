#pragma once

#include "quantize/matrix.h"
#include "quantize/scheme.h"

namespace sprat {

// The grids on which some channels' weights may be stored.
struct RoundingGrids {
  // Of the stored values, less the zero point.
  IntegerRange steps;
  // The scales to try: a row for each channel.
  Matrix scales;
  // If not empty, the scales are not tried in turn: this has the column of each input's scale.
  Ints blocks;
  // If not empty, only some steps may be stored: this has the nearest of them to each step, from the lowest on.
  std::vector<float> palette;
};

struct RoundedWeights {
  // A row for each channel: stored values, less the zero point.
  Matrix steps;
  std::vector<float> scales;
};

// Rounds one input's weights at a time, and moves the error onto the inputs that are still to come, as far as they are
// correlated with it (GPTQ, which is Babai's nearest plane). `blocks` factor the covariances of consecutive inputs.
// Each channel gets the scale with the least error in its output.
RoundedWeights round_with_compensation(const Matrix& weights, std::span<const Cholesky> blocks,
                                       const RoundingGrids& grids);

}  // namespace sprat
