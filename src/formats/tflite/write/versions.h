#pragma once

#include "formats/tflite/file/file.h"

namespace sprat::tflite {

// The first version of the operator that has all that this use of it needs.
int64_t lowest_version(const FileOperator& op, const Subgraph& graph);

}  // namespace sprat::tflite
