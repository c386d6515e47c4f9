#pragma once

#include <functional>
#include <map>

#include "formats/c/source.h"
#include "formats/c/writer.h"
#include "plan/planner.h"

namespace sprat::c {

// Where the plan put one layer's memory, as C text.
class Site {
 public:
  Site(const plan::Workload& workload, const plan::Plan& plan, plan::TaskId task, bool in_steps)
      : workload_(workload), plan_(plan), task_(task), in_steps_(in_steps) {}

  // For a layer that does step `row` as a part of this one, and writes that row of `buffer` at `offset`.
  Site for_one_row(plan::BufferId buffer, int64_t offset) const;

  // If so, the layer's function does only step `row`.
  bool in_steps() const { return in_steps_; }
  int64_t offset(plan::BufferId buffer) const { return plan_.offsets[buffer]; }
  // Whether finding one of its rows takes a division.
  bool is_ring(plan::BufferId buffer) const { return plan_.ring_rows[buffer] > 1; }
  int64_t scratch() const { return plan_.scratch_offsets[task_]; }
  int64_t carry() const { return plan_.carry_offsets[task_]; }

  // The buffer's start.
  std::string whole(plan::BufferId buffer) const;
  // In steps the buffer's row `row`, and otherwise its start.
  std::string part(plan::BufferId buffer) const;
  // An initializer for sprat_rows.
  std::string rows(plan::BufferId buffer, int64_t pitch, int64_t start = 0) const;
  // The arguments `first, last` for a kernel with that many output rows.
  std::string row_range(int64_t rows) const;

 private:
  const plan::Workload& workload_;
  const plan::Plan& plan_;
  plan::TaskId task_;
  bool in_steps_;
  std::optional<std::pair<plan::BufferId, int64_t>> one_row_;
};

// For Layer::extra_stack. Most of it is for the C library, whose sine takes the most.
inline constexpr int64_t kStackOfGenericKernels = 320;

// One piece of work: what the planner must know of it, and how to write it once that is settled.
struct Layer {
  plan::Task task;
  std::string kernel;
  // Statements that may use `arena`, `context` and in steps `row`, and may return 1 to fail the run.
  std::function<std::string(const Site&, Source&)> write;
  // Its kernels may read, and ignore, this many bytes past a buffer.
  int64_t overread = 0;
  // Beyond Core::stack.
  int64_t extra_stack = 0;
  // Whether all that it calls should be inlined, so that the constant arguments fold away.
  bool inlines_calls = false;
  // Roughly, for choosing between ways to do a depthwise convolution.
  int64_t flash = 0;
  std::string shape;
  int64_t macs = 0;
};

// What the makers of layers share while one graph is lowered.
class Lowering {
 public:
  Lowering(const COptions& c_options, std::string name_prefix)
      : core(find_core(c_options.target)), options(c_options), prefix(std::move(name_prefix)) {}

  const Core& core;
  const COptions& options;
  // Of the public names.
  const std::string prefix;
  plan::Workload workload;

  // A state's next value that is made where the state lies. Its readers wait for `token`: an empty buffer or, if some
  // of them need it in the arena, its copy there.
  struct Resident {
    int64_t offset = 0;
    plan::BufferId token = 0;
    bool is_copied = false;
  };
  // By value id.
  std::map<size_t, Resident> residents;

  bool wants_least_ram() const { return options.ram || options.optimize == Optimize::Ram; }
  bool wants_small_code() const { return options.optimize == Optimize::Flash; }

  plan::BufferId buffer(const Value* value);
  // The rows that a buffer of this type has: an image's height, and otherwise 1.
  static int64_t rows_of(const Type& type);

 private:
  std::map<size_t, plan::BufferId> buffers_;
};

// Makers of layers, in the order in which they are tried. Each gives nothing for a node that it does not suit.
std::optional<Layer> state_layer(const Node& node, Lowering& lowering);
std::optional<Layer> view_layer(const Node& node, Lowering& lowering);
std::optional<Layer> control_layer(const Node& node, Lowering& lowering);
std::optional<Layer> weighted_layer(const Node& node, Lowering& lowering);
std::optional<Layer> matmul_layer(const Node& node, Lowering& lowering);
std::optional<Layer> pool_layer(const Node& node, Lowering& lowering);
std::optional<Layer> transposed_layer(const Node& node, Lowering& lowering);
std::optional<Layer> recurrent_layer(const Node& node, Lowering& lowering);
std::optional<Layer> softmax_layer(const Node& node, Lowering& lowering);
// The operator's own program. Throws Unsupported if it has none.
Layer program_layer(const Node& node, Lowering& lowering, bool is_inlined = false);

// Makes the state, which lies at `offset`, a resident if it can be one.
bool keep_in_place(const Graph& graph, size_t state, int64_t offset, Lowering& lowering);
std::string state_address(int64_t offset);

struct Step;
// A Conv or FullyConnected, with the addition that alone reads its result.
std::optional<Layer> residual_layer(const Node& node, const Step& addition, Lowering& lowering);
// One nest of loops for all the steps. Only the results in `kept`, which is in their order, are stored.
Layer loop_layer(const std::vector<Step>& steps, const std::vector<const Value*>& kept, Lowering& lowering);

// `memcpy(to, from, bytes);`, or nothing for no bytes.
std::string copy_statement(std::string_view to, std::string_view from, int64_t bytes, Source& source);
bool is_per_tensor(const Type& type, ElementType element);

}  // namespace sprat::c
