#pragma once

#include "data/samples.h"
#include "execute/step.h"

namespace sprat {

// Runs many samples through a graph one node at a time, so that all their values are at hand between nodes.
class Lockstep {
 public:
  // Each sample holds all the graph's inputs, states included, as real values.
  Lockstep(const Graph& graph, const std::vector<std::vector<Tensor>>& samples);

  // Runs the nodes before this one. Those still to run may be given other constants meanwhile.
  void advance_to(const Node& node);
  // One tensor for each sample; none if the value has not been computed or is no longer needed.
  std::vector<Tensor> tensors_of(const Value& value) const;

 private:
  std::vector<Node*> nodes_;
  std::vector<std::vector<size_t>> last_uses_;
  std::vector<bool> behind_opaque_;
  size_t next_ = 0;
  std::vector<std::vector<Tensor>> values_;
  std::vector<RunContext> contexts_;
};

// At most `most` of the samples, and no more than a Lockstep can hold in `bytes`, with the states that they meet.
std::vector<std::vector<Tensor>> samples_for_lockstep(const Graph& graph, const Samples& samples, size_t most,
                                                      int64_t bytes);

}  // namespace sprat
