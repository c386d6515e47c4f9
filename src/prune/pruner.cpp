#include "prune/pruner.h"

#include <algorithm>
#include <map>
#include <tuple>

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

Pruner::Plan Pruner::plan_for(double sparsity) const {
  Plan plan;
  for (const ChannelGroup& group : groups_) {
    const double most = own_sparsity(group).value_or(sparsity) + kShareTolerance;
    plan.push_back(std::ranges::count_if(group.stops, [&](const auto& stop) { return stop.sparsity <= most; }));
  }
  return plan;
}

// The groups that pass one more stop, in turn, in the order of the shares that they reach.
std::vector<size_t> Pruner::steps_after(const Plan& plan) const {
  std::multimap<double, size_t> by_share;
  for (size_t group = 0; group < groups_.size(); ++group) {
    if (own_sparsity(groups_[group])) continue;
    for (const auto& stop : std::span(groups_[group].stops).subspan(plan[group]))
      by_share.emplace(stop.sparsity, group);
  }
  std::vector<size_t> steps;
  for (const auto& [share, group] : by_share) steps.push_back(group);
  return steps;
}

std::optional<Pruner::Plan> Pruner::plan_that_fits(const Plan& plan, const Fits& fits) const {
  constexpr int kMostRetreats = 16;
  const std::vector<size_t> steps = steps_after(plan);
  const auto after = [&](size_t count) {
    Plan further = plan;
    for (const size_t group : std::span(steps).first(count)) ++further[group];
    return further;
  };
  size_t low = 0, high = steps.size() + 1;
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    std::tie(low, high) = fits(after(middle)) ? std::pair(low, middle) : std::pair(middle + 1, high);
  }
  if (low > steps.size()) return std::nullopt;
  // The last step may have been a long one, which leaves room to take back some earlier ones.
  Plan best = after(low);
  std::vector<bool> is_settled(groups_.size());
  if (low > 0) is_settled[steps[low - 1]] = true;
  for (int tries = 0; low-- > 0 && tries < kMostRetreats;) {
    const size_t group = steps[low];
    if (is_settled[group]) continue;
    --best[group];
    is_settled[group] = !fits(best);
    if (is_settled[group]) ++best[group];
    ++tries;
  }
  return best;
}

Cut Pruner::cut_for(const Plan& plan) const {
  Cut cut = {&found_.map, std::vector(found_.map.channel_limit(), Fate::Stays)};
  for (size_t i = 0; i < groups_.size(); ++i) {
    const size_t count = plan[i] == 0 ? 0 : groups_[i].stops[plan[i] - 1].count;
    for (const Channel channel : std::span(groups_[i].ranked).first(count))
      cut.fates[channel] = importance_[channel] == 0 ? Fate::GoesAsZero : Fate::Goes;
  }
  return cut;
}

std::shared_ptr<Graph> Pruner::narrowed(const Plan& plan) const {
  return finished(remove_channels(*graph_, cut_for(plan)).graph);
}

std::shared_ptr<Graph> Pruner::pruned(const Plan& plan, Notes& notes) const {
  const Cut cut = cut_for(plan);
  const NarrowedGraph result = remove_channels(*graph_, cut);
  if (job_.refits) refit_layers(*graph_, result, cut, *job_.samples, notes);
  return finished(result.graph);
}

std::vector<PrunedLayer> Pruner::layers(const Plan& plan) const {
  const Cut cut = cut_for(plan);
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
