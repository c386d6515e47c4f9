#include "quantize/narrow_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr float kSmallestHalf = 0x1p-24F;

// The next number that is exact in both float16 and bfloat16, since runtimes hold block scales in one or the other.
float short_scale_above(float scale) {
  int exponent = 0;
  std::frexp(scale, &exponent);
  const float step = std::max(std::ldexp(1.0F, exponent - 8), kSmallestHalf);
  return std::max(std::ceil(scale / step), 1.0F) * step;
}

float nearest_step(float steps, Interval limits) {
  constexpr float kRounder = 12582912.0F;  // adding it leaves the nearest integer
  const float above_low = steps > limits.low ? steps : limits.low;
  return ((above_low < limits.high ? above_low : limits.high) + kRounder) - kRounder;
}

Interval limits_of_steps(const NarrowFormat& format) {
  return {static_cast<float>(format.range().low), static_cast<float>(format.range().high)};
}

float covering_scale(std::span<const float> weights, Interval limits) {
  Interval range;
  for (const float weight : weights) range = range.joined({weight, weight});
  return std::max({range.low / limits.low, range.high / limits.high, std::numeric_limits<float>::min()});
}

// Of the weights from index `first` on, which share it.
float best_scale(std::span<const float> weights, size_t first, std::span<const float> importance,
                 const NarrowFormat& format, bool is_short) {
  constexpr int kTrials = 16;
  const Interval limits = limits_of_steps(format);
  const float covering = covering_scale(weights, limits);
  // The more weights there are, the further the largest lies from the rest.
  const float span = weights.size() <= 128 ? 0.3F : 0.6F;
  float scales[kTrials], inverses[kTrials], losses[kTrials] = {};
  for (int t = 0; t < kTrials; ++t) {
    const float scale = covering * (1 - span * static_cast<float>(t) / kTrials);
    scales[t] = is_short ? short_scale_above(scale) : scale;
    inverses[t] = 1 / scales[t];
  }
  if (!format.searches) return scales[0];
  size_t column = first % importance.size();
  for (const float weight : weights) {
    for (int t = 0; t < kTrials; ++t) {
      const float steps = weight * inverses[t], error = nearest_step(steps, limits) - steps;
      losses[t] += importance[column] * error * error;
    }
    if (++column == importance.size()) column = 0;
  }
  for (int t = 0; t < kTrials; ++t) losses[t] *= (scales[t] / scales[0]) * (scales[t] / scales[0]);
  return scales[std::min_element(losses, losses + kTrials) - losses];
}

}  // namespace

std::optional<NarrowFormat> NarrowFormat::of(const Scheme& scheme, const Settings& settings, Effort effort) {
  if (scheme.is_integer() || scheme.weights != ElementType::I8) return std::nullopt;
  const auto block_size = static_cast<int64_t>(settings.number("block-size").value_or(0));
  if (block_size % 32 != 0) usage_error("block-size must be a multiple of 32, not {}", block_size);
  const WeightFormat plain = WeightFormat::of(scheme, settings, true);
  const int64_t bits = storage_for(plain.range).bits;
  if (bits == 8 && block_size == 0) return std::nullopt;
  return NarrowFormat{bits, block_size, plain.per_channel, effort != Effort::Fast && bits < 8};
}

bool NarrowFormat::is_met_by(const Type& weights) const {
  return weights.is_quantized() && weights.element == ElementType::I8 && weights.highest() <= range().high;
}

Type narrow_type(const RealLayer& layer, const NarrowFormat& format, std::span<const float> importance) {
  const std::vector<float> alike = {1};
  const bool has_blocks = format.block_size > 0 && layer.shape.size() == 2 && layer.depth() % format.block_size == 0;
  const int64_t run = has_blocks ? format.block_size : format.per_channel ? layer.depth() : std::ssize(layer.weights);
  const int64_t count = std::ssize(layer.weights) / run;
  const float largest = covering_scale(layer.weights, limits_of_steps(format));
  const bool is_short = largest >= 0x1p-14F && largest <= 0x1p15F;
  const int64_t row_axis = count > 1 ? 0 : -1;
  Quantization grid = {.scales = std::vector<float>(count),
                       .zero_points = Ints(count),
                       .axis = has_blocks ? 1 : row_axis,
                       .block_size = has_blocks ? run : 0,
                       .bits = format.bits % 8};
  parallel_ranges(count, std::max<int64_t>(1, (1 << 16) / run), [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      grid.scales[i] = best_scale(std::span(layer.weights).subspan(i * run, run), i * run,
                                  importance.empty() ? alike : importance, format, is_short);
    }
  });
  return Type{ElementType::F32, layer.shape}.with_quantization(ElementType::I8, std::move(grid));
}

Tensor round_narrow(const Tensor& weights, const NarrowFormat& format) {
  if (format.is_met_by(weights.type())) return weights;
  const RealLayer layer = RealLayer::of(weights, nullptr);
  Tensor rounded = Tensor::zeros(narrow_type(layer, format));
  const std::vector<float>& scales = rounded.type().quantization->scales;
  const Interval limits = limits_of_steps(format);
  const size_t run = layer.weights.size() / scales.size();
  const float* weight = layer.weights.data();
  int8_t* stored = rounded.mutable_values<int8_t>().data();
  for (const float scale : scales) {
    for (size_t i = 0; i < run; ++i) *stored++ = static_cast<int8_t>(nearest_step(*weight++ / scale, limits));
  }
  return rounded;
}

}  // namespace sprat
