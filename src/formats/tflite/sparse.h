#pragma once

#include "formats/tflite/file/file.h"

namespace sprat::tflite {

// Elements that are not stored have all bits 0. Throws Malformed if the levels do not fit the type or the values.
Tensor densified(const Type& type, const Sparsity& sparsity, const Bytes& values);

// Stores only the elements that are not 0, with the last axis compressed, if that saves a quarter. Says whether it did.
bool sparsify(FileTensor& tensor);

}  // namespace sprat::tflite
