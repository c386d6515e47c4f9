#include <algorithm>
#include <bit>

#include "quantize/handlers.h"
#include "quantize/search.h"
#include "quantize/varied_samples.h"

namespace sprat {
namespace {

constexpr size_t kLayerBlocks = 4;

std::unique_ptr<Samples> quarter_or_rest(const Samples& samples, size_t quarter, bool is_quarter) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < samples.size(); ++i) {
    if ((i % Fold::kParts == quarter) == is_quarter) indices.push_back(i);
  }
  return part_of(samples, std::move(indices));
}

size_t count_with_shifts(size_t given) {
  constexpr size_t kTimes = 4, kPlenty = 256;
  return std::max(given, std::min(kTimes * given, kPlenty));
}

std::unique_ptr<Samples> with_shifts(const Samples& given) {
  const SampleVariations variations(given);
  return variations.series(0, variations.are_shifts() ? count_with_shifts(given.size()) : given.size());
}

// How each tuning does on new data, in dB that only compare: every quarter of the samples is held back in turn.
// Variations of the samples that a graph was calibrated on cannot tell, since they never clip where new data would.
std::vector<double> cross_validate(const Graph& prepared, const Samples& samples, QuantizeJob job, bool uses_shifts,
                                   std::span<const Tuning> tunings, Notes& notes) {
  std::vector<double> scores(tunings.size());
  for (size_t quarter = 0; quarter < Fold::kParts; ++quarter) {
    const std::unique_ptr<Samples> rest = quarter_or_rest(samples, quarter, false),
                                   held = quarter_or_rest(samples, quarter, true), judges = with_shifts(*held),
                                   shifted = with_shifts(*rest);
    Notes quiet;
    const Calibration calibration = calibrate(prepared, uses_shifts ? *shifted : *rest, job.target->layout, quiet);
    for (size_t i = 0; i < tunings.size(); ++i) {
      job.tuning = tunings[i];
      const Score score = score_against(prepared, *quantize_graph(prepared, calibration, job, quiet), *judges);
      // The one sees a rare clipping, and the other leaves less to chance.
      scores[i] += (score.mean_db + score.steady_db) / (2 * Fold::kParts);
    }
    notes.progress("cross-validating", static_cast<int64_t>(quarter) + 1, Fold::kParts);
  }
  return scores;
}

struct Method {
  bool uses_shifts = false;
  // None if the default's constants are as good as any.
  std::optional<Tuning> tuning;
};

Method choose_method(const Graph& prepared, const Samples& given, const QuantizeJob& job, Notes& notes) {
  constexpr size_t kFewestSamples = 8;
  // Smaller differences are chance.
  constexpr double kClearGainDb = 0.4, kClearLossDb = 0.7;
  Method method = {.uses_shifts = with_shifts(given)->size() > given.size()};
  if (given.size() < kFewestSamples) return method;
  const Tuning tunings[] = {{}, {.widening = 2}, {.widening = 0.4F}, {.most_gain = 128, .input_spread = 0.07F}};
  std::vector<double> scores = cross_validate(prepared, given, job, method.uses_shifts, tunings, notes);
  // Shifts need not be like real data: a spectrum is smooth, but its place matters.
  if (method.uses_shifts &&
      cross_validate(prepared, given, job, false, std::span(tunings, 1), notes)[0] > scores[0] + kClearLossDb) {
    method.uses_shifts = false;
    scores = cross_validate(prepared, given, job, false, tunings, notes);
  }
  const auto best = std::ranges::max_element(scores);
  if (*best > scores[0] + kClearGainDb) method.tuning = tunings[best - scores.begin()];
  return method;
}

// A large output shows its error in few samples, and a classifier's takes many.
size_t count_of_judges(const Graph& prepared, size_t given) {
  constexpr int64_t kNumbers = 1 << 20, kFewest = 48, kMost = 1024, kTimes = 12;
  int64_t numbers = 1;
  for (const Value* output : prepared.outputs())
    numbers += output->type().is_static() ? output->type().element_count() : 0;
  return std::clamp(std::min(kNumbers / numbers, kTimes * static_cast<int64_t>(given)), kFewest, kMost);
}

