#pragma once

#include "driver/output.h"

namespace sprat {

// A CMake project in `folder`: the generated C, a self-test with vectors from the executor, and what an emulated board
// needs to run it.
std::vector<OutputFile> firmware_project(const std::string& folder, const Graph& graph, const EncodedModel& encoded,
                                         const Target& target);

}  // namespace sprat
