#pragma once

#include "quantize/job.h"
#include "quantize/matrix.h"

// Fitting one group of a layer's channels, so that on quantized inputs it gives the float model's outputs.

namespace sprat {

// Each column is one output position of one sample.
struct Examples {
  // A row for each of the group's inputs, as the quantized model computes them.
  Matrix inputs;
  // A row for each output channel, before any clamp.
  Matrix targets;
  // Outputs are clamped to this, so an error beyond it is none.
  Interval limits;
  // Of the inputs' integers.
  float input_step = 0;
};

class Regression {
 public:
  // `weights` has a row for each output channel. The tuning must outlive it.
  Regression(const Examples& examples, const Matrix& weights, std::span<const float> bias, const Tuning& tuning);

  // The inputs are put in the order that suits rounding; all weights below are in that order.
  const Ints& order() const { return order_; }
  const Matrix& weights() const { return weights_; }

  // Moves the weights towards the least-squares fit, as far as examples that were held back from it bear out. Returns
  // the factors of the inputs' covariance, in blocks.
  std::vector<Cholesky> refit();
  // The bias that suits these weights.
  std::vector<float> bias_for(const Matrix& weights, bool corrects) const;

 private:
  Matrix outputs_for(const Matrix& weights, std::span<const float> bias) const;
  // What is missing from the outputs. `felt` becomes 1 where a change in them would show.
  Matrix errors_of(const Matrix& outputs, const Matrix& felt) const;
  Cholesky factor(const Matrix& covariance, int64_t examples) const;
  Cholesky refit_block(int64_t first, int64_t count, const Matrix& outputs);

  Examples examples_;
  const Tuning* tuning_;
  Ints order_;
  std::vector<float> means_;
  Matrix weights_;
  // The mean outputs of the float weights: the bias, for inputs less their means.
  std::vector<float> centres_;
};

}  // namespace sprat
