#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the memory planner is asked: buffers, and tasks that read and write them. It knows nothing of operators.

namespace sprat::plan {

using BufferId = size_t;
using TaskId = size_t;

struct Buffer {
  int64_t bytes = 0;
  // Equal parts, which a task may write one after another.
  int64_t rows = 1;
  int64_t alignment = 4;

  int64_t pitch() const { return bytes / rows; }
};

// Step y of a task reads those of the rows [y * stride - pad, y * stride - pad + extent) that exist.
struct RowWindow {
  int64_t stride = 1;
  int64_t extent = 1;
  int64_t pad = 0;
};

struct Read {
  BufferId buffer = 0;
  // Without a window, every step reads the whole buffer.
  std::optional<RowWindow> window;
  // When the task runs whole, its one output may overlap this buffer if it starts at least this many bytes earlier.
  std::optional<int64_t> lead;
};

struct Task {
  std::string name;
  std::vector<Read> reads;
  std::vector<BufferId> writes;
  int64_t scratch = 0;
  // If not 0, the task has one output and can run in this many steps. Step y writes row y of it.
  int64_t steps = 0;
  int64_t scratch_in_steps = 0;
  // If not 0, the steps instead gather into this much memory of their own, and the last writes the whole output.
  int64_t carry = 0;
  // Its outputs are views of its inputs, or the other way round, as far as they could be joined.
  bool is_view = false;
  // In cycles, or any other one unit.
  double cost = 0;
  double cost_in_steps = 0;
};

class Workload {
 public:
  std::vector<Buffer> buffers;
  // Producers come before users.
  std::vector<Task> tasks;
  // These hold data before the first task, and after the last.
  std::vector<BufferId> inputs;
  std::vector<BufferId> outputs;

  BufferId add_buffer(Buffer buffer);

  // Makes `part` the bytes of `whole` from `offset` on. Fails if `part` already lies inside something larger, or would
  // be misaligned.
  bool join(BufferId part, BufferId whole, int64_t offset);
  // Joined buffers are placed as one block, which is named after one of them.
  BufferId block_of(BufferId buffer) const { return places_[buffer].block; }
  int64_t offset_in_block(BufferId buffer) const { return places_[buffer].offset; }
  bool is_joined(BufferId buffer) const { return members_[block_of(buffer)].size() > 1; }

 private:
  struct Place {
    BufferId block;
    int64_t offset;
  };
  std::vector<Place> places_;
  std::vector<std::vector<BufferId>> members_;
};

// When each buffer holds data, by places in an order of the tasks.
struct Lifetimes {
  Lifetimes(const Workload& workload, const std::vector<TaskId>& order);

  // The writer's place; -1 for an input.
  std::vector<int64_t> born;
  // The last reader's place, or the writer's if there is none; past the end for an output, and -2 if never used.
  std::vector<int64_t> dies;
};

}  // namespace sprat::plan
