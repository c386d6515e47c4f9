#pragma once

#include "plan/stage.h"

namespace sprat::plan {

// Scratch and carried memory start at multiples of this.
inline constexpr int64_t kScratchAlignment = 8;

struct Plan {
  std::vector<Stage> stages;
  // In the arena: for each buffer, and for each task's scratch and carried memory.
  std::vector<int64_t> offsets;
  std::vector<int64_t> scratch_offsets;
  std::vector<int64_t> carry_offsets;
  // For each buffer, the rows of its ring, or 0 if it is whole.
  std::vector<int64_t> ring_rows;
  int64_t arena_bytes = 0;
  // No placement of these stages' buffers is smaller.
  int64_t lower_bound = 0;
  // What the fullest stage needs by itself.
  int64_t fullest_bytes = 0;
  size_t fullest_stage = 0;
  double cost = 0;
};

// The fastest plan whose arena fits the budget, or the smallest if none does; so 0 asks for the smallest. With no
// budget, the smallest that is all but as fast as the fastest.
Plan make_plan(const Workload& workload, std::optional<int64_t> budget);

}  // namespace sprat::plan
