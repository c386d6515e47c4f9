#pragma once

#include "formats/tflite/file/file.h"

// Between the tensors of a file and Sprat's types and constants.

namespace sprat::tflite {

// Whether Sprat has a type for it. A complex number does not count, though type_of makes it a last axis of two.
bool is_plain_data(const FileTensor& tensor);

// With the sizes of `shape`, none of them open. Throws Malformed or Unsupported.
Type type_of(const FileTensor& tensor, const Subgraph& graph);

// The content, unpacked and dense.
Tensor constant_of(const FileTensor& tensor, const Subgraph& graph);

TensorType tensor_type(ElementType element);

// Open sizes count as the examples say, or else as 1. Scales for blocks are left to the caller.
FileTensor file_tensor(const Type& type, const DimBindings& examples = {});
// Packs values of 4 bits or fewer.
FileTensor file_tensor(const Tensor& constant);

}  // namespace sprat::tflite
