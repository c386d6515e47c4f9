#pragma once

#include "formats/onnx/read/call.h"

namespace sprat::onnx {

// Where a node has the scale and the zero point of a value. Several scales run along `axis`.
struct ScaleInputs {
  size_t scale = 0;
  size_t zero_point = scale + 1;
  int64_t axis = 1;
  int64_t block_size = 0;
};

// These give Dequantize and Quantize nodes where the scales are constant, and plain arithmetic elsewhere.

// To f32.
Value* dequantize_input(Call& c, size_t index, const ScaleInputs& where);
// For the usual order: the value, its scale, its zero point.
inline Value* dequantize_input(Call& c, size_t index) { return dequantize_input(c, index, {index + 1}); }
// To the zero point's type or, if there is none, to `otherwise`.
Value* quantize_value(Call& c, Value* x, const ScaleInputs& where, const Type& otherwise = {ElementType::U8});

// Takes integers, with or without scales, as having these.
Value* dequantize_as(Builder& b, Value* stored, Quantization parameters);

}  // namespace sprat::onnx
