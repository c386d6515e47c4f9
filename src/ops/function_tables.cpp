#include "ops/function_tables.h"

#include <algorithm>
#include <cmath>

namespace sprat {

Tensor byte_table(const Type& input, const Type& result, const std::function<int32_t(int32_t)>& function) {
  std::vector<uint8_t> table(256);
  for (int64_t stored = lowest_of(input.element); stored <= highest_of(input.element); ++stored) {
    const int64_t value = int64_t{function(static_cast<int32_t>(stored) - input.zero_point())} + result.zero_point();
    table[static_cast<uint8_t>(stored)] = static_cast<uint8_t>(std::clamp(value, result.lowest(), result.highest()));
  }
  return Tensor::of(table);
}

// A chord misses the curve most at its middle, so each entry moves by half of that error.
Tensor interpolation_table(float scale, int32_t zero_point, float result_scale,
                           const std::function<float(float)>& function) {
  constexpr int kChords = 512;
  constexpr float kFarOutOfRange = 1e30F;
  const float first = scale * static_cast<float>(INT16_MIN - zero_point);
  const float last = scale * static_cast<float>(INT16_MAX - zero_point);
  const float step = (last - first) / kChords;
  const float gain = 65536 / (result_scale * INT16_MAX - result_scale * INT16_MIN);
  const auto height = [&](float x) {
    const float y = function(x) * gain;
    return std::isnan(y) ? 0 : std::clamp(y, -kFarOutOfRange, kFarOutOfRange);
  };

  std::vector<int16_t> table;
  const auto add = [&](float y) { table.push_back(static_cast<int16_t>(std::clamp<float>(y, INT16_MIN, INT16_MAX))); };
  for (int i = 0; i < kChords; ++i) {
    const float x = first + static_cast<float>(i) * step;
    const float start = std::round(height(x));
    const float chord = std::round((height(first + static_cast<float>(i + 1) * step) + start) / 2);
    add(start - std::round((chord - std::round(height(x + step / 2))) / 2));
  }
  add(std::round(height(last)));
  return Tensor::of(table);
}

Tensor sigmoid_table() {
  const auto height = [](double k) { return 65536 / (1 + std::exp(-k / 24)); };
  std::vector<uint16_t> table(256, UINT16_MAX);
  for (int k = 0; k < 255; ++k) {
    const double chord_error = (height(k) + height(k + 1)) / 2 - height(k + 0.5);
    table[k] = static_cast<uint16_t>(std::lround(height(k) - chord_error / 2));
  }
  return Tensor::of(table);
}

}  // namespace sprat
