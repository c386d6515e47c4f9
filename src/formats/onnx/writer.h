#pragma once

#include "ir/model.h"
#include "support/file.h"
#include "support/notes.h"

namespace sprat::onnx {

// Uses opset 18, or a later one where an operator or type needs it. Integer operators become float ones between
// DequantizeLinear and QuantizeLinear, and states become inputs and outputs; it notes both.
// Throws Unsupported, listing every node that ONNX cannot express.
// Past 2 GB, the weights go to a second file, whose path is the first's with ".data" added.
std::vector<OutputFile> write(const Model& model, const std::string& path, Notes& notes);

}  // namespace sprat::onnx
