#pragma once

#include "passes/optimizer.h"

namespace sprat {

// Runs narrow_ports, then fuse_qdq where the source simulates integers in floats and the target has them, then
// fit_arithmetic. If that changed the arithmetic and `measures` is set, returns the signal to noise against the source,
// in dB.
std::optional<double> use_integer_operators(Model& model, const Target& target, Optimizer& optimizer, bool measures,
                                            Notes& notes);

}  // namespace sprat
