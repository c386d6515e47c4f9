#pragma once

#include "formats/c/layer.h"

namespace sprat::c {

// A graph as layers: the model itself, or a body of an If or a While.
class Routine {
 public:
  // Throws Unsupported, listing every node that has no C form.
  Routine(const Graph& graph, const COptions& options, const std::string& prefix);

  // With no budget for the arena, memory is saved only where that takes no time.
  void plan_memory(std::optional<int64_t> budget);

  int64_t arena_bytes() const { return plan_.arena_bytes + overread_; }
  int64_t arena_lower_bound() const { return plan_.lower_bound + overread_; }
  int64_t state_bytes() const { return state_bytes_; }
  int64_t extra_stack() const { return extra_stack_; }
  int64_t input_offset(size_t index) const { return plan_.offsets[lowering_.workload.inputs[index]]; }
  int64_t output_offset(size_t index) const { return plan_.offsets[lowering_.workload.outputs[index]]; }
  int64_t state_offset(size_t index) const { return state_offsets_[index]; }
  // The names of the layers that need the most memory.
  std::vector<std::string> fullest_layers() const;
  std::vector<ArenaBlock> arena_blocks() const;

  // Adds the layers' functions to the source, and returns statements that run them, for a function with `arena` and
  // `context` that returns 1 on failure. With `listed`, each layer is added to it, and calls the hooks.
  std::string write(Source& source, std::vector<CLayer>* listed) const;

 private:
  void add(Layer layer);
  void add_nodes(const Graph& graph);
  // The value's buffer. A constant gets one, and a layer that fills it.
  plan::BufferId materialize(const Value* value);

  Lowering lowering_;
  std::vector<Layer> layers_;
  plan::Plan plan_;
  std::vector<int64_t> state_offsets_;
  int64_t state_bytes_ = 0;
  int64_t overread_ = 0;
  int64_t extra_stack_ = 0;
};

}  // namespace sprat::c
