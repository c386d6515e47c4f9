#pragma once

#include <string>

#include "ir/graph.h"

namespace sprat::bench {

// C that boots an emulated board, calls main, and ends the emulator with its result. It defines ask_host.
std::string_view startup_text();

// A C program around model.h. It reads samples from the file `inputs` until they end, and writes the results to
// `outputs`. To `figures` it writes 64-bit numbers: on a board, the stack that each run took; on the host, where it
// needs the hooks, each layer's nanoseconds in each run.
std::string harness_text(const Graph& graph, bool on_board);

}  // namespace sprat::bench
