#include "formats/c/filters.h"

#include <algorithm>

#include "ops/linear.h"
#include "ops/lowering.h"
#include "ops/weighted_sums.h"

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

  Filters filters{input->type(), node.result()->type(), *weights, {}, activation};
  if (bias != nullptr) filters.bias = *bias->constant();
  return filters;
}

bool is_integer_layer(const Filters& filters) {
  const auto has_one_scale = [](const Type& type) { return type.is_quantized() && type.quantization->per_tensor(); };
  const ElementType bias = filters.bias ? filters.bias->type().element : ElementType::I32;
  return has_one_scale(filters.input) && has_one_scale(filters.result) &&
         is_quantized_by_rows(filters.weights.type()) && (bias == ElementType::I32 || bias == ElementType::I64);
}

std::vector<FixedScale> scales_of(const Filters& filters) {
  return channel_scales(filters.input, filters.weights.type(), filters.result);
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
