#pragma once

#include "ir/builder.h"
#include "ops/movement.h"

// Forms of operators for sizes that are values. Whatever can be known when compiling still folds.

namespace sprat::build {

// A short vector of integers, with unknown for the elements that are only known at run time.
Shape size_list(const Value& sizes);
// An i64 scalar.
Value* size_of_axis(Builder& b, Value* x, int64_t axis);
// 0, 1, ..., count - 1, for an i64 scalar.
Value* positions_below(Builder& b, Value* count);

// The pads are i64 scalars, and may be negative.
Value* pad_axis_at_run_time(Builder& b, Value* x, int64_t axis, Value* before, Value* after, PadMode mode,
                            double value);
Value* tile_at_run_time(Builder& b, Value* x, Value* repeats);
// The values and the indices. Throws Unsupported if nothing bounds the count.
Values top_k_at_run_time(Builder& b, Value* x, int64_t axis, Value* count, bool largest);

}  // namespace sprat::build
