#pragma once

#include "ir/graph.h"

namespace sprat {

// Only the executor and C have the front ends' kernels. This builds them from operators that other runtimes have,
// which compute in float. It must come after quantizing, which would ruin those.
// Returns the steps whose arithmetic changed by more than a float's rounding.
std::vector<std::string> use_standard_operators(Graph& graph);

}  // namespace sprat
