#include "plan/stage.h"

#include <algorithm>

namespace sprat::plan {
namespace {

// The sum of the outputs, rings and scratch, less the most that the overlaps could save.
int64_t count_added_bytes(const Workload& workload, const Stage& stage) {
  int64_t added = stage.scratch;
  for (const TaskId id : stage.tasks) {
    const Task& task = workload.tasks[id];
    if (task.is_view) continue;
    if (!stage.steps.empty()) added += task.carry;
    for (const BufferId written : task.writes) {
      const Buffer& buffer = workload.buffers[written];
      const auto ring = std::ranges::find(stage.rings, written, &Ring::buffer);
      int64_t inputs = 0;
      int64_t least_lead = buffer.bytes;
      for (const Overlap& overlap : stage.overlaps) {
        if (overlap.output != written) continue;
        inputs += workload.buffers[overlap.input].bytes;
        least_lead = std::clamp<int64_t>(overlap.lead, 0, least_lead);
      }
      added += ring != stage.rings.end() ? ring->rows * buffer.pitch() : std::max(least_lead, buffer.bytes - inputs);
    }
  }
  return added;
}

// Plays the steps of a stage through, noting how far each writer gets ahead of the slowest reader.
class Rehearsal {
 public:
  Rehearsal(const Workload& workload, const Lifetimes& lifetimes, std::span<const TaskId> tasks, int64_t place)
      : workload_(workload), members_(tasks.size()) {
    const int64_t end = place + std::ssize(tasks);
    for (size_t index = 0; index < tasks.size(); ++index) {
      Member& member = members_[index];
      member.task = &workload.tasks[tasks[index]];
      member.output = member.task->writes[0];
      member.is_ring = lifetimes.dies[member.output] < end && lifetimes.dies[member.output] > place + int64_t(index) &&
                       member.task->carry == 0 && !workload.is_joined(member.output);
      for (const Read& read : member.task->reads) {
        const int64_t writer = lifetimes.born[read.buffer] - place;
        member.writers.push_back(writer);
        if (writer >= 0) {
          members_[writer].readers.push_back({index, &read});
        } else if (lifetimes.dies[read.buffer] < end) {
          auto input = std::ranges::find(inputs_, read.buffer, &Input::buffer);
          if (input == inputs_.end()) input = inputs_.insert(input, {read.buffer, {}, {}});
          input->readers.push_back({index, &read});
          input->leads.resize(tasks.size(), kNoLimit);
        }
      }
    }
  }

  void play(Stage& stage) {
    for (std::optional<size_t> next = furthest_behind(); next; next = furthest_behind()) step(*next, stage.steps);
    for (size_t index = 0; index < members_.size(); ++index) {
      const Member& member = members_[index];
      if (member.is_ring) {
        stage.rings.push_back({member.output, member.ring_rows});
        continue;
      }
      for (const Input& input : inputs_) {
        const int64_t lead = std::max(input.leads[index], -workload_.buffers[input.buffer].bytes);
        stage.overlaps.push_back({member.output, input.buffer, lead});
      }
    }
  }

 private:
  static constexpr int64_t kNoLimit = INT64_MIN;

  struct Reader {
    size_t member;
    const Read* read;
  };
  struct Member {
    const Task* task = nullptr;
    BufferId output = 0;
    std::vector<int64_t> writers;  // of each read; negative if outside
    std::vector<Reader> readers;
    bool is_ring = false;
    int64_t ring_rows = 1;
    int64_t done = 0;
  };
  struct Input {
    BufferId buffer;
    std::vector<Reader> readers;
    std::vector<int64_t> leads;  // for each member
  };

  // Among the members whose output is wanted in full. The last wins a tie, and pulls the others along.
  std::optional<size_t> furthest_behind() const {
    std::optional<size_t> found;
    for (size_t index = 0; index < members_.size(); ++index) {
      const Member& member = members_[index];
      if (member.is_ring || member.done == member.task->steps) continue;
      if (!found || member.done * members_[*found].task->steps <= members_[*found].done * member.task->steps) {
        found = index;
      }
    }
    return found;
  }

  // The first row that any reader still needs, or nothing if all have finished.
  std::optional<int64_t> first_needed(const std::vector<Reader>& readers) const {
    std::optional<int64_t> first;
    for (const auto& [index, read] : readers) {
      const Member& member = members_[index];
      if (member.done == member.task->steps) continue;
      const int64_t row =
          read->window ? std::max<int64_t>(member.done * read->window->stride - read->window->pad, 0) : 0;
      first = std::min(first.value_or(row), row);
    }
    return first;
  }

  void step(size_t index, std::vector<Step>& steps) {
    Member& member = members_[index];
    const int64_t row = member.done;
    for (size_t i = 0; i < member.writers.size(); ++i) {
      if (member.writers[i] < 0) continue;
      const Member& writer = members_[member.writers[i]];
      const std::optional<RowWindow>& window = member.task->reads[i].window;
      int64_t needed = writer.task->steps;
      if (window && writer.task->carry == 0)
        needed = std::min(needed, row * window->stride - window->pad + window->extent);
      while (writer.done < needed) step(member.writers[i], steps);
    }

    const Buffer& output = workload_.buffers[member.output];
    if (member.is_ring) {
      member.ring_rows = std::max(member.ring_rows, row + 1 - first_needed(member.readers).value_or(row));
    } else if (member.task->carry == 0 || row + 1 == member.task->steps) {
      const int64_t written = member.task->carry == 0 ? (row + 1) * output.pitch() : output.bytes;
      for (Input& input : inputs_) {
        const std::optional<int64_t> first = first_needed(input.readers);
        if (!first) continue;
        input.leads[index] = std::max(input.leads[index], written - *first * workload_.buffers[input.buffer].pitch());
      }
    }
    steps.push_back({static_cast<int32_t>(index), static_cast<int32_t>(row)});
    ++member.done;
  }

  const Workload& workload_;
  std::vector<Member> members_;
  std::vector<Input> inputs_;
};

}  // namespace

Stage whole_stage(const Workload& workload, const Lifetimes& lifetimes, TaskId task, int64_t place) {
  const Task& whole = workload.tasks[task];
  Stage stage{.tasks = {task}, .scratch = whole.scratch, .cost = whole.cost};
  for (const Read& read : whole.reads) {
    if (lifetimes.dies[read.buffer] != place) continue;
    if (std::ranges::find(stage.overlaps, read.buffer, &Overlap::input) != stage.overlaps.end()) continue;
    // A buffer that is read twice must suit both reads.
    std::optional<int64_t> lead = read.lead;
    for (const Read& other : whole.reads) {
      if (other.buffer != read.buffer || !lead) continue;
      lead = other.lead ? std::optional(std::max(*lead, *other.lead)) : std::nullopt;
    }
    if (lead) stage.overlaps.push_back({whole.writes[0], read.buffer, *lead});
  }
  stage.added_bytes = count_added_bytes(workload, stage);
  return stage;
}

Stage stepped_stage(const Workload& workload, const Lifetimes& lifetimes, std::span<const TaskId> tasks,
                    int64_t place) {
  Stage stage{.tasks = {tasks.begin(), tasks.end()}};
  for (const TaskId task : tasks) {
    stage.scratch = std::max(stage.scratch, workload.tasks[task].scratch_in_steps);
    stage.cost += workload.tasks[task].cost_in_steps;
  }
  Rehearsal(workload, lifetimes, tasks, place).play(stage);
  stage.added_bytes = count_added_bytes(workload, stage);
  return stage;
}

}  // namespace sprat::plan
