#pragma once

#include "compose/read_options.h"
#include "ir/model.h"

namespace sprat::onnx {

// ONNX has no magic number, so this only asks whether the file begins as a model does.
bool looks_like_onnx(const Bytes& file);

// Quantized operators arrive as Dequantize, a float operator and Quantize, which is how ONNX defines them.
Model read(const Bytes& file, const ReadOptions& options, Notes& notes);

// Sorted.
std::vector<std::string> known_operators();

}  // namespace sprat::onnx
