#pragma once

#include "formats/pt2/aten/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/movement.h"

// What several files of translations use.

namespace sprat::pt2 {

// The size of an axis as an i64 scalar, even if it depends on the data.
Value* size_value(Builder& b, Value* x, int64_t axis);
// These also follow sizes that depend on the data.
Value* broadcast_like(Builder& b, Value* x, Value* like);
Value* reshape_like(Builder& b, Value* x, Value* like);

Value* flattened(Builder& b, Value* x);
// Rank 0 becomes [1], on which PyTorch lets operators along an axis work.
Value* at_least_vector(Builder& b, Value* x);
// Undoes that for a result, if `original` has rank 0.
Value* scalar_if(Builder& b, const Value* original, Value* result);
// The order that moves one axis, and keeps the order of the rest.
Ints order_moving(int64_t rank, int64_t from, int64_t to);
// x times the argument, if it is there.
Value* scaled_by(Call& c, Key key, Value* x);
// The p-norm, keeping the axes.
Value* vector_norm(Builder& b, Value* x, double p, const Ints& axes);
// Windows along `axis`, which is replaced by two: (window, place in the window).
Value* sliding_windows(Builder& b, Value* x, int64_t axis, int64_t size, int64_t step, int64_t dilation = 1);
PadMode pad_mode_named(std::string_view mode);
// As torch.nn.functional.pad: pairs for the last axes, last first. Negative ones crop.
Value* padded(Builder& b, Value* x, const Ints& pads, std::string_view mode, double value = 0);

View reshaping_view(Shape shape);
View permuting_view(const Ints& order);
View diagonal_view(const Type& type, int64_t offset, int64_t first_axis, int64_t second_axis);

// For a layer that behaves differently in training.
[[noreturn]] void refuse_training_mode();

}  // namespace sprat::pt2
