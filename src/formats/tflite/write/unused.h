#pragma once

#include "formats/tflite/file/file.h"

namespace sprat::tflite {

// Removes the operators whose outputs nothing reads, unless they have effects, and the tensors that nothing names.
void drop_unused(Subgraph& graph);

}  // namespace sprat::tflite
