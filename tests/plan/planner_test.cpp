#include "plan/planner.h"

#include <gtest/gtest.h>

#include <random>

namespace sprat::plan {
namespace {

// Runs a plan on an arena in which every byte records what it holds. It shares no reasoning with the planner: it knows
// only what a Task promises, and fails if a task reads a byte that is not the one it wants.
class Checker {
 public:
  Checker(const Workload& workload, const Plan& plan) : workload_(workload), plan_(plan), arena_(plan.arena_bytes) {}

  void run() {
    for (const BufferId input : workload_.inputs) write(input, 0, bytes(input));
    std::vector<int> runs(workload_.tasks.size());
    for (const Stage& stage : plan_.stages) {
      for (const TaskId task : stage.tasks) ++runs[task];
      if (stage.steps.empty()) run_whole(stage.tasks[0]);
      std::vector<int32_t> next_row(stage.tasks.size());
      for (const Step& step : stage.steps) {
        ASSERT_EQ(step.row, next_row[step.member]++) << "rows go in order, and none is computed twice";
        run_step(stage.tasks[step.member], step.row);
      }
    }
    EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
    for (const BufferId output : workload_.outputs) expect(output, 0, bytes(output));
    EXPECT_EQ(faults_, 0);
  }

 private:
  // Joined buffers hold the same data, so a byte is known by its block.
  using Content = std::pair<int64_t, int64_t>;
  static constexpr Content kJunk = {-1, -1};

  int64_t bytes(BufferId id) const { return workload_.buffers[id].bytes; }
  Content content(BufferId id, int64_t at) const {
    return {workload_.block_of(id) + 1, workload_.offset_in_block(id) + at};
  }
  Content& cell(BufferId id, int64_t at) {
    const int64_t ring = plan_.ring_rows[id] * workload_.buffers[id].pitch();
    faults_ += plan_.offsets[id] % workload_.buffers[id].alignment != 0;
    return arena_.at(plan_.offsets[id] + (ring > 0 ? at % ring : at));
  }
  void write(BufferId id, int64_t from, int64_t to) {
    for (int64_t at = from; at < to; ++at) cell(id, at) = content(id, at);
  }
  void expect(BufferId id, int64_t from, int64_t to) {
    for (int64_t at = std::max<int64_t>(from, 0); at < std::min(to, bytes(id)); ++at) {
      faults_ += cell(id, at) != content(id, at);
    }
  }
  void fill(int64_t offset, int64_t count, Content value) {
    for (int64_t at = 0; at < count; ++at) arena_.at(offset + at) = value;
  }

  void run_whole(TaskId id) {
    const Task& task = workload_.tasks[id];
    fill(plan_.scratch_offsets[id], task.scratch, kJunk);
    for (const Read& read : task.reads) expect(read.buffer, 0, bytes(read.buffer));
    // The worst that a lead allows: each byte is written while the input is still needed from `lead` bytes before it.
    for (const BufferId written : task.writes) {
      for (int64_t at = 0; at < bytes(written); ++at) {
        write(written, at, at + 1);
        for (const Read& read : task.reads) {
          if (read.lead) expect(read.buffer, at + 1 - *read.lead, at + 2 - *read.lead);
        }
      }
    }
    for (const Read& read : task.reads)
      expect(read.buffer, read.lead ? bytes(task.writes[0]) - *read.lead : 0, INT32_MAX);
    fill(plan_.scratch_offsets[id], task.scratch, kJunk);
  }

