#include "formats/c/int8_layer.h"

#include <algorithm>

#include "runtime/generic/fixed_point.h"
#include "support/error.h"

namespace sprat::c {
namespace {

bool is_symmetric_int8(const Filters& filters) {
  using enum ElementType;
  const Type& weights = filters.weights.type();
  const Type& result = filters.result;
  if (!is_integer_layer(filters) || filters.input.element != I8 || weights.element != I8) return false;
  const bool is_gate = (result.element == I16 || result.element == I32) && result.zero_point() == 0 &&
                       result.quantization->bits == 0 && filters.activation.is_none();
  return (result.element == I8 || is_gate) && (!filters.bias || filters.bias->type().element == I32) &&
         std::ranges::all_of(weights.quantization->zero_points, [](int64_t zero) { return zero == 0; });
}

// The least and the most that a channel's bias and products can add up to.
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

// The kernels double a sum, and need its scale to be small. A channel that breaks these rules is often one that
// training left with tiny weights, so that its sums from `least` to `most` give just two neighbouring outputs. Any
// scale that steps up at the same sum will then do.
std::optional<Channel> as_one_step(const Filters& filters, FixedScale scale, int64_t least, int64_t most,
                                   int64_t bias) {
  const int64_t upper = stored_output(filters, scale, most);
  if (upper - stored_output(filters, scale, least) != 1) return std::nullopt;
  int64_t below = least;
  int64_t first_upper = most;
  while (first_upper - below > 1) {
    const int64_t middle = below + (first_upper - below) / 2;
    (stored_output(filters, scale, middle) == upper ? first_upper : below) = middle;
  }
  const int64_t steps = upper - filters.result.zero_point();
  for (int32_t shift = 16; shift <= 22; ++shift) {
    if (most - least + 4 > int64_t{2} << shift) continue;
    const int64_t moved = bias - first_upper + (2 * steps - 1) * (int64_t{1} << shift) + (steps > 0 ? -1 : 1);
    if (std::abs(moved) < 1 << 30) return Channel{static_cast<int32_t>(moved), SPRAT_HALF, shift};
  }
  return std::nullopt;
}

// Zeroes the weights if they make no difference.
std::optional<Channel> fold_channel(const Filters& filters, int64_t index, FixedScale scale,
                                    std::span<int8_t> weights) {
  const auto [least, most] = sum_range(filters, index);
  int64_t bias = filters.bias ? filters.bias->values<int32_t>()[index] : 0;
  for (const int8_t weight : weights) bias -= int64_t{weight} * filters.input.zero_point();
  const auto fits = [&, below = least - bias, above = most - bias](int64_t start) {
    return start + below > -(1 << 30) && start + above + 1 < 1 << 30 && above - below < 1 << 30;
  };
  if (is_small_scale(scale) && fits(bias)) return Channel{static_cast<int32_t>(bias), scale.multiplier, -scale.shift};
  if (filters.result.element != ElementType::I8 || scale.shift > 0 || least < INT32_MIN || most > INT32_MAX)
    return std::nullopt;
  if (const int32_t output = stored_output(filters, scale, least); output == stored_output(filters, scale, most)) {
    std::ranges::fill(weights, 0);
    return Channel{(output - filters.result.zero_point()) * (1 << 21), SPRAT_HALF, 20};
  }
  const std::optional<Channel> step = as_one_step(filters, scale, least, most, bias);
  return step && fits(step->bias) ? step : std::nullopt;
}

}  // namespace

std::string Int8Layer::output_arguments() const {
  return fmt::format("{}, {}, {}, {}", zero, range.low, range.high, int{shifts});
}

Piece Int8Layer::with_stores(Piece piece, int64_t stores) const {
  const int64_t limits = int{range.low > INT8_MIN} + int{range.high < INT8_MAX};
  piece.features.insert(piece.features.end(), {{"stores", stores},
                                               {"negatives", rounds_negatives() ? stores : 0},
                                               {"limits", limits * stores},
                                               {"shifts", shifts ? stores : 0},
                                               {"wide_stores", range.high > INT8_MAX ? stores : 0}});
  return piece;
}

std::optional<Int8Layer> fold_layer(const Filters& filters) {
  if (!is_symmetric_int8(filters)) return std::nullopt;
  const Bytes& stored = filters.weights.bytes();
  Int8Layer layer{.weights = {filters.weights.type(), Bytes::copy_of(stored.data(), stored.size())},
                  .depth = filters.depth(),
                  .zero = filters.result.zero_point(),
                  .range = stored_range(filters.activation, filters.result)};
  const std::vector<FixedScale> scales = scales_of(filters);
  for (int64_t index = 0; index < filters.channels(); ++index) {
    const std::span<int8_t> weights = layer.weights.mutable_values<int8_t>().subspan(index * layer.depth, layer.depth);
    const std::optional<Channel> channel = fold_channel(filters, index, scales[index], weights);
    if (!channel) return std::nullopt;
    layer.channels.push_back(*channel);
    int64_t reach = 0;
    for (const int8_t weight : weights) reach += int64_t{128} * std::abs(weight);
    layer.largest_sum = std::max(layer.largest_sum, reach);
    layer.has_lowest_weight |= std::ranges::min(weights) == INT8_MIN;
  }
  layer.shifts = std::ranges::count(layer.channels, SPRAT_HALF, &Channel::multiplier) == filters.channels();
  for (Channel& channel : layer.channels) channel.bias += layer.shifts ? 1 : 0;
  return layer;
}

}  // namespace sprat::c
