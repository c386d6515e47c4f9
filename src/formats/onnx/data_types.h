#pragma once

#include "ir/type.h"

namespace sprat::onnx {

// The element of a TensorProto.DataType. Types narrower than a byte give their width as `bits`; the others give 0.
struct DataType {
  ElementType element = ElementType::F32;
  int64_t bits = 0;
};

// Throws Unsupported for strings, complex numbers and small floats.
DataType decode_data_type(int64_t code);
// Also refuses types narrower than a byte.
ElementType decode_element_type(int64_t code);
int64_t encode_data_type(DataType type);

}  // namespace sprat::onnx
