#pragma once

#include <span>

#include "plan/workload.h"

namespace sprat::plan {

// One step of one of a stage's tasks, by its place among them.
struct Step {
  int32_t member = 0;
  int32_t row = 0;
};

// A buffer that exists only inside a stage, where row y lives in slot y % rows.
struct Ring {
  BufferId buffer = 0;
  int64_t rows = 0;
};

// `output` may overlap `input`, which the stage uses up, if it starts at least `lead` bytes earlier.
struct Overlap {
  BufferId output = 0;
  BufferId input = 0;
  int64_t lead = 0;
};

// Neighbours in the schedule that run together: one task whole, or any number with their steps interleaved.
struct Stage {
  std::vector<TaskId> tasks;
  // Empty if the one task runs whole.
  std::vector<Step> steps;
  std::vector<Ring> rings;
  std::vector<Overlap> overlaps;
  // The tasks take turns with it.
  int64_t scratch = 0;
  double cost = 0;
  // The fewest bytes that it needs beyond those that are alive when it starts.
  int64_t added_bytes = 0;
};

Stage whole_stage(const Workload& workload, const Lifetimes& lifetimes, TaskId task, int64_t place);

// The tasks, of which the first has that place in the schedule, must all have steps. Each row is computed once, when
// it is first needed.
Stage stepped_stage(const Workload& workload, const Lifetimes& lifetimes, std::span<const TaskId> tasks, int64_t place);

}  // namespace sprat::plan
