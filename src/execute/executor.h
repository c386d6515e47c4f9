#pragma once

#include <functional>

#include "ir/graph.h"

namespace sprat {

// Runs a graph on the host. The graph must outlive it and stay as it is. Open sizes are taken from the inputs.
class Executor {
 public:
  // Sees each input and result of the top-level graph as soon as it is ready. The tensor's memory may be reused later.
  using Observer = std::function<void(const Value&, const Tensor&)>;

  // Throws Unsupported, listing every node that cannot run.
  explicit Executor(const Graph& graph);
  ~Executor();

  // From the public inputs to the public outputs, which the caller may keep. State carries over to the next run.
  // Throws Usage if an input has the wrong element type or shape; other errors name the node.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Observer& observer = {});
  void reset_state();

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace sprat
