#pragma once

#include "formats/c/writer.h"

namespace sprat::bench {

struct BuildOptions {
  // "gcc" or "clang".
  std::string compiler = "gcc";
  // For the model's source, separated by spaces.
  std::string c_flags = "-O2";
};

// What is known depends on the target: nanoseconds on the host, instructions on a board, and cycles on the Cortex-M4.
struct Cost {
  std::optional<int64_t> instructions, cycles, nanoseconds;

  // The one that says most about the time.
  int64_t best_measure() const { return cycles.value_or(instructions.value_or(nanoseconds.value_or(0))); }
};

struct Measurement {
  std::vector<CLayer> layers;
  // For one run: each layer's, and the total, which includes the calls between them.
  std::vector<Cost> layer_costs;
  Cost cost;
  Footprint declared;
  // Only on a board. Flash includes the library routines that the model calls.
  std::optional<int64_t> stack, ram, flash;
  int64_t samples = 0;
  // Of the worst output against the executor's generic kernels; infinite if all are identical.
  double signal_to_noise_db = 0;
};

// The signal to noise that generated C must reach against the executor. Integers must be exact. Floats are added in
// another order on the device, and may then be rounded to other integers.
double least_agreement_db(const Graph& graph);

// Writes the graph as C, builds it, and runs it on seeded samples. Throws Usage if a tool is missing, and CheckFailed
// if the build or the run fails, or the answers are not the executor's.
Measurement measure(const Graph& graph, COptions options, const BuildOptions& build);

}  // namespace sprat::bench
