#pragma once

#include "ir/builder.h"

// Sliding windows over channels-first values, [N, C, spatial axes...], as PyTorch and ONNX define them.
// There may be 1 to 3 spatial axes. Weights may be quantized or computed; a bias may be null.

namespace sprat::build {

// SAME padding, and the end that takes the odd element.
enum class AutoPad : uint8_t { None, SameUpper, SameLower };

// Each list has one entry for each spatial axis, or is empty for strides and dilations of 1 and no padding.
struct Sliding {
  Ints strides;
  Ints dilations;
  Ints pads_before;
  Ints pads_after;
  AutoPad auto_pad = AutoPad::None;
};

// Weights are [O, I / groups, kernel...].
Value* convolution(Builder& b, Value* x, Value* weights, Value* bias, const Sliding& sliding, int64_t groups);

// Weights are [I, O / groups, kernel...]. The pads crop the output, and `output_padding`, which may be empty, extends
// its end. With auto_pad, each size is cropped to the input's times the stride.
Value* transposed_convolution(Builder& b, Value* x, Value* weights, Value* bias, const Sliding& sliding, int64_t groups,
                              const Ints& output_padding = {});

// Adds up the windows x [N, C * taps, windows] where they overlap in an image [N, C, sizes...].
Value* columns_to_image(Builder& b, Value* x, const Ints& sizes, const Ints& kernel, const Sliding& sliding);

struct Pooling {
  Ints kernel;
  Sliding sliding;
  // Keeps a last window that hangs over the end, unless it starts in the padding.
  bool ceil_mode = false;
  // An average's divisor counts the pads, though never the overhang of ceil_mode.
  bool count_padding = false;
};

Value* max_pool(Builder& b, Value* x, const Pooling& pooling);
Value* average_pool(Builder& b, Value* x, const Pooling& pooling);
// The sum of each window, for divisors of another kind.
Value* sum_pool(Builder& b, Value* x, const Pooling& pooling);
// Where each window's first maximum is, as an i64 row-major index into the spatial axes. Needs fixed spatial sizes.
Value* max_pool_indices(Builder& b, Value* x, const Pooling& pooling);

// Output i of n covers the inputs from floor(i * size / n) up to ceil((i + 1) * size / n).
Value* adaptive_max_pool(Builder& b, Value* x, const Shape& sizes);
Value* adaptive_average_pool(Builder& b, Value* x, const Shape& sizes);

}  // namespace sprat::build
