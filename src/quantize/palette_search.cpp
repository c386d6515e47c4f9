#include "quantize/palette_search.h"

#include <algorithm>
#include <cmath>

#include "quantize/layer_plan.h"
#include "quantize/palette.h"
#include "support/error.h"

namespace sprat {
namespace {

constexpr int64_t kNoPalette = 8, kFewestBits = 2;

struct PaletteCandidate {
  const Node* layer;
  size_t position;
  bool is_searched;
  std::vector<InputMoments> moments;
  std::map<int64_t, PaletteLayer> fitted;
};

// The layers that may get palettes. A choice is a width for each of them.
class PaletteChoices {
 public:
  PaletteChoices(const Graph& graph, const QuantizeJob& job, const Samples* samples) : graph_(&graph) {
    std::optional<Lockstep> run;
    if (samples != nullptr && job.effort != Effort::Fast) run = lockstep_for_moments(graph, *samples);
    size_t position = 0;
    for (const Node* node : graph.nodes()) {
      ++position;
      Settings settings = job.settings;
      for (const LayerOverride& layers : job.overrides) {
        if (selects(layers, *node)) settings.set_all(layers.settings);
      }
      if (settings.choice("palette", "off") == "off" || !suits_palette(*node)) continue;
      PaletteCandidate candidate = {node, position - 1, settings.text("palette") == "search"};
      if (run) candidate.moments = measure_moments(*node, *run, node->input(2) != nullptr);
      const Type& weights = node->input(1)->type();
      if (candidate.moments.empty()) candidate.moments.emplace_back(weights.element_count() / weights.size(0));
      asked_.push_back(static_cast<int64_t>(settings.number("palette").value_or(kNoPalette)));
      candidates_.push_back(std::move(candidate));
    }
  }

  const std::vector<PaletteCandidate>& candidates() const { return candidates_; }
  // With no palettes for the layers that are searched.
  const Ints& asked() const { return asked_; }

  std::shared_ptr<Graph> apply(const Ints& widths) {
    const std::shared_ptr<Graph> result = graph_->clone();
    std::vector<Node*> nodes;
    for (Node* node : result->nodes()) nodes.push_back(node);
    for (size_t i = 0; i < candidates_.size(); ++i) {
      auto& [layer, position, is_searched, moments, fitted] = candidates_[i];
      if (!is_worth_palette(*layer, widths[i])) continue;
      if (!fitted.contains(widths[i])) fitted.emplace(widths[i], fit_palette(*layer, widths[i], moments));
      const auto& [weights, bias] = fitted.at(widths[i]);
      nodes[position]->set_input(1, result->add_constant(weights, layer->input(1)->name()));
      if (bias) nodes[position]->set_input(2, result->add_constant(*bias, layer->input(2)->name()));
    }
    return result;
  }

