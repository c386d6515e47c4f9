#include "quantize/rounding.h"

#include <algorithm>

#include "support/threads.h"

namespace sprat {
namespace {

constexpr int64_t kTrialsAtOnce = 64;

// One input's weights, in trials that run side by side. `errors` comes in as the pull of the inputs already rounded.
template <bool kHasPalette>
void round_input(const float* __restrict weights, const float* __restrict scales, float pivot, Interval limits,
                 const float* palette, float* __restrict errors, float* __restrict steps, float* __restrict losses,
                 int64_t trials) {
  constexpr float kRounder = 12582912.0F;  // adding it leaves the nearest integer
  for (int64_t t = 0; t < trials; ++t) {
    const float pull = errors[t], wanted = (weights[t] + pull / pivot) / scales[t];
    const float above_low = wanted > limits.low ? wanted : limits.low;
    steps[t] = ((above_low < limits.high ? above_low : limits.high) + kRounder) - kRounder;
    if constexpr (kHasPalette) steps[t] = palette[static_cast<int>(steps[t] - limits.low)];
    errors[t] = steps[t] * scales[t] - weights[t];
    const float left = pivot * errors[t] - pull;
    losses[t] += left * left;
  }
}

}  // namespace

RoundedWeights round_with_compensation(const Matrix& weights, std::span<const Cholesky> blocks,
                                       const RoundingGrids& grids) {
  const int64_t depth = weights.columns(), tries = grids.blocks.empty() ? grids.scales.columns() : 1;
  const auto round = grids.palette.empty() ? round_input<false> : round_input<true>;
  const Interval limits = {static_cast<float>(grids.steps.low), static_cast<float>(grids.steps.high)};
  RoundedWeights rounded = {Matrix(weights.rows(), depth), std::vector<float>(weights.rows())};
  parallel_ranges(weights.rows(), kTrialsAtOnce / tries, [&](int64_t first, int64_t end) {
    const int64_t trials = (end - first) * tries;
    const Matrix errors(depth, trials), steps(depth, trials);
    float scales[kTrialsAtOnce], wanted[kTrialsAtOnce], losses[kTrialsAtOnce] = {};
    for (int64_t c = first; c < end; ++c) std::copy_n(grids.scales[c], tries, scales + (c - first) * tries);
    int64_t top = 0;
    for (const Cholesky& block : blocks) {
      block.substitute_backwards(errors.row_range(top, block.size()), [&](int64_t k) {
        for (int64_t c = first; c < end; ++c) std::fill_n(wanted + (c - first) * tries, tries, weights[c][top + k]);
        for (int64_t c = first; c < end && !grids.blocks.empty(); ++c)
          scales[c - first] = grids.scales[c][grids.blocks[top + k]];
        round(wanted, scales, block.diagonal(k), limits, grids.palette.data(), errors[top + k], steps[top + k], losses,
              trials);
      });
      top += block.size();
    }
    for (int64_t c = first; c < end; ++c) {
      const float* own = losses + (c - first) * tries;
      const int64_t best = std::min_element(own, own + tries) - losses;
      rounded.scales[c] = scales[best];
      for (int64_t k = 0; k < depth; ++k) rounded.steps[c][k] = steps[k][best];
    }
  });
  return rounded;
}

}  // namespace sprat
