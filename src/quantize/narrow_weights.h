#pragma once

#include "quantize/job.h"
#include "quantize/weights.h"

// Integer weights of float layers that have fewer than eight bits, or a scale for each block.

namespace sprat {

struct NarrowFormat {
  int64_t bits = 4;
  // Inputs that share a scale, in a matrix whose rows are whole blocks. 0 for none.
  int64_t block_size = 0;
  bool per_channel = true;
  // Whether to try scales that clip the largest weights.
  bool searches = true;

  // Empty unless the scheme has float activations and the settings ask for such weights. Throws Usage.
  static std::optional<NarrowFormat> of(const Scheme& scheme, const Settings& settings, Effort effort);
  // Kernels that quantize their inputs assume that no weight is -128.
  IntegerRange range() const { return bits < 8 ? range_of({ElementType::I8, bits}) : IntegerRange{-127, 127}; }
  // Whether weights of this type are narrow enough already, and so keep their grid.
  bool is_met_by(const Type& weights) const;
};

// The type whose scales leave the least squared error. `importance` weighs the columns, and is empty for all alike.
Type narrow_type(const RealLayer& layer, const NarrowFormat& format, std::span<const float> importance = {});
// To the nearest step, unless the weights meet the format as they are.
Tensor round_narrow(const Tensor& weights, const NarrowFormat& format);

}  // namespace sprat