  // A step needs its inputs, and its carried memory, both before and after it writes.
  void run_step(TaskId id, int64_t row) {
    const Task& task = workload_.tasks[id];
    const auto expect_inputs = [&] {
      for (const Read& read : task.reads) {
        const int64_t pitch = workload_.buffers[read.buffer].pitch();
        const int64_t top = read.window ? row * read.window->stride - read.window->pad : 0;
        expect(read.buffer, top * pitch, read.window ? (top + read.window->extent) * pitch : INT32_MAX);
      }
    };
    const Content carried = {-2, id};
    if (row == 0) fill(plan_.carry_offsets[id], task.carry, carried);
    expect_inputs();
    const BufferId output = task.writes[0];
    const int64_t pitch = workload_.buffers[output].pitch();
    if (task.carry == 0) write(output, row * pitch, (row + 1) * pitch);
    if (task.carry > 0 && row + 1 == task.steps) write(output, 0, bytes(output));
    fill(plan_.scratch_offsets[id], task.scratch_in_steps, kJunk);
    expect_inputs();
    for (int64_t at = 0; at < task.carry; ++at) faults_ += arena_.at(plan_.carry_offsets[id] + at) != carried;
  }

  const Workload& workload_;
  const Plan& plan_;
  std::vector<Content> arena_;
  int64_t faults_ = 0;
};

// Builds workloads that are shaped like networks.
class Network {
 public:
  Workload workload;

  BufferId input(int64_t rows, int64_t pitch) { return workload.inputs.emplace_back(image(rows, pitch)); }

  BufferId window(BufferId from, RowWindow window, int64_t pitch, int64_t scratch = 0) {
    const int64_t rows = (workload.buffers[from].rows + window.stride - 1) / window.stride;
    const int64_t lead = std::max<int64_t>(rows * pitch - workload.buffers[from].bytes, 0) + (window.pad + 1) * pitch;
    return add({.reads = {{from, window, lead}}, .scratch = scratch, .steps = rows, .scratch_in_steps = scratch},
               image(rows, pitch));
  }
  BufferId sum(BufferId a, BufferId b) {
    const Buffer shape = workload.buffers[a];
    const bool lines_up = workload.buffers[b].rows == shape.rows && workload.buffers[b].bytes == shape.bytes;
    return add({.reads = {{a, RowWindow{}, 0}, lines_up ? Read{b, RowWindow{}, 0} : Read{b}}, .steps = shape.rows},
               image(shape.rows, shape.pitch()));
  }
  BufferId pool(BufferId from) {
    return add({.reads = {{from, RowWindow{}, 0}}, .scratch = 16, .steps = workload.buffers[from].rows, .carry = 16},
               image(1, 4));
  }
  BufferId opaque(BufferId from, int64_t rows, int64_t pitch) { return add({.reads = {{from}}}, image(rows, pitch)); }
  BufferId slice(BufferId from, int64_t offset, int64_t bytes) {
    const BufferId part = image(1, bytes);
    workload.join(part, from, offset);
    return add({.reads = {{from}}, .is_view = true}, part);
  }
  BufferId concat(BufferId a, BufferId b) {
    const BufferId whole = image(1, workload.buffers[a].bytes + workload.buffers[b].bytes);
    workload.join(a, whole, 0);
    workload.join(b, whole, workload.buffers[a].bytes);
    return add({.reads = {{a}, {b}}, .is_view = true}, whole);
  }

  Plan checked_plan(std::optional<int64_t> budget) const {
    Plan plan = make_plan(workload, budget);
    Checker(workload, plan).run();
    EXPECT_GE(plan.arena_bytes, plan.lower_bound);
    return plan;
  }

