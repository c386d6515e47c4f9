#include "passes/constants.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/axes.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "passes/match.h"

namespace sprat {
namespace {

int64_t scale_axis(const Type& type) { return type.is_quantized() ? type.quantization->axis : -1; }

Type with_scale_axis(const Type& type, Shape shape, int64_t axis) {
  Quantization moved = *type.quantization;
  moved.axis = axis;
  return type.with_shape(std::move(shape)).with_quantization(type.element, std::move(moved));
}

Tensor without_scales(const Tensor& tensor) {
  return tensor.reinterpreted(tensor.type().with_element(tensor.type().element));
}

// The weights as numbers to multiply by: real for floats, and less their zero point for integers.
std::vector<float> centred_weights(const Tensor& weights) {
  std::vector<float> values = without_scales(weights).to_reals();
  if (!weights.type().is_quantized()) return values;
  const Ints& zero_points = weights.type().quantization->zero_points;
  if (std::ranges::count(zero_points, 0) == std::ssize(zero_points)) return values;
  const int64_t axis = scale_axis(weights.type());
  const int64_t stride = axis < 0 ? 1 : strides_of(weights.type().sizes())[axis];
  for (size_t i = 0; i < values.size(); ++i)
    values[i] -= static_cast<float>(zero_points[i / stride % zero_points.size()]);
  return values;
}

bool are_zero(const Tensor& tensor, int64_t first, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (tensor.real_at(first + i * step) != 0) return false;
  }
  return true;
}

}  // namespace

Tensor take_along(const Tensor& tensor, int64_t axis, const Ints& indices) {
  const Ints sizes = tensor.type().sizes();
  Type type = tensor.type();
  type.shape[axis] = std::ssize(indices);
  if (scale_axis(type) == axis) {
    const Quantization& old = *type.quantization;
    type = type.with_quantization(type.element, {.scales = permuted(old.scales, indices),
                                                 .zero_points = permuted(old.zero_points, indices),
                                                 .axis = axis,
                                                 .bits = old.bits});
  }
  Tensor result = Tensor::zeros(type);
  const size_t run = strides_of(sizes)[axis] * size_of(type.element);
  const int64_t repeats = run == 0 ? 0 : product(std::span(sizes).first(axis));
  auto* to = static_cast<uint8_t*>(result.mutable_data());
  for (int64_t outer = 0; outer < repeats; ++outer) {
    for (const int64_t index : indices) {
      std::memcpy(to, tensor.bytes().data() + (outer * sizes[axis] + index) * run, run);
      to += run;
    }
  }
  return result;
}

Tensor transposed(const Tensor& tensor, const Ints& order) {
  const Type& type = tensor.type();
  const Shape raised = raised_to_rank(type.shape, std::ssize(order));
  const Shape shape = permuted(raised, order);
  const int64_t axis = scale_axis(type);
  const Type result = axis < 0 ? type.with_shape(shape)
                               : with_scale_axis(type, shape, inverse(order)[axis + std::ssize(order) - type.rank()]);
  if (std::ranges::is_sorted(without_unit_axes(order, raised))) return tensor.reinterpreted(result);
  return compute(Transpose{order}, {tensor.reinterpreted({type.element, raised})}).reinterpreted(result);
}

std::optional<Tensor> reshaped(const Tensor& tensor, const Shape& shape) {
  const Type& type = tensor.type();
  if (scale_axis(type) < 0) return tensor.reinterpreted(type.with_shape(shape));
  const std::optional<int64_t> axis = axis_after_reshape(type.shape, scale_axis(type), shape);
  if (!axis) return std::nullopt;
  return tensor.reinterpreted(with_scale_axis(type, shape, *axis));
}

