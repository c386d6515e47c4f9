#pragma once

#include "ir/builder.h"

// Every gather and scatter picks rows of a matrix: its data, with the indexed axes as one and the others as one.

namespace sprat::legalize {

// Indices as i32, counted from the start of an axis of that size.
Value* from_the_start(Builder& b, Value* indices, const Dim& size, bool wraps);

// The rows that GatherElements reads, with the shape of the indices. Each row is one element.
Value* element_rows(Builder& b, const Value* data, Value* indices, int64_t axis, bool wraps);

// The rows that GatherNd reads, with the shape of the indices less their last axis.
Value* tuple_rows(Builder& b, const Value* data, Value* indices, int64_t batch_axes, bool wraps);

}  // namespace sprat::legalize
