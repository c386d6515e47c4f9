#pragma once

#include "support/notes.h"
#include "targets/target.h"

namespace sprat::tflite {

struct Written {
  std::vector<Bytes> pieces;
  // Some nodes take several.
  int64_t operators = 0;
};

// A TFLite or Circle file, as the target says, for a model that is legal for it. What its runtime would
// leave to the CPU, or fail on, goes to the notes. Throws Unsupported for nodes that the format cannot hold.
Written write(const Model& model, const Target& target, Notes& notes);

}  // namespace sprat::tflite
