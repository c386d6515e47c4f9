#pragma once

#include <mutex>

#include "execute/executor.h"

namespace sprat {

// What the nodes of one run share.
struct RunContext {
  DimBindings bindings;
  int64_t loop_steps_left = ExecutorOptions{}.loop_step_limit;
  // Hears of each call of a loop's or branch's body, but not of those inside it.
  std::function<void(const Graph& body, const std::vector<Tensor>& arguments)> on_call;

  // Gives values to those symbols of `declared` that have none yet.
  void learn_sizes(const Shape& declared, const Shape& actual);
};

// One node, ready to run from any thread. With open sizes it is prepared again whenever they change.
class Step {
 public:
  // Throws Unsupported if the node cannot run.
  explicit Step(const Node& node, const ExecutorOptions& options = {});
  ~Step();

  const Node& node() const { return *node_; }
  // `values` is indexed by Value::id, and must hold the inputs that are not constants. Errors name the node.
  std::vector<Tensor> run(std::span<const Tensor> values, RunContext& context) const;

 private:
  struct Prepared;
  using Inputs = std::span<const Tensor* const>;

  std::vector<Tensor> compute(Inputs inputs, RunContext& context) const;
  std::shared_ptr<const Prepared> prepare(std::span<const Type* const> types, const DimBindings& bindings) const;
  std::shared_ptr<const Prepared> prepared_for(Inputs inputs, const DimBindings& bindings) const;
  std::vector<Tensor> run_control_flow(Inputs inputs, RunContext& context) const;

  const Node* node_;
  bool fast_kernels_;
  bool is_static_ = true;
  std::vector<std::unique_ptr<class Schedule>> bodies_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Prepared> prepared_;
};

// The steps of a graph, from all its inputs to all its outputs. Each value is let go after its last use.
class Schedule {
 public:
  // May replace the tensor.
  using Hook = std::function<void(const Value&, Tensor&)>;

  Schedule(const Graph& graph, const ExecutorOptions& options);
  std::vector<Tensor> run(std::vector<Tensor> inputs, RunContext& context, const Hook& hook = {}) const;

 private:
  const Graph* graph_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<std::vector<size_t>> last_uses_;
};

// For each of graph.nodes(), the ids of the values that nothing reads after it.
std::vector<std::vector<size_t>> last_uses(const Graph& graph);

}  // namespace sprat
