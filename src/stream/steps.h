#pragma once

#include "stream/plan.h"
#include "stream/timing.h"

namespace sprat::stream {

struct Streamed {
  std::shared_ptr<Graph> graph;
  Timing timing;
};

// The graph that takes one step in each run. From its start, it gives exactly what `window` gives: the same
// operators meet the same numbers. For `uses_rings`, see Memory.
Streamed in_steps(const Graph& window, const Plan& plan, bool uses_rings);

}  // namespace sprat::stream
