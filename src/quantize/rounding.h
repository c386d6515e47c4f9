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
