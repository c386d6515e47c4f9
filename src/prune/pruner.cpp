#include "prune/pruner.h"

#include <algorithm>

#include "ir/verifier.h"
#include "prune/refit.h"
#include "quantize/layer_plan.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

// So that 0.3 of 10 channels is 3.
constexpr double kShareTolerance = 1e-9;

std::shared_ptr<Graph> finished(std::shared_ptr<Graph> graph) {
  graph->remove_dead_nodes();
  try {
    verify(*graph);
  } catch (const Error& error) {
    internal_error("the pruned graph is not valid: {}", error.what());
  }
  return graph;
}

}  // namespace

Pruner::Pruner(const Graph& graph, const PruneJob& job, Notes& notes)
    : graph_(&graph),
      job_(job),
      found_(find_dependencies(graph)),
      importance_(job.criterion == Criterion::Activation
                      ? importance_of_activations(graph, found_, *job.samples, job.refits)
                      : importance_of_weights(found_, job.criterion)) {
  balance_runs(found_, importance_);
  groups_ = group_channels(found_, importance_, job.multiple);
  check_job_layers(notes);
  for (size_t group = 0; group < groups_.size(); ++group) {
    const std::optional<double> sparsity = own_sparsity(groups_[group]);
    for (const ChannelGroup::Stop& stop : groups_[group].stops) {
      if (!sparsity) steps_.push_back({group, stop});
      if (sparsity && stop.sparsity <= *sparsity + kShareTolerance) fixed_steps_.push_back({group, stop});
    }
  }
  std::ranges::stable_sort(steps_, {}, [](const Step& step) { return step.stop.sparsity; });
}

void Pruner::check_job_layers(Notes& notes) const {
  for (const LayerSparsity& own : job_.layers) {
    const auto is_selected = [&](const Node* node) { return selects(own.layers, *node); };
    const std::string selector = own.layers.name + own.layers.pattern + own.layers.module + own.layers.operator_name;
    if (std::ranges::none_of(graph_->nodes(), is_selected)) {
      std::vector<std::string> names;
      for (const Filters& filters : found_.filters)
        names.push_back(own.layers.module.empty() ? filters.node->name() : filters.node->origin().module);
      throw Error(ErrorKind::Usage, fmt::format("the recipe's layer '{}' matches no node", printable(selector)),
                  suggestion(selector, names));
    }
    const auto has_one = [&](const ChannelGroup& group) { return std::ranges::any_of(group.layers, is_selected); };
    if (own.sparsity > 0 && std::ranges::none_of(groups_, has_one))
      notes.warn(fmt::format("the recipe's layer '{}' makes no channels that can be removed", printable(selector)));
  }
}

// Of tied layers, the one that is to lose least decides.
std::optional<double> Pruner::own_sparsity(const ChannelGroup& group) const {
  std::optional<double> least;
  for (const Node* layer : group.layers) {
    const auto last = std::find_if(job_.layers.rbegin(), job_.layers.rend(),
                                   [&](const LayerSparsity& own) { return selects(own.layers, *layer); });
    if (last != job_.layers.rend()) least = std::min(last->sparsity, least.value_or(1));
  }
  return least;
}

size_t Pruner::steps_for(double sparsity) const {
  return std::ranges::count_if(steps_,
                               [&](const Step& step) { return step.stop.sparsity <= sparsity + kShareTolerance; });
}

Cut Pruner::cut_after(size_t steps) const {
  std::vector<size_t> counts(groups_.size());
  for (const Step& step : fixed_steps_) counts[step.group] = step.stop.count;
  for (const Step& step : std::span(steps_).first(steps)) counts[step.group] = step.stop.count;
  Cut cut = {&found_.map, std::vector(found_.map.channel_limit(), Fate::Stays)};
  for (size_t group = 0; group < groups_.size(); ++group) {
    for (const Channel channel : std::span(groups_[group].ranked).first(counts[group]))
      cut.fates[channel] = importance_[channel] == 0 ? Fate::GoesAsZero : Fate::Goes;
  }
  return cut;
}

std::shared_ptr<Graph> Pruner::narrowed(size_t steps) const {
  return finished(remove_channels(*graph_, cut_after(steps)).graph);
}

std::shared_ptr<Graph> Pruner::pruned(size_t steps, Notes& notes) const {
  const Cut cut = cut_after(steps);
  const NarrowedGraph result = remove_channels(*graph_, cut);
  if (job_.refits) refit_layers(*graph_, result, cut, *job_.samples, notes);
  return finished(result.graph);
}

std::vector<PrunedLayer> Pruner::layers(size_t steps) const {
  const Cut cut = cut_after(steps);
  std::map<const Node*, Ints> groups_of;
  for (int64_t group = 0; group < std::ssize(groups_); ++group) {
    for (const Node* layer : groups_[group].layers) groups_of[layer].push_back(group);
  }
  std::vector<PrunedLayer> all;
  for (const Filters& filters : found_.filters) {
    const Node* node = filters.node;
    // A recurrent layer is listed once, by its first weights.
    if (!groups_of.contains(node) || (!all.empty() && all.back().node == node)) continue;
    const Channels channels = found_.map.of(*node, filters.weights, filters.axis);
    all.push_back({node, node->input(filters.weights), std::ssize(channels), cut.kept(channels), groups_of.at(node)});
  }
  return all;
}

}  // namespace sprat
