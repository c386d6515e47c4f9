#include "quantize/regression.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "execute/fast/loops.h"
#include "execute/fast/tiles.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

// The work grows with the square of this. Inputs in different blocks are taken to be uncorrelated.
constexpr int64_t kMostBlockInputs = 1152;

int64_t block_inputs(int64_t inputs) {
  return round_up(ceil_divide(inputs, ceil_divide(inputs, kMostBlockInputs)), kColumnPadding);
}

void add_number(float* row, int64_t count, float number) {
  loops().binary({{BinaryKind::Add}, row, 1, &number, 0}, row, count);
}

void find_errors(const float* __restrict targets, const float* __restrict outputs, Interval limits, int64_t count,
                 float* __restrict errors, float* __restrict felt) {
  for (int64_t i = 0; i < count; ++i) {
    const float target = targets[i], output = outputs[i];
    const float above_low = target > limits.low ? target : limits.low;
    const float wanted = above_low < limits.high ? above_low : limits.high;
    const bool is_hidden =
        ((target <= limits.low) & (output <= limits.low)) | ((target >= limits.high) & (output >= limits.high));
    felt[i] = is_hidden ? 0.0F : 1.0F;
    errors[i] = felt[i] * (wanted - output);
  }
}

}  // namespace

Regression::Regression(const Examples& examples, const Matrix& weights, std::span<const float> bias,
                       const Tuning& tuning)
    : examples_(examples), tuning_(&tuning), order_(weights.columns()), weights_(weights.rows(), weights.columns()) {
  const Matrix& given = examples.inputs;
  const int64_t depth = given.rows(), count = given.columns();
  const std::vector<float> ones(count, 1);
  std::vector<float> means(depth), spreads(depth);
  for (int64_t k = 0; k < depth; ++k) {
    means[k] = loops().dot(given[k], ones.data(), count) / static_cast<float>(count);
    spreads[k] = loops().dot(given[k], given[k], count) / static_cast<float>(count) - means[k] * means[k];
  }
  // Rounding starts from the last, and the inputs that vary most need most others to make up for them.
  std::iota(order_.begin(), order_.end(), 0);
  for (int64_t first = 0; first < depth; first += block_inputs(depth)) {
    std::stable_sort(order_.begin() + first, order_.begin() + std::min(depth, first + block_inputs(depth)),
                     [&](int64_t a, int64_t b) { return spreads[a] < spreads[b]; });
  }
  examples_.inputs = Matrix(depth, count);
  for (int64_t k = 0; k < depth; ++k) {
    const float* mean = &means_.emplace_back(means[order_[k]]);
    loops().binary({{BinaryKind::Sub}, given[order_[k]], 1, mean, 0}, examples_.inputs[k], count);
  }
  for (int64_t c = 0; c < weights.rows(); ++c) {
    for (int64_t k = 0; k < depth; ++k) weights_[c][k] = weights[c][order_[k]];
    centres_.push_back(bias[c] + loops().dot(weights_[c], means_.data(), depth));
  }
}

Matrix Regression::outputs_for(const Matrix& weights, std::span<const float> bias) const {
  Matrix outputs(weights.rows(), examples_.inputs.columns());
  for (int64_t c = 0; c < outputs.rows(); ++c) std::fill_n(outputs[c], outputs.columns(), bias[c]);
  add_product(outputs, weights, examples_.inputs);
  return outputs;
}

Matrix Regression::errors_of(const Matrix& outputs, const Matrix& felt) const {
  Matrix errors(outputs.rows(), outputs.columns());
  for (int64_t c = 0; c < outputs.rows(); ++c) {
    find_errors(examples_.targets[c], outputs[c], examples_.limits, outputs.columns(), errors[c], felt[c]);
  }
  return errors;
}

// Few examples make inputs look more correlated than they are, so the diagonal is raised the more, the fewer there are.
Cholesky Regression::factor(const Matrix& covariance, int64_t examples) const {
  const int64_t size = covariance.rows();
  float mean = 0;
  for (int64_t k = 0; k < size; ++k) mean += covariance[k][k] / static_cast<float>(size);
  const float doubt = tuning_->shrinkage * static_cast<float>(size) / static_cast<float>(examples);
  const float rounding = static_cast<float>(examples) * examples_.input_step * examples_.input_step / 120;
  const Matrix damped = covariance.copy();
  for (int64_t k = 0; k < size; ++k)
    damped[k][k] += doubt * (damped[k][k] + mean) / 2 + tuning_->damping * mean + rounding;
  return Cholesky(damped);
}

