#include <algorithm>
#include <set>

#include "ir/operator.h"
#include "quantize/bodies.h"
#include "quantize/layer_plan.h"
#include "quantize/search.h"
#include "support/error.h"

namespace sprat {
namespace {

// Nodes with one name, such as the parts of a decomposed operator, are one layer to a recipe.
using Raises = std::vector<LayerOverride>;

class BudgetSearch {
 public:
  BudgetSearch(const Graph& graph, const Calibration& calibration, const Samples& samples, const QuantizeJob& job,
               const Budget& budget, Notes& notes)
      : graph_(&graph), calibration_(&calibration), samples_(&samples), job_(&job), budget_(budget), notes_(&notes) {}

  BudgetResult run() {
    // Layers are fitted to the samples, so those alone would flatter the model.
    constexpr size_t kFewestToHoldBack = 16;
    if (budget_.least_db && calibration_->samples != nullptr && samples_->size() >= kFewestToHoldBack &&
        graph_->states().empty()) {
      fold_.emplace(*graph_, *samples_, job_->target->layout);
    }
    if (meets({})) return best_;
    const std::vector<std::string> layers = noisiest_first();
    const Scheme& scheme = *job_->scheme;
    const bool can_widen = scheme.is_integer() && size_of(scheme.activations) == 1;
    Raises wide, floats;
    for (const std::string& name : layers) {
      if (can_widen) wide.push_back({.name = name, .scheme = std::string(scheme.other_width)});
      floats.push_back({.name = name, .scheme = std::string(float_scheme().name)});
    }
    if (can_widen && meets(wide)) {
      shorten(wide);
    } else if (meets(floats)) {
      shorten(floats);
      if (can_widen) soften(scheme.other_width);
    } else {
      throw Error(ErrorKind::CheckFailed, "the accuracy budget is not met even with every layer in float",
                  "allow more error");
    }
    prune();
    notes_->progress(kStage, 1, 1);
    return best_;
  }

 private:
  static constexpr std::string_view kStage = "meeting the accuracy budget";
  // Layers that are tried one by one, which costs a whole quantization each.
  static constexpr size_t kMostSingleTrials = 24;

  // Keeps the attempt if it does.
  bool meets(const Raises& raises) {
    ++attempts_;
    notes_->progress(kStage, attempts_, attempts_ + 8);
    QuantizeJob job = *job_;
    job.overrides.insert(job.overrides.end(), raises.begin(), raises.end());
    Notes quiet;
    std::shared_ptr<Graph> graph;
    try {
      graph = quantize_graph(*graph_, *calibration_, job, quiet);
    } catch (const Error& error) {
      // The target may lack 16-bit kernels.
      if (error.kind() != ErrorKind::Unsupported || raises.empty()) throw;
      return false;
    }
    const Score score = score_against(*graph_, *graph, *samples_, budget_.most_drop.has_value());
    if (!budget_.allows(score) || (fold_ && !budget_.allows(fold_->score(*graph_, job)))) return false;
    best_ = {graph, score, raises};
    return true;
  }

  // By the error at the outputs when only that layer is quantized.
  std::vector<std::string> noisiest_first() const {
    constexpr size_t kSamples = 8;
    const std::unique_ptr<Samples> few = scattered_part(*samples_, kSamples);
    const LayerPlan plan = plan_layers(*graph_, *job_);
    std::set<std::string> seen;
    std::vector<std::pair<double, std::string>> layers;
    for (const Node* node : graph_->nodes()) {
      const LayerChoice& choice = plan[node->id()];
      const bool rounds = !node->traits().moves_data || node->inputs().size() > 1;
      const bool has_bodies = has_layers_in_bodies(*node);
      if (!(has_bodies || (choice.build != nullptr && rounds)) || !seen.insert(node->name()).second) continue;
      QuantizeJob alone = *job_;
      alone.effort = Effort::Fast;
      alone.scheme = &float_scheme();
      const Scheme& own = has_bodies ? *job_inside(*node, *job_).scheme : *choice.scheme;
      for (LayerOverride& given : alone.overrides) given.scheme.clear();
      alone.overrides.push_back({.name = node->name(), .scheme = std::string(own.name)});
      Notes quiet;
      const std::shared_ptr<Graph> graph =
          quantize_graph(*graph_, {calibration_->statistics, has_bodies ? few.get() : nullptr}, alone, quiet);
      layers.emplace_back(score_against(*graph_, *graph, *few).worst_db, node->name());
      notes_->progress("ranking layers", static_cast<int64_t>(node->id()), static_cast<int64_t>(graph_->node_count()));
    }
    std::ranges::stable_sort(layers, {}, &std::pair<double, std::string>::first);
    std::vector<std::string> names;
    for (const auto& [db, name] : layers) names.push_back(name);
    return names;
  }

  // To the shortest beginning of the list that meets the budget, as all of it does.
  void shorten(const Raises& all) {
    for (int64_t failing = 0, meeting = std::ssize(all); meeting - failing > 1;) {
      const int64_t middle = (failing + meeting) / 2;
      (meets({all.begin(), all.begin() + middle}) ? meeting : failing) = middle;
    }
  }

  // Keeps float only for the noisiest layers.
  void soften(std::string_view wide_scheme) {
    const Raises floats = best_.raised;
    for (int64_t failing = -1, meeting = std::ssize(floats); meeting - failing > 1;) {
      const int64_t middle = (failing + meeting) / 2;
      Raises tried = floats;
      for (int64_t i = middle; i < std::ssize(tried); ++i) tried[i].scheme = wide_scheme;
      (meets(tried) ? meeting : failing) = middle;
    }
  }

  // A layer that is noisy alone may not matter once its neighbours are raised.
  void prune() {
    size_t trials = 0;
    for (int64_t i = std::ssize(best_.raised) - 1; i-- > 0 && trials++ < kMostSingleTrials;) {
      Raises tried = best_.raised;
      tried.erase(tried.begin() + i);
      meets(tried);
    }
  }

  const Graph* graph_;
  const Calibration* calibration_;
  const Samples* samples_;
  const QuantizeJob* job_;
  Budget budget_;
  Notes* notes_;
  std::optional<Fold> fold_;
  int64_t attempts_ = 0;
  BudgetResult best_;
};

}  // namespace

BudgetResult meet_budget(const Graph& prepared, const Calibration& calibration, const Samples& samples,
                         const QuantizeJob& job, const Budget& budget, Notes& notes) {
  return BudgetSearch(prepared, calibration, samples, job, budget, notes).run();
}

}  // namespace sprat
