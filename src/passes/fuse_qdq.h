#pragma once

#include "support/notes.h"
#include "targets/target.h"

namespace sprat {

// Turns float operators between Dequantize and Quantize nodes into integer operators with the same scales. Integer
// kernels round in their own way, so results may move by a step, and a note says so. The interface stays as it is.
// Returns whether any arithmetic changed.
bool fuse_qdq(Model& model, const Target& target, Notes& notes);

}  // namespace sprat