Cholesky Regression::refit_block(int64_t first, int64_t count, const Matrix& outputs) {
  // Where a clamp hides half of the errors, the fit sees half of what is needed.
  constexpr double kLongestStep = 2;
  const Matrix inputs = examples_.inputs.row_range(first, count), felt(outputs.rows(), outputs.columns());
  const int64_t all = inputs.columns(), taught = all * 3 / 4 / kColumnPadding * kColumnPadding, held = all - taught;
  const Matrix errors = errors_of(outputs, felt);
  const std::vector<float> ones(all, 1);
  for (int64_t c = 0; c < errors.rows(); ++c) {
    const float mean =
        loops().dot(errors[c], ones.data(), all) / std::max(1.0F, loops().dot(felt[c], ones.data(), all));
    loops().add_scaled(-mean, felt[c], errors[c], all);
  }
  const Matrix seen = inputs.column_range(0, taught), unseen = inputs.column_range(taught, held);
  const Matrix covariance = times_transposed(unseen, unseen);
  if (taught == 0) return factor(covariance, all);

  const Matrix seen_covariance = times_transposed(seen, seen),
               pull = times_transposed(seen, errors.column_range(0, taught));
  const Matrix trial = pull.copy(), effect(errors.rows(), held);
  factor(seen_covariance, taught).solve(trial);
  add_product(effect, trial.transposed(), unseen);
  for (int64_t c = 0; c < effect.rows(); ++c)
    loops().binary({{BinaryKind::Mul}, effect[c], 1, felt[c] + taught, 1}, effect[c], held);
  const double step = inner_product(effect, errors.column_range(taught, held)) / inner_product(effect, effect);

  add_scaled(covariance, 1, seen_covariance);
  Cholesky factors = factor(covariance, all);
  if (!(step > 0)) return factors;
  add_scaled(pull, 1, times_transposed(unseen, errors.column_range(taught, held)));
  factors.solve(pull);
  const Matrix change(weights_.rows(), count);
  add_scaled(change, tuning_->fit_share * static_cast<float>(std::min(step, kLongestStep)), pull.transposed());
  add_scaled(weights_.column_range(first, count), 1, change);
  if (first + count < weights_.columns()) add_product(outputs, change, inputs);
  return factors;
}

std::vector<Cholesky> Regression::refit() {
  const int64_t depth = weights_.columns(), size = block_inputs(depth);
  const Matrix outputs = outputs_for(weights_, centres_);
  std::vector<Cholesky> blocks;
  for (int64_t first = 0; first < depth; first += size)
    blocks.push_back(refit_block(first, std::min(size, depth - first), outputs));
  return blocks;
}

std::vector<float> Regression::bias_for(const Matrix& weights, bool corrects) const {
  // This many further examples are taken to have no error, so that a channel that was hardly active moves little.
  constexpr float kDoubt = 4;
  std::vector<float> bias = centres_;
  const Matrix outputs = corrects ? outputs_for(weights, bias) : Matrix();
  const std::vector<float> ones(outputs.columns(), 1);
  const Matrix felt(outputs.rows(), outputs.columns());
  for (int round = 0; corrects && round < 2; ++round) {
    const Matrix errors = errors_of(outputs, felt);
    for (int64_t c = 0; c < outputs.rows(); ++c) {
      const float missing = loops().dot(errors[c], ones.data(), outputs.columns()) - kDoubt * (bias[c] - centres_[c]);
      const float shift = missing / (loops().dot(felt[c], ones.data(), outputs.columns()) + kDoubt);
      add_number(outputs[c], outputs.columns(), shift);
      bias[c] += shift;
    }
  }
  for (int64_t c = 0; c < weights.rows(); ++c) bias[c] -= loops().dot(weights[c], means_.data(), weights.columns());
  return bias;
}

}  // namespace sprat