 private:
  BufferId image(int64_t rows, int64_t pitch) { return workload.add_buffer({rows * pitch, rows}); }
  BufferId add(Task task, BufferId output) {
    task.writes = {output};
    task.cost = 100;
    task.cost_in_steps = 110;
    workload.tasks.push_back(std::move(task));
    return output;
  }
};

Network random_network(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  Network network;
  std::vector<BufferId> values = {network.input(2, 4), network.input(1 + below(40), 1 + below(4))};
  const auto recent = [&] {
    return values[values.size() - 1 - below(1 + below(std::min<int64_t>(std::ssize(values), 5)))];
  };
  for (int64_t count = 2 + below(14); count > 0; --count) {
    const BufferId a = recent();
    const BufferId b = recent();
    const int64_t kind = below(12);
    const int64_t bytes = network.workload.buffers[a].bytes;
    const int64_t offset = below(2) * below(bytes);
    const int64_t extent = 1 + below(5);
    values.push_back(
        kind < 6    ? network.window(a, {1 + below(5) / 3, extent, below(extent)}, 1 + below(4 << below(4)), below(20))
        : kind < 8  ? network.sum(a, b)
        : kind < 9  ? network.concat(a, b)
        : kind < 10 ? network.slice(a, offset, below(2) == 0 ? bytes - offset : 1 + below(bytes - offset))
        : kind < 11 ? network.pool(a)
                    : network.opaque(a, 1 + below(12), 1 + below(12)));
  }
  network.workload.outputs = {values.back(), values[below(std::ssize(values))]};
  return network;
}

TEST(Planner, NoLiveByteIsOverwrittenInRandomNetworks) {
  int fused = 0;
  for (uint32_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Network network = random_network(seed);
    const Plan fastest = network.checked_plan(std::nullopt);
    const Plan smallest = network.checked_plan(0);
    network.checked_plan((fastest.arena_bytes + smallest.arena_bytes) / 2);
    EXPECT_LE(smallest.arena_bytes, fastest.arena_bytes);
    EXPECT_LE(network.checked_plan(smallest.arena_bytes).arena_bytes, smallest.arena_bytes);
    fused += smallest.stages.size() < fastest.stages.size();
  }
  EXPECT_GT(fused, 30) << "too few plans have rings to test them";
}

TEST(Planner, AnOutputOverlapsTheRowsThatAreFinished) {
  Network network;
  network.workload.outputs = {network.window(network.input(20, 100), {1, 3, 1}, 100)};
  EXPECT_EQ(network.checked_plan(std::nullopt).arena_bytes, 2200);
}

TEST(Planner, TheBoundKnowsThatAChainMovesDown) {
  Network network;
  BufferId x = network.input(20, 100);
  for (int layer = 0; layer < 4; ++layer) x = network.window(x, {1, 3, 1}, 100);
  network.workload.outputs = {x};
  const Plan plan = network.checked_plan(std::nullopt);
  EXPECT_GT(plan.lower_bound, plan.fullest_bytes);
  EXPECT_EQ(plan.arena_bytes, plan.lower_bound);
}

TEST(Planner, ViewsTakeNoMemory) {
  Network network;
  const BufferId joined = network.concat(network.input(1, 400), network.input(1, 200));
  network.workload.outputs = {network.slice(joined, 100, 500)};
  EXPECT_EQ(network.checked_plan(std::nullopt).arena_bytes, 600);
}

TEST(Planner, AResidualBlockRunsThroughRingsOnlyUnderABudget) {
  Network network;
  const BufferId x = network.input(32, 16);
  const BufferId wide = network.window(network.window(x, {}, 96), {1, 3, 1}, 96);
  network.workload.outputs = {network.sum(x, network.window(wide, {}, 16))};
  EXPECT_GT(network.checked_plan(std::nullopt).arena_bytes, 32 * (16 + 96));
  EXPECT_EQ(network.checked_plan(10'000).stages.size(), 4);
  // The input, one more row for the output, and rings of 3, 1 and 1 rows.
  EXPECT_LE(network.checked_plan(1500).arena_bytes, 1500);
  EXPECT_LE(network.checked_plan(0).arena_bytes, 33 * 16 + 4 * 96 + 16);
}

TEST(Planner, BranchesAreFinishedOneAtATime) {
  Network network;
  const BufferId x = network.input(1, 8);
  const BufferId left = network.opaque(x, 1, 1000);
  const BufferId right = network.opaque(x, 1, 1000);
  network.workload.outputs = {network.opaque(left, 1, 8), network.opaque(right, 1, 8)};
  EXPECT_EQ(network.checked_plan(std::nullopt).arena_bytes, 1016);
}

}  // namespace
}  // namespace sprat::plan
