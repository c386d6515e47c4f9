#pragma once

#include "ir/fields.h"

// The compile-time half of TFLite's integer arithmetic. The run-time half is runtime/generic/fixed_point.h.

namespace sprat {

// real = multiplier / 2^31 * 2^shift, with the multiplier in [2^30, 2^31) or 0.
struct FixedScale {
  int32_t multiplier = 0;
  int32_t shift = 0;
};

// Throws Unsupported if the shift would be above 30.
FixedScale to_fixed_scale(double real);

struct StoredRange {
  int32_t low = 0;
  int32_t high = 0;
};

// The stored values of a quantized result that `activation` lets through.
StoredRange stored_range(const Activation& activation, const Type& result);

// For each output channel of an operator with weights, input scale x weight scale / result scale.
std::vector<FixedScale> channel_scales(const Type& input, const Type& weights, const Type& result);

// Add and Sub: each (input - zero point) << left_shift is scaled by its own FixedScale, and their sum by the result's.
struct AddScales {
  int32_t left_shift = 0;
  FixedScale a;
  FixedScale b;
  FixedScale result;
};
AddScales add_scales(const Type& a, const Type& b, const Type& result);

// Mul: for the product of the inputs less their zero points.
FixedScale mul_scale(const Type& a, const Type& b, const Type& result);

// Mean: for the sum of `count` inputs less their zero point.
FixedScale mean_scale(const Type& input, const Type& result, int64_t count);

}  // namespace sprat
