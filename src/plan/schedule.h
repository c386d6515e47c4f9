#pragma once

#include "plan/workload.h"

namespace sprat::plan {

// An order of the tasks that keeps few bytes alive at once. It is the given order unless a search finds a lower peak.
std::vector<TaskId> schedule(const Workload& workload);

}  // namespace sprat::plan
