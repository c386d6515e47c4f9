#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace sprat {

// The cores that this process may use, or the environment's SPRAT_THREADS.
size_t thread_count();

// Calls task(0) to task(count - 1) on all threads, in no fixed order, and waits. If some throw, it throws the error of
// the lowest index. Inside a task, or while another thread has the pool, it runs them on the caller's thread.
void parallel_for(size_t count, const std::function<void(size_t)>& task);

// Cuts 0..count into ranges of `grain`, whatever the number of threads, and calls task(first, end) for each.
void parallel_ranges(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& task);

// Which thread this is, below thread_count(): an index for what each thread keeps across the tasks of one loop.
size_t thread_index();

}  // namespace sprat
