#pragma once

#include <functional>

#include "ir/graph.h"

namespace sprat {

struct ExecutorOptions {
  // A run that takes more steps of While loops than this throws Unsupported.
  int64_t loop_step_limit = 10'000'000;
  // If false, only the kernels of runtime/generic run.
  bool fast_kernels = true;
  // Leaves out Opaque nodes and what depends on them. Outputs behind them are empty.
  bool skips_opaque = false;
};

// Runs a graph on the host. The graph must outlive it and stay as it is. Open sizes are taken from the inputs.
class Executor {
 public:
  // Sees each input and result of the top-level graph as soon as it is ready. It may keep the tensor, or put another
  // of the same type in its place.
  using Observer = std::function<void(const Value&, Tensor&)>;

  // Throws Unsupported, listing every node that cannot run.
  explicit Executor(const Graph& graph, const ExecutorOptions& options = {});
  ~Executor();

  // From the public inputs to the public outputs, which the caller may keep. State carries over to the next run.
  // Throws Usage if an input has the wrong element type or shape; other errors name the node.
  // Several threads may call it at once if the graph has no state.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Observer& observer = {});
  void reset_state();

 private:
  const Graph* graph_;
  int64_t loop_step_limit_;
  std::unique_ptr<class Schedule> schedule_;
  std::vector<Tensor> state_;
};

}  // namespace sprat
