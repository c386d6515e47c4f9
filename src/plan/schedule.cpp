#include "plan/schedule.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

namespace sprat::plan {
namespace {

// A beam search over the sets of tasks that have run. Joined buffers count once, as their block.
class Scheduler {
 public:
  explicit Scheduler(const Workload& workload)
      : workload_(workload), users_(workload.tasks.size()), blocks_(workload.tasks.size()) {
    std::vector<std::optional<TaskId>> writer(workload.buffers.size());
    start_.waiting.resize(workload.tasks.size());
    start_.uses_left.resize(workload.buffers.size());
    for (TaskId task = 0; task < workload.tasks.size(); ++task) {
      std::set<BufferId> touched;
      for (const Read& read : workload.tasks[task].reads) {
        touched.insert(workload.block_of(read.buffer));
        if (!writer[read.buffer]) continue;
        users_[*writer[read.buffer]].push_back(task);
        ++start_.waiting[task];
      }
      for (const BufferId written : workload.tasks[task].writes) {
        writer[written] = task;
        touched.insert(workload.block_of(written));
      }
      blocks_[task].assign(touched.begin(), touched.end());
      for (const BufferId block : touched) ++start_.uses_left[block];
      if (start_.waiting[task] == 0) start_.ready.push_back(task);
    }
    for (const BufferId output : workload.outputs) ++start_.uses_left[workload.block_of(output)];
    start_.is_alive.resize(workload.buffers.size());
    for (const BufferId input : workload.inputs) bring_to_life(start_, workload.block_of(input));
  }

  std::vector<TaskId> best_order() const {
    const auto count = std::ssize(workload_.tasks);
    Progress given = start_;
    bool has_choice = false;
    for (TaskId task = 0; task < workload_.tasks.size(); ++task) {
      has_choice |= given.ready.size() > 1;
      run(given, task);
    }
    if (!has_choice || count > kMostTasks) return given.order;

    const int64_t width = std::clamp<int64_t>(kWork / (count * count), 1, kWidestBeam);
    std::vector<Progress> beam = {start_};
    for (int64_t step = 0; step < count; ++step) beam = advance(beam, width);
    return beam.front().peak < given.peak ? beam.front().order : given.order;
  }

 private:
  static constexpr int64_t kMostTasks = 4000;
  static constexpr int64_t kWork = 4'000'000;
  static constexpr int64_t kWidestBeam = 32;

  struct Progress {
    std::vector<TaskId> order, ready;
    std::vector<int32_t> waiting, uses_left;
    std::vector<uint8_t> is_alive;
    int64_t alive = 0, peak = 0;
    uint64_t set_hash = 0;
  };

  static uint64_t hash_of(TaskId task) {
    const uint64_t mixed = (task + 1) * 0x9E3779B97F4A7C15ULL;
    return (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9ULL;
  }

  void bring_to_life(Progress& progress, BufferId block) const {
    if (progress.is_alive[block] == 0) progress.alive += workload_.buffers[block].bytes;
    progress.is_alive[block] = 1;
  }

  // The peak so far, and the bytes that stay alive, if `task` ran next.
  std::pair<int64_t, int64_t> effect(const Progress& progress, TaskId task) const {
    int64_t during = progress.alive;
    int64_t freed = 0;
    for (const BufferId block : blocks_[task]) {
      if (progress.is_alive[block] == 0) during += workload_.buffers[block].bytes;
      if (progress.uses_left[block] == 1) freed += workload_.buffers[block].bytes;
    }
    const Task& next = workload_.tasks[task];
    int64_t shared = 0;
    for (const Read& read : next.reads) {
      if (!read.lead || progress.uses_left[workload_.block_of(read.buffer)] != 1) continue;
      const int64_t written = workload_.buffers[next.writes[0]].bytes;
      shared = std::max(shared, std::min(workload_.buffers[read.buffer].bytes, written - *read.lead));
    }
    return {std::max(progress.peak, during + next.scratch - shared), during - freed};
  }

  void run(Progress& progress, TaskId task) const {
    std::tie(progress.peak, progress.alive) = effect(progress, task);
    for (const BufferId block : blocks_[task]) progress.is_alive[block] = --progress.uses_left[block] > 0 ? 1 : 0;
    std::erase(progress.ready, task);
    for (const TaskId user : users_[task]) {
      if (--progress.waiting[user] == 0) progress.ready.push_back(user);
    }
    progress.order.push_back(task);
    progress.set_hash += hash_of(task);
  }

  std::vector<Progress> advance(const std::vector<Progress>& beam, int64_t width) const {
    std::vector<std::tuple<std::pair<int64_t, int64_t>, size_t, TaskId>> moves;
    for (size_t from = 0; from < beam.size(); ++from) {
      for (const TaskId task : beam[from].ready) moves.emplace_back(effect(beam[from], task), from, task);
    }
    std::ranges::sort(moves);

    std::vector<Progress> next;
    std::set<uint64_t> seen;
    for (const auto& [bytes, from, task] : moves) {
      if (std::ssize(next) == width) break;
      if (!seen.insert(beam[from].set_hash + hash_of(task)).second) continue;
      next.push_back(beam[from]);
      run(next.back(), task);
    }
    return next;
  }

  const Workload& workload_;
  std::vector<std::vector<TaskId>> users_;
  std::vector<std::vector<BufferId>> blocks_;
  Progress start_;
};

}  // namespace

std::vector<TaskId> schedule(const Workload& workload) { return Scheduler(workload).best_order(); }

}  // namespace sprat::plan
