#pragma once

#include <optional>

#include "ops/fixed_point.h"
#include "ops/program.h"

// The structs that elementwise and line kernels take, and questions that choose among those kernels.

namespace sprat {

// Quantized per tensor, in 8 or 16 bits.
bool is_narrow_quantized(const Type& type);
// Quantized per tensor, with nearly this scale and exactly this zero point.
bool has_quantization(const Type& type, float scale, int64_t zero_point);

// A sprat_coding, for a type that has a stored_format(). The zero point is 0 unless it is quantized per tensor.
Record coding_of(const Type& type);
// With the range narrowed to what `activation` lets through.
Record coding_of(const Type& type, const Activation& activation);

// A sprat_lines, or nothing if an axis longer than 1 lies between the `axes`.
std::optional<Record> lines_along(const Type& type, const Ints& axes);
Record lines_along(const Type& type, int64_t axis);
// How many elements differ only in their `axes`.
int64_t count_along(const Type& type, const Ints& axes);

// x's scale times `slope`, over y's, for functions of one value. For uint8 it is worked out in float, as in LiteRT.
FixedScale slope_scale(const Type& x, const Type& y, float slope = 1);

// From one quantization to another, with `negative` in place of `positive` below the zero point.
void call_rescale(Program& program, FixedScale positive, FixedScale negative, const Activation& activation = {});

}  // namespace sprat