 private:
  const Graph* graph_;
  std::vector<PaletteCandidate> candidates_;
  Ints asked_;
};

// One layer gives up one more bit.
struct Narrowing {
  size_t candidate;
  int64_t bits;
  double noise_for_byte;
};

// Cheapest first. Each layer's noise at the outputs is measured at one width, and grows alike with every bit lost.
std::vector<Narrowing> narrowings_in_order(PaletteChoices& choices, const Graph& graph, const Samples* samples,
                                           Notes& notes) {
  constexpr int64_t kMeasuredBits = 3;
  constexpr size_t kSamples = 16;
  constexpr double kGrowth = 3.6;
  const size_t count = choices.candidates().size();
  std::vector<Narrowing> narrowings;
  for (size_t i = 0; i < count; ++i) {
    const PaletteCandidate& candidate = choices.candidates()[i];
    notes.progress("trying palettes", static_cast<int64_t>(i) + 1, static_cast<int64_t>(count));
    if (!candidate.is_searched) continue;
    Ints alone(count, kNoPalette);
    alone[i] = kMeasuredBits;
    const double db =
        samples ? score_against(graph, *choices.apply(alone), *scattered_part(*samples, kSamples)).worst_db : 0;
    const auto weights = static_cast<double>(candidate.layer->input(1)->type().element_count());
    const double noise = std::pow(10, -std::fmin(db, 100) / 10) / weights;
    for (int64_t bits = kNoPalette - 1; bits >= kFewestBits; --bits) {
      if (is_worth_palette(*candidate.layer, bits)) narrowings.push_back({i, bits, noise / std::pow(kGrowth, bits)});
    }
  }
  std::ranges::stable_sort(narrowings, {}, &Narrowing::noise_for_byte);
  return narrowings;
}

// The first count up to `most` that passes, if all later ones do too; else most + 1.
size_t first_passing(size_t most, const std::function<bool(size_t)>& passes) {
  size_t low = 0, high = most + 1;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    passes(middle) ? high = middle : low = middle + 1;
  }
  return low;
}

Ints searched_widths(PaletteChoices& choices, const Graph& graph, const PaletteGoal& goal, const Samples* held,
                     Notes& notes) {
  if (!goal.fits && !goal.budget.is_set()) usage_error("--palette search needs --flash, --min-snr or --max-drop");
  const std::vector<Narrowing> narrowings = narrowings_in_order(choices, graph, goal.samples, notes);
  const auto widths_after = [&](size_t count) {
    Ints widths = choices.asked();
    for (const Narrowing& step : std::span(narrowings).first(count)) widths[step.candidate] = step.bits;
    return widths;
  };
  const size_t most = narrowings.size();
  if (goal.fits) {
    const auto fits = [&](size_t count) { return goal.fits(*choices.apply(widths_after(count))); };
    return widths_after(std::min(first_passing(most, fits), most));
  }
  const auto is_too_noisy = [&](size_t count) {
    const std::shared_ptr<Graph> tried = choices.apply(widths_after(count));
    const Budget unlabelled = {goal.budget.least_db};
    return (held != nullptr && !unlabelled.allows(score_against(*goal.reference, *tried, *held))) ||
           !goal.budget.allows(
               score_against(*goal.reference, *tried, *goal.samples, goal.budget.most_drop.has_value()));
  };
  return widths_after(std::max<size_t>(first_passing(most, is_too_noisy), 1) - 1);
}

}  // namespace

bool asks_for_palettes(const QuantizeJob& job) {
  const auto asks = [](const Settings& settings) { return settings.choice("palette", "off") != "off"; };
  return asks(job.settings) || std::ranges::any_of(job.overrides, asks, &LayerOverride::settings);
}

PaletteResult with_palettes(const Graph& graph, const QuantizeJob& job, const PaletteGoal& goal, Notes& notes) {
  // Weights are fitted to three quarters of the samples, so that the rest can show how they do on new ones.
  const bool holds_back = goal.samples != nullptr && goal.samples->size() >= 16;
  std::vector<size_t> kept, held_back;
  for (size_t i = 0; holds_back && i < goal.samples->size(); ++i)
    (i % Fold::kParts == 0 ? held_back : kept).push_back(i);
  const std::unique_ptr<Samples> taught = holds_back ? part_of(*goal.samples, kept) : nullptr;
  const std::unique_ptr<Samples> held = holds_back ? part_of(*goal.samples, held_back) : nullptr;
  PaletteChoices choices(graph, job, holds_back ? taught.get() : goal.samples);
  const Ints widths = std::ranges::any_of(choices.candidates(), &PaletteCandidate::is_searched)
                          ? searched_widths(choices, graph, goal, held.get(), notes)
                          : choices.asked();
  PaletteResult result = {choices.apply(widths)};
  for (size_t i = 0; i < widths.size(); ++i) {
    const PaletteCandidate& candidate = choices.candidates()[i];
    const bool has_palette = is_worth_palette(*candidate.layer, widths[i]);
    if (has_palette) ++result.layers_by_bits[widths[i]];
    if (!candidate.is_searched) continue;
    result.found.push_back({.name = candidate.layer->name()});
    result.found.back().settings.set("palette", has_palette ? std::to_string(widths[i]) : "off");
  }
  return result;
}

}  // namespace sprat
