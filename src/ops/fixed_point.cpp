#include "ops/fixed_point.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace sprat {

FixedScale to_fixed_scale(double real) {
  if (!std::isfinite(real)) unsupported("a ratio of scales is {}", real);
  int shift = 0;
  int64_t multiplier = std::llround(std::ldexp(std::frexp(real, &shift), 31));
  if (multiplier == int64_t{1} << 31) {
    multiplier /= 2;
    ++shift;
  }
  if (multiplier == 0 || shift < -31) return {};
  if (shift > 30) unsupported("a ratio of scales, {}, is too large for integer arithmetic", real);
  return {static_cast<int32_t>(multiplier), shift};
}

StoredRange stored_range(const Activation& activation, const Type& result) {
  const auto stored = [&](float real) {
    const double value = result.zero_point() + static_cast<double>(std::round(real / result.scale()));
    if (std::isnan(value)) malformed("an activation's bound is not a number");
    return static_cast<int32_t>(std::clamp<double>(value, result.lowest(), result.highest()));
  };
  return {stored(activation.low), stored(activation.high)};
}

std::vector<FixedScale> channel_scales(const Type& input, const Type& weights, const Type& result) {
  const Quantization& quantization = *weights.quantization;
  if (quantization.axis > 0 || quantization.block_size > 0) {
    unsupported("integer arithmetic needs weights with one scale, or one for each output channel");
  }
  const bool is_shared = quantization.scales.size() == 1;
  std::vector<FixedScale> scales;
  for (int64_t channel = 0; channel < weights.size(0); ++channel) {
    const float weight_scale = quantization.scales[is_shared ? 0 : channel];
    scales.push_back(to_fixed_scale(double{input.scale()} * weight_scale / result.scale()));
  }
  return scales;
}

AddScales add_scales(const Type& a, const Type& b, const Type& result) {
  const int32_t left_shift = size_of(a.element) == 1 ? 20 : 15;
  const double common = 2.0 * std::max(a.scale(), b.scale());
  return {left_shift, to_fixed_scale(a.scale() / common), to_fixed_scale(b.scale() / common),
          to_fixed_scale(common / std::ldexp(double{result.scale()}, left_shift))};
}

FixedScale mul_scale(const Type& a, const Type& b, const Type& result) {
  return to_fixed_scale(double{a.scale()} * b.scale() / result.scale());
}

FixedScale mean_scale(const Type& input, const Type& result, int64_t count) {
  const FixedScale sum = to_fixed_scale(double{input.scale()} / result.scale());
  if (count <= 0) return sum;
  const int gain = std::min({static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1, 32, 31 + sum.shift});
  return {static_cast<int32_t>((int64_t{sum.multiplier} << gain) / count), sum.shift - gain};
}

}  // namespace sprat
