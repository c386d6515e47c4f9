#pragma once

#include "ir/builder.h"

// Values that follow from positions. Sizes may be symbolic.

namespace sprat::build {

// 0, 1, ..., count - 1
Value* iota(Builder& b, const Dim& count, ElementType element = ElementType::I64);

// Bool [rows, columns]: column - row, compared with the integer scalar `diagonal`.
enum class Band : uint8_t { Lower, Diagonal, Upper };
Value* band_mask(Builder& b, const Dim& rows, const Dim& columns, Band band, Value* diagonal);
// Zeroes what lies outside the band in the last two axes: tril and triu.
Value* keep_band(Builder& b, Value* x, Band band, Value* diagonal);

// Bool, with a new axis of `depth` at `axis` of the result. An index outside [0, depth) sets nothing.
Value* one_hot(Builder& b, Value* indices, const Dim& depth, int64_t axis = -1);

// Each element of an axis, `times` times in a row.
Value* repeat_each(Builder& b, Value* x, int64_t axis, const Dim& times);

}  // namespace sprat::build
