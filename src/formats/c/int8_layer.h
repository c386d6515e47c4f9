#pragma once

#include "formats/c/code_size.h"
#include "formats/c/filters.h"

namespace sprat::c {

// out = clamp(zero + round(round((bias + sum of x * w) * multiplier / 2^31) / 2^shift))
struct Channel {
  int32_t bias = 0;
  int32_t multiplier = 0;
  int32_t shift = 1;
};

// A layer in the form that all the tuned kernels compute, with the input's zero point folded into the biases.
struct Int8Layer {
  Tensor weights;
  int64_t depth = 0;
  std::vector<Channel> channels;
  int32_t zero = 0;
  StoredRange range;
  // The largest |sum of x * w| of any channel.
  int64_t largest_sum = 0;
  bool has_lowest_weight = false;
  // Every scale is a power of two, so that kernels shift and do not multiply. The biases are then 1 higher.
  bool shifts = false;

  bool rounds_negatives() const { return range.low < zero; }
  std::string output_arguments() const;
  // A kernel's piece, with the code that rounds, limits and stores that many outputs.
  Piece with_stores(Piece piece, int64_t stores) const;
  // Of a channel, for the kernels that round with an addition.
  int32_t offset(const Channel& channel) const { return (2 * zero + 1) * (1 << (channel.shift - 1)); }
};

// Whether sprat_requantize_small can apply it.
inline bool is_small_scale(const FixedScale& scale) { return scale.shift <= -1 && scale.shift >= -22; }

// Nothing if some channel cannot be put in that form. Results may be wider than int8 if they have no other limits.
std::optional<Int8Layer> fold_layer(const Filters& filters);

}  // namespace sprat::c
