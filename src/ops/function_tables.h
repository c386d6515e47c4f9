#pragma once

#include <functional>

#include "ir/tensor.h"

// Tables from which kernels read or interpolate a function. They hold the same numbers as TFLite's.

namespace sprat {

// For sprat_map_bytes. `function` takes and gives stored values less their zero points; its results saturate.
Tensor byte_table(const Type& input, const Type& result, const std::function<int32_t(int32_t)>& function);

// For sprat_interpolate, from int16 values of that scale and zero point to ones whose zero point is 0.
Tensor interpolation_table(float scale, int32_t zero_point, float result_scale,
                           const std::function<float(float)>& function);

// For sprat_sigmoid_or_tanh_i16.
Tensor sigmoid_table();

}  // namespace sprat
