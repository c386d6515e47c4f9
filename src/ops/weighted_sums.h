#pragma once

#include "ops/linear.h"
#include "ops/window_lowering.h"

// Lowering sums of inputs times weights, which every layer with weights comes down to.

namespace sprat {

// A convolution of channels-last images. Operands that are not of rank 4 are rows of single pixels.
struct WeightedSums {
  Slot input;
  // [O, ..., I / groups]. Further sets may follow it in memory.
  Slot weights;
  Slot bias;
  Slot result;
  Activation activation;
  DynamicRange dynamic_range = DynamicRange::Off;
  int64_t groups = 1;
  // Absent for a fully connected layer, whose input is [rows, I].
  std::optional<WindowRecords> window;
  // The images are shared out evenly among the sets, in order.
  int64_t weight_sets = 1;
};

// Makes no call if there is no kernel for the types.
void lower_weighted_sums(const WeightedSums& layer, Program& program);

// Whether integer sums are scaled by sprat_rescale_wide, with an i64 bias. `bias` may be null.
bool has_wide_sums(const Type& input, const Type* bias);

// Quantized, with one scale or one for each index of axis 0.
bool is_quantized_by_rows(const Type& weights);

// The scale and zero point of each part of compact weights, as floats.
std::vector<float> scales_and_zero_points(const Type& weights);

// The record and the table of runtime/generic/dot.h that store sums in `result`'s type.
struct SumScaling {
  Record record;
  Slot table;
};
SumScaling sum_scaling(Program& program, const Type& input, const Type& weights, const Type& result,
                       const Activation& activation, bool is_wide);
Ints sum_scale_table(const Type& input, const Type& weights, const Type& result, bool is_wide);

// Checks that weights suit an input, as ops/linear.h says, and that an optional bias is [outputs].
void expect_weights(const Type& input, const Type& weights, const Type* bias, const Dim& outputs);

}  // namespace sprat
