#pragma once

#include <functional>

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

// Ranks the channels of a graph once, and then narrows it to any degree.
class Pruner {
 public:
  // For each group of channels, how many of its stops are passed.
  using Plan = std::vector<size_t>;
  using Fits = std::function<bool(const Plan&)>;

  // The graph must be tidy, and outlive it. Throws Usage for a layer of the job that selects nothing.
  Pruner(const Graph& graph, const PruneJob& job, Notes& notes);

  // Each group loses at most this share, or the one that the job gives its layers.
  Plan plan_for(double sparsity) const;
  // Goes on from `plan`, keeping the groups' shares as even as it can, until it fits. Nothing if it never does.
  std::optional<Plan> plan_that_fits(const Plan& plan, const Fits& fits) const;

  // Quick, and as costly to run as the pruned graph, but not refitted.
  std::shared_ptr<Graph> narrowed(const Plan& plan) const;
  std::shared_ptr<Graph> pruned(const Plan& plan, Notes& notes) const;
  std::vector<PrunedLayer> layers(const Plan& plan) const;

 private:
  void check_job_layers(Notes& notes) const;
  std::optional<double> own_sparsity(const ChannelGroup& group) const;
  std::vector<size_t> steps_after(const Plan& plan) const;
  Cut cut_for(const Plan& plan) const;

  const Graph* graph_;
  PruneJob job_;
  Dependencies found_;
  Importance importance_;
  std::vector<ChannelGroup> groups_;
};

}  // namespace sprat
