#pragma once

#include "execute/executor.h"

// What of a graph can be tried out.

namespace sprat {

// For runs that nobody asked for, which must end soon.
inline constexpr ExecutorOptions kTrialRun = {.loop_step_limit = 20'000};

inline constexpr ExecutorOptions kAroundOpaque = {.skips_opaque = true};

// Whether one run would need gigabytes or minutes.
bool is_too_large_to_try(const Graph& graph);

// For each value id, whether it depends on an Opaque node.
std::vector<bool> behind_opaque(const Graph& graph);

// A copy without all that depends on an Opaque node, and without the public outputs that `drop` marks. The values that
// the first Opaque nodes read become further outputs, named after the node.
std::shared_ptr<Graph> runnable_part(const Graph& graph, const std::vector<bool>& drop = {});

}  // namespace sprat