// Scales the ranges from the first layer to the second (block 0), the next layer's, the next two, or all the rest.
// The first layers have the fewest channels, so most of the error is usually theirs.
Tuning with_scaled_block(Tuning tuning, const Graph& prepared, size_t block, float share) {
  size_t layers = 0;
  for (const Node* node : prepared.nodes()) {
    if (has_constant_weights(*node)) ++layers;
    if (std::min<size_t>(std::bit_width(std::max<size_t>(layers, 1) - 1), kLayerBlocks - 1) != block) continue;
    for (const Value* result : node->results()) {
      // Pooled values and scores crowd at the ends of their range, so they are only ever widened.
      constexpr int64_t kFewestElements = 1024;
      const bool may_narrow = result->type().is_static() && result->type().element_count() >= kFewestElements;
      tuning.range_shares[result->id()] = may_narrow ? share : std::max(share, 1 / share);
    }
  }
  return tuning;
}

struct Rounding {
  Tuning tuning;
  std::shared_ptr<Graph> graph;
  double db = 0;
};

// Nudges the ranges, which makes all later layers round anew, and keeps each change that the judges like. The nudges
// are small, because the judges would favour any that clips only what they lack.
Rounding best_rounding(const Graph& prepared, const Calibration& calibration, QuantizeJob job, const Samples& judges,
                       Notes& notes) {
  constexpr float kShares[] = {0.97F, 0.985F, 1.01F};
  const auto attempt = [&](const Tuning& tuning) {
    job.tuning = tuning;
    Notes quiet;
    Rounding rounding = {tuning, quantize_graph(prepared, calibration, job, quiet)};
    rounding.db = score_against(prepared, *rounding.graph, judges).steady_db;
    return rounding;
  };
  Rounding best = attempt(job.tuning);
  int64_t done = 0;
  for (size_t block = 0; block < kLayerBlocks; ++block) {
    for (const float share : kShares) {
      Rounding other = attempt(with_scaled_block(best.tuning, prepared, block, share));
      if (other.db > best.db) best = std::move(other);
      notes.progress("trying other roundings", ++done, std::ssize(kShares) * static_cast<int64_t>(kLayerBlocks));
    }
  }
  return best;
}

}  // namespace

Fold::Fold(const Graph& prepared, const Samples& samples, Layout layout)
    : taught_(quarter_or_rest(samples, 0, false)), held_(quarter_or_rest(samples, 0, true)) {
  Notes quiet;
  calibration_ = calibrate(prepared, *taught_, layout, quiet);
}

Score Fold::score(const Graph& prepared, const QuantizeJob& job) const {
  Notes quiet;
  return score_against(prepared, *quantize_graph(prepared, calibration_, job, quiet), *held_);
}

HighEffort plan_high_effort(const Graph& prepared, const Calibration& calibration, const QuantizeJob& job,
                            Notes& notes) {
  constexpr int64_t kThoroughness = 4;
  const Samples& given = *calibration.samples;
  // Steps of a sequence can be neither held back nor varied one by one.
  const bool has_state = !prepared.states().empty();
  const Method method = has_state ? Method{} : choose_method(prepared, given, job, notes);
  QuantizeJob thorough = job;
  thorough.tuning = method.tuning.value_or(job.tuning);
  thorough.tuning.thoroughness = kThoroughness;
  HighEffort high = {.calibration = calibration};
  if (has_state) {
    high.tuning = best_rounding(prepared, calibration, thorough, given, notes).tuning;
    return high;
  }
  if (method.uses_shifts) {
    high.samples = with_shifts(given);
    high.calibration = calibrate(prepared, *high.samples, job.target->layout, notes);
  }
  const SampleVariations variations(given);
  const size_t taught = count_with_shifts(given.size()), judges = count_of_judges(prepared, given.size());
  const Rounding best = best_rounding(prepared, high.calibration, thorough, *variations.series(taught, judges), notes);
  high.tuning = best.tuning;
  if (method.tuning) return high;

  // The rounding was chosen for its score with those judges, so it meets the default before others.
  const std::unique_ptr<Samples> others = variations.series(taught + judges, judges);
  Notes quiet;
  const double usual = score_against(prepared, *quantize_graph(prepared, calibration, job, quiet), *others).steady_db;
  if (score_against(prepared, *best.graph, *others).steady_db > usual) return high;
  notes.note("high effort found nothing better than the default");
  return {.tuning = job.tuning, .calibration = calibration};
}

}  // namespace sprat
