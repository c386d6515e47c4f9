#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/fixed_point.h"

namespace sprat::c {

// The constants of a layer with weights. Each output channel has `depth` weights.
struct Filters {
  Type input;
  Type result;
  Tensor weights;
  std::optional<Tensor> bias;
  Activation activation;

  int64_t channels() const { return weights.type().size(0); }
  int64_t depth() const { return weights.element_count() / channels(); }
};

// For a Conv, TransposedConv or FullyConnected that has constant weights, and nothing empty.
std::optional<Filters> filters_of(const Node& node);

// Integers throughout, with one scale for the input, one for the result, and at most one for each channel.
bool is_integer_layer(const Filters& filters);
// For each channel of such a layer.
std::vector<FixedScale> scales_of(const Filters& filters);

// Those indices of one axis, with their scales.
Tensor picked_along(const Tensor& tensor, int64_t axis, const Ints& indices);

}  // namespace sprat::c
