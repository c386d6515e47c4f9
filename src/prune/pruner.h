#pragma once

#include "prune/removal.h"
#include "prune/selection.h"
#include "quantize/recipe.h"

namespace sprat {

struct PruneJob {
  Criterion criterion = Criterion::L2;
  // Layers keep a multiple of this many channels.
  int64_t multiple = 1;
  // Later ones win.
  std::vector<LayerSparsity> layers;
  // Null if there are none. They must outlive the pruner.
  const Samples* samples = nullptr;
  bool refits = false;
};

// What becomes of the output channels of a layer that could lose some.
struct PrunedLayer {
  const Node* node = nullptr;
  const Value* weights = nullptr;
  int64_t channels = 0;
  Ints kept;
  // Layers that have one of these numbers in common lose channels together.
  Ints groups;
};

// Ranks the channels of a graph once, and then narrows it to any degree. A degree is a count of steps, each of which
// takes a few channels from the group that has lost the smallest share so far. Groups that the job gives a sparsity of
// their own have it at every degree.
class Pruner {
 public:
  // The graph must be tidy, and outlive it. Throws Usage for a layer of the job that selects nothing.
  Pruner(const Graph& graph, const PruneJob& job, Notes& notes);

  size_t most_steps() const { return steps_.size(); }
  // The most steps after which no group has lost more than this share.
  size_t steps_for(double sparsity) const;

  // Quick, and as costly to run as the pruned graph, but not refitted.
  std::shared_ptr<Graph> narrowed(size_t steps) const;
  std::shared_ptr<Graph> pruned(size_t steps, Notes& notes) const;
  std::vector<PrunedLayer> layers(size_t steps) const;

 private:
  struct Step {
    size_t group;
    ChannelGroup::Stop stop;
  };

  void check_job_layers(Notes& notes) const;
  std::optional<double> own_sparsity(const ChannelGroup& group) const;
  Cut cut_after(size_t steps) const;

  const Graph* graph_;
  PruneJob job_;
  Dependencies found_;
  Importance importance_;
  std::vector<ChannelGroup> groups_;
  std::vector<Step> fixed_steps_;
  std::vector<Step> steps_;
};

}  // namespace sprat
