#pragma once

#include "ir/builder.h"

// Normalization layers. Those that have channels have them on axis 1.

namespace sprat::build {

// A learned scale and shift. Either may be null.
struct Affine {
  Value* scale = nullptr;
  Value* shift = nullptr;
};

// A vector, shaped so that it broadcasts along axis 1 of `x`.
Value* along_channels(Builder& b, Value* vector, const Value* x);

// These take vectors with an element for each channel. A FoldingBuilder leaves one Mul and one Add of a batch norm.
Value* batch_norm(Builder& b, Value* x, Value* mean, Value* variance, Affine affine, double epsilon);
Value* instance_norm(Builder& b, Value* x, Affine affine, double epsilon);
Value* group_norm(Builder& b, Value* x, int64_t groups, Affine affine, double epsilon);

// These act on the axes from `first_axis` on, which may count from the end. The scale and shift broadcast.
Value* layer_norm(Builder& b, Value* x, int64_t first_axis, Affine affine, double epsilon);
Value* rms_norm(Builder& b, Value* x, int64_t first_axis, Value* scale, double epsilon);

// The sum of squared deviations from the mean, over (count - correction). It keeps the axes.
Value* variance(Builder& b, Value* x, const Ints& axes, double correction = 0);
// log(sum(exp(x))), without overflow. It keeps the axes.
Value* log_sum_exp(Builder& b, Value* x, const Ints& axes);

}  // namespace sprat::build
