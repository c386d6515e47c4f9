#include "support/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/interrupt.h"

namespace sprat {
namespace {

thread_local size_t this_thread_index = 0;
thread_local bool inside_task = false;

size_t usable_cores() {
  constexpr long kMostThreads = 64;
  if (const char* setting = std::getenv("SPRAT_THREADS")) {
    return std::clamp(std::strtol(setting, nullptr, 10), 1L, kMostThreads);
  }
  long cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return std::clamp(cores, 1L, kMostThreads);
}

// Layers follow each other within microseconds, which is less than waking a thread takes.
template <class Condition>
void spin_briefly(Condition is_ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(60);
  while (!is_ready() && std::chrono::steady_clock::now() < deadline) continue;
}

class ThreadPool {
 public:
  ThreadPool() {
    try {
      for (size_t index = 1; index < thread_count(); ++index) workers_.emplace_back([this, index] { serve(index); });
    } catch (const std::system_error&) {
      return;  // Fewer threads give the same answers.
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    publish([&] { stopping_ = true; });
    for (std::thread& worker : workers_) worker.join();
  }

  // False if another thread has the pool.
  bool try_run(size_t count, const std::function<void(size_t)>& task) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return false;
    Loop loop = {task, count};
    publish([&] { loop_ = &loop; });
    work_on(loop);
    {
      const std::lock_guard lock(mutex_);
      loop_ = nullptr;
    }
    spin_briefly([&] { return busy_ == 0; });
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return busy_ == 0; });
    if (loop.error) std::rethrow_exception(loop.error);
    return true;
  }

 private:
  struct Loop {
    const std::function<void(size_t)>& task;
    size_t count = 0;
    std::atomic<size_t> next = 0;
    std::exception_ptr error;
    size_t error_index = SIZE_MAX;
  };

  template <class Change>
  void publish(Change change) {
    {
      const std::lock_guard lock(mutex_);
      change();
      ++generation_;
    }
    started_.notify_all();
  }

  void work_on(Loop& loop) {
    inside_task = true;
    for (size_t index = loop.next++; index < loop.count; index = loop.next++) {
      try {
        loop.task(index);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        loop.next = loop.count;
        if (index > loop.error_index) continue;
        loop.error = std::current_exception();
        loop.error_index = index;
      }
    }
    inside_task = false;
  }

  void serve(size_t index) {
    this_thread_index = index;
    for (uint64_t seen = 0;;) {
      spin_briefly([&] { return generation_ != seen; });
      std::unique_lock lock(mutex_);
      started_.wait(lock, [&] { return generation_ != seen; });
      if (stopping_) return;
      seen = generation_;
      Loop* loop = loop_;
      if (loop == nullptr) continue;
      ++busy_;
      lock.unlock();
      work_on(*loop);
      lock.lock();
      if (--busy_ == 0) finished_.notify_one();
    }
  }

  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  Loop* loop_ = nullptr;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<size_t> busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace

size_t thread_count() {
  static const size_t count = usable_cores();
  return count;
}

size_t thread_index() { return this_thread_index; }

void parallel_for(size_t count, const std::function<void(size_t)>& task) {
  if (count > 1 && !inside_task && thread_count() > 1) {
    static ThreadPool pool;
    // Only the calling thread hears of an interrupt, so it tells the others.
    std::atomic<bool> interrupted = false;
    const auto unless_interrupted = [&](size_t index) {
      try {
        check_interrupt();
        if (!interrupted) task(index);
      } catch (const Interrupted&) {
        interrupted = true;
        throw;
      }
    };
    if (pool.try_run(count, unless_interrupted)) return;
  }
  for (size_t index = 0; index < count; ++index) {
    check_interrupt();
    task(index);
  }
}

void parallel_ranges(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& task) {
  grain = std::max<int64_t>(grain, 1);
  parallel_for((count + grain - 1) / grain, [&](size_t index) {
    const int64_t first = static_cast<int64_t>(index) * grain;
    task(first, std::min(count, first + grain));
  });
}

}  // namespace sprat
