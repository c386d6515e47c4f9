#pragma once

#include <optional>

#include "ir/tensor.h"

// Making new constants from old ones. Scales follow their axis.

namespace sprat {

// Scales in blocks cannot follow elements that are picked or reordered.
inline bool has_block_scales(const Type& type) { return type.is_quantized() && type.quantization->block_size > 0; }

// The given indices of one axis. Not for block scales.
Tensor take_along(const Tensor& tensor, int64_t axis, const Ints& indices);
// Its rank is first raised to that of `order`.
Tensor transposed(const Tensor& tensor, const Ints& order);
// Empty if the axis of its scales does not survive.
std::optional<Tensor> reshaped(const Tensor& tensor, const Shape& shape);
// Along axis 0. The parts have one element type, and all or none have a scale for each index of that axis.
Tensor stacked_rows(const std::vector<Tensor>& parts);

// For a constant that broadcasts to `shape` and varies along no other axis: its real value at each index of `axis`.
// Empty also if one is not finite.
std::optional<std::vector<float>> values_along(const Tensor& tensor, const Shape& shape, int64_t axis);

// Weights [O, ..., I / groups], as rows of taps of columns.
struct WeightShape {
  WeightShape(const Type& weights, int64_t group_count);

  int64_t rows;
  int64_t columns;
  int64_t taps;
  int64_t groups;
  // The input channel that a row's first column reads.
  int64_t first_channel(int64_t row) const { return row / (rows / groups) * columns; }
};

// For f32 weights.
Tensor scale_rows(const Tensor& weights, std::span<const float> factors);
Tensor scale_input_channels(const Tensor& weights, int64_t groups, std::span<const float> factors);
// What each row gives when every input channel holds one value. Stored integers count less their zero point, unscaled.
std::vector<double> response_to(const Tensor& weights, int64_t groups, std::span<const double> channels);
// For each row, or each column, whether all its weights are zero.
std::vector<bool> zero_rows(const Tensor& weights);
std::vector<bool> zero_columns(const Tensor& weights);

// Whether it has elements, and they are all stored alike.
bool is_uniform(const Tensor& tensor);

}  // namespace sprat