Tensor stacked_rows(const std::vector<Tensor>& parts) {
  Type type = parts.at(0).type();
  Quantization scales = {.axis = 0, .bits = type.is_quantized() ? type.quantization->bits : 0};
  std::string bytes;
  type.shape[0] = 0;
  for (const Tensor& part : parts) {
    type.shape[0] = type.shape[0] + part.type().shape[0];
    bytes += part.bytes().text();
    if (scale_axis(part.type()) != 0) continue;
    std::ranges::copy(part.type().quantization->scales, std::back_inserter(scales.scales));
    std::ranges::copy(part.type().quantization->zero_points, std::back_inserter(scales.zero_points));
  }
  if (!scales.scales.empty()) type = type.with_quantization(type.element, std::move(scales));
  return {type, Bytes::copy_of(bytes.data(), bytes.size())};
}

std::optional<std::vector<float>> values_along(const Tensor& tensor, const Shape& shape, int64_t axis) {
  if (!shape[axis].is_number() || tensor.element_count() == 0) return std::nullopt;
  if (raised_to_rank(tensor.type().shape, std::ssize(shape))[axis] != tensor.element_count()) return std::nullopt;
  std::vector<float> values = tensor.to_reals();
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
  values.resize(shape[axis].number(), static_cast<float>(values[0]));
  return values;
}

WeightShape::WeightShape(const Type& weights, int64_t group_count)
    : rows(weights.size(0)),
      columns(weights.shape.back().number()),
      taps(product(std::span(weights.shape).subspan(1, weights.rank() - 2)).number()),
      groups(group_count) {}

Tensor scale_rows(const Tensor& weights, std::span<const float> factors) {
  Tensor result = Tensor::zeros(weights.type());
  const WeightShape shape(weights.type(), 1);
  const float* from = weights.values<float>().data();
  float* to = result.mutable_values<float>().data();
  for (const float factor : factors) {
    for (int64_t i = 0; i < shape.taps * shape.columns; ++i) *to++ = *from++ * factor;
  }
  return result;
}

Tensor scale_input_channels(const Tensor& weights, int64_t groups, std::span<const float> factors) {
  Tensor result = Tensor::zeros(weights.type());
  const WeightShape shape(weights.type(), groups);
  const float* from = weights.values<float>().data();
  float* to = result.mutable_values<float>().data();
  for (int64_t row = 0; row < shape.rows; ++row) {
    const std::span<const float> own = factors.subspan(shape.first_channel(row), shape.columns);
    for (int64_t tap = 0; tap < shape.taps; ++tap) {
      for (const float factor : own) *to++ = *from++ * factor;
    }
  }
  return result;
}

std::vector<double> response_to(const Tensor& weights, int64_t groups, std::span<const double> channels) {
  const WeightShape shape(weights.type(), groups);
  const std::vector<float> values = centred_weights(weights);
  const float* weight = values.data();
  std::vector<double> sums(shape.rows);
  for (int64_t row = 0; row < shape.rows; ++row) {
    for (int64_t tap = 0; tap < shape.taps; ++tap) {
      for (const double channel : channels.subspan(shape.first_channel(row), shape.columns))
        sums[row] += *weight++ * channel;
    }
  }
  return sums;
}

std::vector<bool> zero_rows(const Tensor& weights) {
  const WeightShape shape(weights.type(), 1);
  const int64_t length = shape.taps * shape.columns;
  std::vector<bool> zero;
  for (int64_t row = 0; row < shape.rows; ++row) zero.push_back(are_zero(weights, row * length, 1, length));
  return zero;
}

std::vector<bool> zero_columns(const Tensor& weights) {
  const WeightShape shape(weights.type(), 1);
  std::vector<bool> zero;
  for (int64_t column = 0; column < shape.columns; ++column) {
    zero.push_back(are_zero(weights, column, shape.columns, shape.rows * shape.taps));
  }
  return zero;
}

bool is_uniform(const Tensor& tensor) {
  const Bytes& bytes = tensor.bytes();
  const size_t width = size_of(tensor.type().element);
  return !bytes.empty() && std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

}  // namespace sprat
