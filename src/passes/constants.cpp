#include "passes/constants.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>

#include "ir/axes.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "support/streamed.h"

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

bool is_deferred_float(const Tensor& tensor) {
  return is_float(tensor.type().element) && tensor.bytes().source() != nullptr;
}

// Shows centred weights, a run of `length` at a time with its number, until `visit` returns false.
void visit_runs(const Tensor& weights, int64_t length, const std::function<bool(int64_t, const float*)>& visit) {
  if (length == 0) return;
  int64_t next = 0;
  const auto visit_part = [&](const Tensor& part) {
    const std::vector<float> values = centred_weights(part);
    for (size_t first = 0; first < values.size(); first += length) {
      if (!visit(next++, &values[first])) return false;
    }
    return true;
  };
  const ElementType element = weights.type().element;
  if (weights.type().is_quantized()) {
    visit_part(weights);
    return;
  }
  all_parts(weights.bytes(), length * size_of(element), [&](size_t /*offset*/, const Bytes& part) {
    return visit_part(Tensor({element, {static_cast<int64_t>(part.size() / size_of(element))}}, part));
  });
}

// In fours, which the compiler makes one instruction of.
template <class FactorAt>
void multiply_run(float* values, int64_t count, const FactorAt& factor_at) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const float factors[] = {factor_at(i), factor_at(i + 1), factor_at(i + 2), factor_at(i + 3)};
    for (int64_t lane = 0; lane < 4; ++lane) values[i + lane] *= factors[lane];
  }
  for (; i < count; ++i) values[i] *= factor_at(i);
}

// f32 weights, times a factor for each row or for each input channel.
class ScaledWeights : public Bytes::Source {
 public:
  ScaledWeights(const Tensor& weights, int64_t groups, std::span<const float> factors, bool by_rows)
      : weights_(weights.bytes()),
        shape_(weights.type(), groups),
        factors_(factors.begin(), factors.end()),
        by_rows_(by_rows) {}

  void make(size_t first, size_t count, uint8_t* out) const override {
    weights_.read(first * sizeof(float), count * sizeof(float), out);
    const int64_t row_length = shape_.taps * shape_.columns, length = by_rows_ ? row_length : shape_.columns;
    auto* value = reinterpret_cast<float*>(out);
    for (auto next = static_cast<int64_t>(first), end = next + static_cast<int64_t>(count); next < end;) {
      const int64_t row = next / row_length, run = std::min(length - next % length, end - next);
      if (by_rows_) {
        multiply_run(value, run, [factor = factors_[row]](int64_t /*i*/) { return factor; });
      } else {
        const float* factors = &factors_[shape_.first_channel(row) + next % length];
        multiply_run(value, run, [factors](int64_t i) { return factors[i]; });
      }
      next += run;
      value += run;
    }
  }

 private:
  Bytes weights_;
  WeightShape shape_;
  std::vector<float> factors_;
  bool by_rows_;
};

Tensor scaled_weights(const Tensor& weights, int64_t groups, std::span<const float> factors, bool by_rows) {
  const Bytes bytes = Bytes::deferred(weights.element_count(), sizeof(float),
                                      std::make_shared<ScaledWeights>(weights, groups, factors, by_rows));
  return {weights.type(), bytes.size() < kLeastDeferredBytes ? bytes.slice(0, bytes.size()) : bytes};
}

bool is_zero_row(const Tensor& weights, int64_t row, int64_t length) {
  if (!is_deferred_float(weights)) return are_zero(weights, row * length, 1, length);
  const ElementType element = weights.type().element;
  const size_t width = size_of(element);
  // Nearly always the first weight settles it: any bit but the sign's, which is the last.
  uint64_t first = 0;
  weights.bytes().read(row * length * width, width, &first);
  if (first << (65 - 8 * width) != 0) return false;
  Tensor values = Tensor::zeros({element, {length}});
  weights.bytes().read(row * length * width, length * width, values.mutable_data());
  return are_zero(values, 0, 1, length);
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
  return scaled_weights(weights, 1, factors, true);
}

Tensor scale_input_channels(const Tensor& weights, int64_t groups, std::span<const float> factors) {
  return scaled_weights(weights, groups, factors, false);
}

std::vector<double> response_to(const Tensor& weights, int64_t groups, std::span<const double> channels) {
  const WeightShape shape(weights.type(), groups);
  std::vector<double> sums(shape.rows);
  visit_runs(weights, shape.taps * shape.columns, [&](int64_t row, const float* weight) {
    double sum = 0;
    for (int64_t tap = 0; tap < shape.taps; ++tap) {
      for (const double channel : channels.subspan(shape.first_channel(row), shape.columns)) sum += *weight++ * channel;
    }
    sums[row] = sum;
    return true;
  });
  return sums;
}

std::vector<bool> zero_rows(const Tensor& weights) {
  const WeightShape shape(weights.type(), 1);
  std::vector<bool> zero;
  for (int64_t row = 0; row < shape.rows; ++row) zero.push_back(is_zero_row(weights, row, shape.taps * shape.columns));
  return zero;
}

std::vector<bool> zero_columns(const Tensor& weights) {
  const WeightShape shape(weights.type(), 1);
  std::vector<bool> zero(shape.columns, true);
  if (is_deferred_float(weights)) {
    visit_runs(weights, shape.columns, [&](int64_t /*run*/, const float* values) {
      for (int64_t column = 0; column < shape.columns; ++column) zero[column] = zero[column] && values[column] == 0;
      return std::ranges::count(zero, true) > 0;
    });
    return zero;
  }
  for (int64_t column = 0; column < shape.columns; ++column) {
    zero[column] = are_zero(weights, column, shape.columns, shape.rows * shape.taps);
  }
  return zero;
}

bool is_uniform(const Tensor& tensor) {
  if (tensor.bytes().empty()) return false;
  const size_t width = size_of(tensor.type().element);
  uint64_t first = 0;
  tensor.bytes().read(0, width, &first);
  const auto repeats_first = [&](size_t /*offset*/, const Bytes& part) {
    return std::memcmp(part.data(), &first, width) == 0 &&
           std::memcmp(part.data(), part.data() + width, part.size() - width) == 0;
  };
  return tensor.element_count() == 1 || all_parts(tensor.bytes(), width, repeats_first);
}

}  // namespace sprat
