#pragma once

#include "data/samples.h"
#include "quantize/lockstep.h"
#include "quantize/rounding.h"
#include "quantize/weights.h"

namespace sprat {

// How the inputs of one group of a layer's channels vary together, which is all that GPTQ needs to know of them.
class InputMoments {
 public:
  // Of inputs that are unrelated and alike.
  explicit InputMoments(int64_t depth);
  // `inputs` has a row for each input and a column for each example. If `is_centred`, a bias takes care of the means.
  InputMoments(const Matrix& inputs, bool is_centred);

  const std::vector<float>& means() const { return means_; }
  // The mean square of each input, as a share of the largest.
  const std::vector<float>& importance() const { return importance_; }

  // Rounds the channels from `first` on, as many as the grids have, starting with the weights of the strongest inputs.
  // The columns of the grids and of the result are in the layer's own order.
  RoundedWeights round(const RealLayer& layer, int64_t first, RoundingGrids grids) const;

 private:
  // Weakest first, since rounding starts from the last.
  Ints order_;
  std::vector<float> means_;
  std::vector<float> importance_;
  std::vector<Cholesky> blocks_;
};

// A Lockstep on as many of the samples as moments need.
Lockstep lockstep_for_moments(const Graph& graph, const Samples& samples);
// Runs up to the layer, and measures each of its groups. Empty if the samples do not reach it, or overflow.
std::vector<InputMoments> measure_moments(const Node& layer, Lockstep& run, bool is_centred);

}  // namespace sprat
