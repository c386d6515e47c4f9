#pragma once

#include "support/notes.h"
#include "targets/target.h"

namespace sprat::tflite {

// The pieces of a TFLite or Circle file, as the target says, for a model that is legal for it. What its runtime would
// leave to the CPU, or fail on, goes to the notes. Throws Unsupported for nodes that the format cannot hold.
std::vector<Bytes> write(const Model& model, const Target& target, Notes& notes);

}  // namespace sprat::tflite
