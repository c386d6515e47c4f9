#pragma once

#include "formats/tflite/file/file.h"
#include "support/notes.h"
#include "targets/target.h"

namespace sprat::tflite {

// The model as builtin operators, which point back to its nodes. Throws Unsupported, listing all that has no builtin.
File lower(const Model& model, const Target& target, Notes& notes);

}  // namespace sprat::tflite
