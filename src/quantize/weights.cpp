#include "quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace sprat {
namespace {

// A bit short of what the kernels hold, 32 or 48 bits, since rounding a weight can at most double it.
double accumulator_limit(const Type& input) { return input.element == ElementType::I16 ? 0x1p46 : 0x1p30; }

}  // namespace

WeightFormat WeightFormat::of(const Scheme& scheme, const Settings& settings, bool allows_per_channel) {
  const auto width = scheme.weight_bits > 0 ? scheme.weight_bits : static_cast<int64_t>(8 * size_of(scheme.weights));
  const auto bits = static_cast<int64_t>(settings.number("weight-bits").value_or(width));
  if (bits > width) usage_error("{} has weights of at most {} bits, not {}", scheme.name, width, bits);
  IntegerRange range = range_of({scheme.weights, bits});
  if (range.low < 0) ++range.low;
  return {range, range.low < 0 && settings.is_on("per-channel", allows_per_channel), scheme.power_of_two};
}

RealLayer RealLayer::of(const Tensor& weights, const Tensor* bias) {
  RealLayer layer = {weights.type().shape, weights.to_reals(),
                     bias != nullptr ? bias->to_reals() : std::vector<float>(weights.type().size(0))};
  for (const std::vector<float>* numbers : {&layer.weights, &layer.bias}) {
    if (!std::all_of(numbers->begin(), numbers->end(), [](float x) { return std::isfinite(x); })) {
      malformed("its weights hold NaN or an infinity, which cannot be quantized");
    }
  }
  return layer;
}

std::vector<float> least_scales(const RealLayer& layer, const Type& input, const Type& result) {
  const auto largest_input = static_cast<double>(input.highest() - input.lowest());
  // Below this the multiplier would underflow, and a weight would not be felt.
  const double felt = result.scale() / input.scale() * (input.element == ElementType::I16 ? 0x1p-30 : 0x1p-22);
  std::vector<float> least;
  for (int64_t channel = 0; channel < layer.channels(); ++channel) {
    double sum = 0;
    for (const float weight : layer.row(channel)) sum += std::abs(weight);
    const double reach = sum * largest_input + std::abs(static_cast<double>(layer.bias[channel])) / input.scale();
    least.push_back(static_cast<float>(std::max(felt, reach / accumulator_limit(input))));
  }
  return least;
}

Type weight_type(const RealLayer& layer, const WeightFormat& format, std::span<const float> least) {
  constexpr float kLeastScale = 1e-20F;
  const int64_t count = format.per_channel ? layer.channels() : 1;
  std::vector<Interval> ranges(count);
  std::vector<float> floors(count, kLeastScale);
  for (int64_t channel = 0; channel < layer.channels(); ++channel) {
    Interval range = ranges[channel % count];
    for (const float weight : layer.row(channel)) range = range.joined({weight, weight});
    ranges[channel % count] = range;
    if (!least.empty()) floors[channel % count] = std::max(floors[channel % count], least[channel]);
  }
  const Storage storage = storage_for(format.range);
  const bool is_symmetric = format.range.low < 0;
  Quantization parameters = {.axis = count > 1 ? 0 : -1, .bits = storage.bits % 8 == 0 ? 0 : storage.bits};
  for (int64_t i = 0; i < count; ++i) {
    const float reach = is_symmetric ? ranges[i].magnitude() : ranges[i].width();
    const float scale =
        reach == 0 && least.empty() ? 1 : std::max(floors[i], reach / static_cast<float>(format.range.high));
    parameters.scales.push_back(format.power_of_two ? power_of_two_above(scale) : scale);
    parameters.zero_points.push_back(is_symmetric ? 0 : std::llround(-ranges[i].low / scale));
  }
  return Type{ElementType::F32, layer.shape}.with_quantization(storage.element, std::move(parameters));
}

Tensor round_weights(const RealLayer& layer, const Type& type, const WeightFormat& format) {
  const Quantization& grid = *type.quantization;
  Tensor rounded = Tensor::zeros(type);
  const auto low = static_cast<float>(format.range.low), high = static_cast<float>(format.range.high);
  const auto fill = [&](auto* stored) {
    for (int64_t channel = 0; channel < layer.channels(); ++channel) {
      const size_t index = channel % grid.scales.size();
      const auto scale = grid.scales[index], zero_point = static_cast<float>(grid.zero_points[index]);
      for (const float weight : layer.row(channel)) {
        const float steps = std::clamp(weight / scale + zero_point, low, high);
        *stored++ = static_cast<int32_t>(steps + (steps < 0 ? -0.5F : 0.5F));
      }
    }
  };
  size_of(type.element) == 1 ? fill(static_cast<uint8_t*>(rounded.mutable_data()))
                             : fill(static_cast<int16_t*>(rounded.mutable_data()));
  return rounded;
}

Tensor quantize_bias(std::span<const float> bias, const Type& input, const Type& weights) {
  Quantization grid = {.scales = weights.quantization->scales, .axis = weights.quantization->axis};
  for (float& scale : grid.scales) scale *= input.scale();
  grid.zero_points.resize(grid.scales.size());
  const double limit = 1.5 * accumulator_limit(input);
  Ints stored;
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    stored.push_back(std::llround(
        std::clamp(static_cast<double>(bias[channel]) / grid.scales[channel % grid.scales.size()], -limit, limit)));
  }
  const ElementType element = input.element == ElementType::I16 ? ElementType::I64 : ElementType::I32;
  return Tensor::from_ints(Type{element, {std::ssize(bias)}}.with_quantization(element, std::move(grid)), stored);
}

void add_to_bias(RealLayer& layer, std::span<const float> weights, std::span<const float> inputs, float factor) {
  const int64_t width = layer.shape.back().number(), per_group = layer.channels() / (std::ssize(inputs) / width);
  const int64_t taps = layer.depth() / width;
  const float* weight = weights.data();
  for (int64_t channel = 0; channel < layer.channels(); ++channel) {
    const float* own = &inputs[channel / per_group * width];
    double sum = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t i = 0; i < width; ++i) sum += static_cast<double>(*weight++) * own[i];
    }
    layer.bias[channel] += factor * static_cast<float>(sum);
  }
}

void correct_bias(RealLayer& layer, const Tensor& rounded, std::span<const float> input_means) {
  std::vector<float> errors = rounded.to_reals();
  for (size_t i = 0; i < errors.size(); ++i) errors[i] -= layer.weights[i];
  add_to_bias(layer, errors, input_means, -1);
}

}  // namespace sprat
