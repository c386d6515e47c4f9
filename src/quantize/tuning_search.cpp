#include <algorithm>
#include <cmath>

#include "quantize/search.h"

namespace sprat {
namespace {

struct Knob {
  float Tuning::* constant;
  // Each side is walked outwards from the default for as long as it helps.
  std::vector<float> lower;
  std::vector<float> higher;
};

// Slightly different ranges round differently, and some roundings suit a model better on any data. The job's own tuning
// competes too, so the result is never worse on the samples.
Tuning luckiest_near(const Tuning& tuned, const Graph& prepared, const Samples& samples, const QuantizeJob& job,
                     Notes& notes) {
  constexpr int kVariants = 16;
  Notes quiet;
  const Calibration calibration = calibrate(prepared, samples, job.target->layout, quiet);
  Tuning best = job.tuning;
  double best_db = -HUGE_VAL;
  for (int variant = 0; variant <= kVariants; ++variant) {
    QuantizeJob tried = job;
    if (variant > 0) {
      tried.tuning = tuned;
      tried.tuning.widening += 0.02F * static_cast<float>(variant - 1);
    }
    const double db = score_against(prepared, *quantize_graph(prepared, calibration, tried, quiet), samples).mean_db;
    if (db > best_db) best = tried.tuning;
    best_db = std::max(best_db, db);
    notes.progress("trying roundings", variant, kVariants);
  }
  return best;
}

}  // namespace

Fold::Fold(const Graph& prepared, const Samples& samples, size_t part, Layout layout) {
  std::vector<size_t> kept, held_back;
  for (size_t i = 0; i < samples.size(); ++i) (i % kParts == part ? held_back : kept).push_back(i);
  taught_ = part_of(samples, kept);
  held_ = part_of(samples, held_back);
  Notes quiet;
  calibration_ = calibrate(prepared, *taught_, layout, quiet);
}

Score Fold::score(const Graph& prepared, const QuantizeJob& job) const {
  Notes quiet;
  return score_against(prepared, *quantize_graph(prepared, calibration_, job, quiet), *held_);
}

Tuning search_tuning(const Graph& prepared, const Samples& samples, const QuantizeJob& job, Notes& notes) {
  constexpr size_t kFewestSamples = 8, kPlenty = 512, kMostSamples = 1024;
  constexpr int64_t kThoroughness = 4;
  // Smaller gains are luck.
  constexpr double kLeastGainDb = 0.1;
  const std::vector<Knob> knobs = {
      {&Tuning::clipping_weight, {0.7F, 0.3F}, {4, 12}},
      {&Tuning::widening, {0.5F, 0}, {2, 3}},
      {&Tuning::input_spread, {0.1F, 0.03F}, {0.5F, 1.5F}},
      {&Tuning::most_gain, {8, 2}, {128}},
      {&Tuning::damping, {0.0005F, 0.0001F}, {0.02F}},
      {&Tuning::shrinkage, {0.25F, 0.05F}, {4}},
      {&Tuning::fit_share, {0.5F, 0}, {}},
  };
  QuantizeJob best = job;
  if (samples.size() >= kFewestSamples && prepared.states().empty()) {
    const std::unique_ptr<Samples> some = scattered_part(samples, kMostSamples);
    // Every sample is held back once, unless a single fold already holds plenty.
    std::vector<Fold> folds;
    for (size_t part = 0; part < (some->size() >= kPlenty ? 1 : Fold::kParts); ++part) {
      folds.emplace_back(prepared, *some, part, job.target->layout);
    }
    const auto measure = [&](const QuantizeJob& tried) {
      double sum = 0;
      for (const Fold& fold : folds) sum += fold.score(prepared, tried).mean_db;
      return sum / static_cast<double>(folds.size());
    };
    double best_db = measure(best);
    const auto walk = [&](const Knob& knob, const std::vector<float>& values) {
      bool has_moved = false;
      for (const float value : values) {
        QuantizeJob tried = best;
        tried.tuning.*knob.constant = value;
        const double db = measure(tried);
        if (db < best_db - kLeastGainDb) break;
        if (!(db > best_db + kLeastGainDb)) continue;
        best = tried;
        best_db = db;
        has_moved = true;
      }
      return has_moved;
    };
    for (size_t i = 0; i < knobs.size(); ++i) {
      notes.progress("tuning", static_cast<int64_t>(i), std::ssize(knobs));
      if (!walk(knobs[i], knobs[i].lower)) walk(knobs[i], knobs[i].higher);
    }
    notes.progress("tuning", std::ssize(knobs), std::ssize(knobs));
  }
  best.tuning.thoroughness = kThoroughness;
  return luckiest_near(best.tuning, prepared, samples, job, notes);
}

}  // namespace sprat
