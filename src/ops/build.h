#pragma once

#include "ir/builder.h"
#include "ops/elementwise.h"
#include "ops/reduction.h"

// Shorthands for adding common operators. Here axes may count from the end, and a call that would change nothing
// returns its input.

namespace sprat::build {

// A rank-0 constant with the element type and quantization of `like`.
Value* scalar(Builder& b, const Value* like, double real);
Value* ints(Builder& b, const Ints& values, ElementType element = ElementType::I64);
// A vector, or with `as_scalar` the one size at rank 0: a constant, or DimValues if a size is symbolic.
Value* dims(Builder& b, const Shape& values, ElementType element = ElementType::I64, bool as_scalar = false);
// A constant if it is small and static, else a Broadcast of a scalar.
Value* filled(Builder& b, const Type& type, double real);

Value* unary(Builder& b, UnaryKind kind, Value* x);
Value* binary(Builder& b, BinaryKind kind, Value* x, Value* y);
Value* binary(Builder& b, BinaryKind kind, Value* x, double y);
Value* add(Builder& b, Value* x, Value* y);
Value* sub(Builder& b, Value* x, Value* y);
Value* mul(Builder& b, Value* x, Value* y);
Value* div(Builder& b, Value* x, Value* y);
// Also for plain integers. Infinite bounds are left out.
Value* clamp(Builder& b, Value* x, double low, double high);
Value* select(Builder& b, Value* condition, Value* if_true, Value* if_false);
Value* cast(Builder& b, Value* x, ElementType to);

// One size may be -1. Sizes that are unknown in x are followed where they can be, else it throws Unsupported.
Value* reshape(Builder& b, Value* x, Shape shape);
// Removes axes of size 1, or inserts them; `axes` are places in the value of higher rank.
Value* squeeze(Builder& b, Value* x, Ints axes);
Value* unsqueeze(Builder& b, Value* x, Ints axes);
Value* raise_rank(Builder& b, Value* x, int64_t rank);
Value* transpose(Builder& b, Value* x, Ints order);
Value* swap_axes(Builder& b, Value* x, int64_t first, int64_t second);
Value* broadcast(Builder& b, Value* x, Shape shape);

// `size` elements of one axis, from `start`.
Value* slice(Builder& b, Value* x, int64_t axis, Dim start, Dim size, int64_t step = 1);
// x[start:end:step] on one axis, as in Python. On an open axis, bounds of 2^31 - 1 and beyond mean its ends; where
// the size depends on whether another bound is inside, the result is a DynamicSlice.
Value* python_slice(Builder& b, Value* x, int64_t axis, Dim start, Dim end, int64_t step = 1);
// x[index] on one axis, which goes away. The index may count from the end.
Value* take(Builder& b, Value* x, int64_t axis, Dim index);
Value* reverse(Builder& b, Value* x, int64_t axis);
Value* concat(Builder& b, const Values& parts, int64_t axis);
// Concatenates along a new axis.
Value* stack(Builder& b, const Values& parts, int64_t axis);
Values split(Builder& b, Value* x, int64_t axis, Shape sizes);
// Constant indices may be negative, and others if `may_be_negative`.
Value* gather(Builder& b, Value* x, Value* indices, int64_t axis, bool may_be_negative = false);

Value* reduce(Builder& b, ReduceKind kind, Value* x, Ints axes, bool keep_axes = true);
// NumPy's matmul, vectors included.
Value* matmul(Builder& b, Value* x, Value* y);

}  // namespace sprat::build
