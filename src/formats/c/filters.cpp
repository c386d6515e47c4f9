#include "formats/c/filters.h"

#include <algorithm>

#include "ops/linear.h"
#include "ops/lowering.h"
#include "ops/weighted_sums.h"
#include "runtime/generic/fixed_point.h"

namespace sprat::c {

std::optional<Filters> filters_of(const Node& node) {
  Activation activation;
  DynamicRange dynamic_range = DynamicRange::Off;
  if (const auto* conv = node.get_if<Conv>()) {
    activation = conv->activation;
    dynamic_range = conv->dynamic_range;
  } else if (const auto* dense = node.get_if<FullyConnected>()) {
    activation = dense->activation;
    dynamic_range = dense->dynamic_range;
  } else if (const auto* transposed = node.get_if<TransposedConv>()) {
    activation = transposed->activation;
  } else {
    return std::nullopt;
  }
  const Value* input = node.input(0);
  const Tensor* weights = node.input(1)->constant();
  const Value* bias = node.input(2);
  if (dynamic_range != DynamicRange::Off || input->constant() != nullptr || weights == nullptr) return std::nullopt;
  if (bias != nullptr && bias->constant() == nullptr) return std::nullopt;
  if (input->type().element_count() == 0 || node.result()->type().element_count() == 0) return std::nullopt;

  Filters filters{input->type(), node.result()->type(), *weights, {}, activation, node.is<FullyConnected>()};
  if (bias != nullptr) filters.bias = *bias->constant();
  return filters;
}

bool is_integer_layer(const Filters& filters) {
  const auto has_one_scale = [](const Type& type) { return type.is_quantized() && type.quantization->per_tensor(); };
  const ElementType bias = filters.bias ? filters.bias->type().element : ElementType::I32;
  return has_one_scale(filters.input) && has_one_scale(filters.result) &&
         is_quantized_by_rows(filters.weights.type()) && (bias == ElementType::I32 || bias == ElementType::I64);
}

bool is_plain_int8(const Filters& filters) {
  const Type& weights = filters.weights.type();
  for (const Type* type : {&filters.input, &weights, &filters.result}) {
    if (type->element != ElementType::I8) return false;
  }
  return is_integer_layer(filters) && (!filters.bias || filters.bias->type().element == ElementType::I32) &&
         std::ranges::all_of(weights.quantization->zero_points, [](int64_t zero) { return zero == 0; });
}

std::vector<FixedScale> scales_of(const Filters& filters) {
  std::vector<FixedScale> scales =
      channel_scales(filters.input, filters.weights.type(), filters.result, filters.fully_connected);
  scales.resize(filters.channels(), FixedScale(scales.front()));
  return scales;
}

std::pair<int64_t, int64_t> sum_range(const Filters& filters, int64_t channel) {
  const int64_t depth = filters.depth();
  const int8_t* const weights = filters.weights.values<int8_t>().data() + channel * depth;
  int64_t positive = 0;
  int64_t negative = 0;
  for (int64_t k = 0; k < depth; ++k) (weights[k] > 0 ? positive : negative) += weights[k];
  const int64_t bias = filters.bias ? filters.bias->values<int32_t>()[channel] : 0;
  const int64_t low = INT8_MIN - filters.input.zero_point();
  const int64_t high = INT8_MAX - filters.input.zero_point();
  return {bias + positive * low + negative * high, bias + positive * high + negative * low};
}

int32_t stored_output(const Filters& filters, FixedScale scale, int64_t sum) {
  const StoredRange range = stored_range(filters.activation, filters.result);
  const int64_t scaled = sprat_rescale(static_cast<int32_t>(sum), scale.multiplier, scale.shift);
  return static_cast<int32_t>(std::clamp<int64_t>(scaled + filters.result.zero_point(), range.low, range.high));
}

Tensor picked_along(const Tensor& tensor, int64_t axis, const Ints& indices) {
  Type type = tensor.type();
  const AroundAxis around = around_axis(type, axis);
  type.shape[axis] = std::ssize(indices);
  if (type.is_quantized() && type.quantization->axis == axis) {
    Quantization picked{.axis = axis, .bits = type.quantization->bits};
    for (const int64_t index : indices) {
      picked.scales.push_back(type.quantization->scales[index]);
      picked.zero_points.push_back(type.quantization->zero_points[index]);
    }
    type = type.with_quantization(type.element, picked);
  }

  Tensor result = Tensor::zeros(type);
  const int64_t run = around.inner * static_cast<int64_t>(size_of(type.element));
  auto* to = static_cast<uint8_t*>(result.mutable_data());
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    const uint8_t* const from = tensor.bytes().data() + outer * around.size * run;
    for (const int64_t index : indices) to = std::copy_n(from + index * run, run, to);
  }
  return result;
}

}  // namespace sprat::c
