#include <algorithm>
#include <bit>

#include "quantize/handlers.h"
#include "quantize/search.h"
#include "quantize/varied_samples.h"

namespace sprat {
namespace {

constexpr size_t kLayerBlocks = 4;

std::unique_ptr<Samples> quarter_or_rest(const Samples& samples, bool is_quarter) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < samples.size(); ++i) {
    if ((i % Fold::kParts == 0) == is_quarter) indices.push_back(i);
  }
  return part_of(samples, std::move(indices));
}

size_t count_with_shifts(size_t given) {
  constexpr size_t kTimes = 4, kPlenty = 256;
  return std::max(given, std::min(kTimes * given, kPlenty));
}

// Shifts need not be like real data: a spectrum is smooth, but its place matters. Real samples that are held back tell.
bool shifts_mislead(const Graph& prepared, const Samples& samples, const QuantizeJob& job) {
  constexpr size_t kFewestSamples = 8;
  // Smaller losses are chance.
  constexpr double kClearLossDb = 1.5;
  if (samples.size() < kFewestSamples) return false;
  const std::unique_ptr<Samples> taught = quarter_or_rest(samples, false), held = quarter_or_rest(samples, true);
  const auto measure = [&](const Samples& used) {
    Notes quiet;
    const Calibration calibration = calibrate(prepared, used, job.target->layout, quiet);
    return score_against(prepared, *quantize_graph(prepared, calibration, job, quiet), *held).steady_db;
  };
  return measure(*SampleVariations(*taught).series(0, count_with_shifts(taught->size()))) <
         measure(*taught) - kClearLossDb;
}

// A large output shows its error in few samples, and a classifier's takes many.
size_t count_of_judges(const Graph& prepared, size_t given) {
  constexpr int64_t kNumbers = 1 << 20, kFewest = 48, kMost = 1024, kTimes = 12;
  int64_t numbers = 1;
  for (const Value* output : prepared.outputs())
    numbers += output->type().is_static() ? output->type().element_count() : 0;
  return std::clamp(std::min(kNumbers / numbers, kTimes * static_cast<int64_t>(given)), kFewest, kMost);
}

// Narrows the ranges from the first layer to the second (block 0), the next layer's, the next two, or all the rest.
// The first layers have the fewest channels, so most of the error is usually theirs.
Tuning with_narrower_block(Tuning tuning, const Graph& prepared, size_t block, float share) {
  size_t layers = 0;
  for (const Node* node : prepared.nodes()) {
    if (has_constant_weights(*node)) ++layers;
    if (std::min<size_t>(std::bit_width(std::max<size_t>(layers, 1) - 1), kLayerBlocks - 1) != block) continue;
    for (const Value* result : node->results()) tuning.range_shares[result->id()] = share;
  }
  return tuning;
}

// Quantizes the graph in many ways, and keeps the one that does best on samples that none was fitted to. Part of what
// sets them apart is how they happen to round, which carries over to new data only if the winner is kept as it is.
class Contest {
 public:
  Contest(const Graph& prepared, QuantizeJob job, const Samples& judges, Notes& notes)
      : prepared_(&prepared), job_(std::move(job)), judges_(&judges), notes_(&notes) {}

  void run(const Calibration& calibration) {
    const Tuning tunings[] = {{},
                              {.widening = 0.3F},
                              {.widening = 0.5F, .most_gain = 128, .input_spread = 0.07F},
                              {.widening = 0.7F, .thoroughness = 4}};
    constexpr float kShares[] = {0.86F, 0.93F, 0.99F};
    const int64_t total = std::ssize(tunings) + std::ssize(kShares) * static_cast<int64_t>(kLayerBlocks);
    int64_t done = 0;
    const auto enter = [&](const Tuning& tuning) {
      attempt(calibration, tuning);
      notes_->progress("trying other ranges", ++done, total);
    };
    for (const Tuning& tuning : tunings) enter(tuning);
    // A change rounds all later layers anew, but keeps what the earlier ones have won.
    for (size_t block = 0; block < kLayerBlocks; ++block) {
      for (const float share : kShares) enter(with_narrower_block(tuning_, *prepared_, block, share));
    }
  }

  const Tuning& tuning() const { return tuning_; }
  const Graph& winner() const { return *winner_; }

 private:
  void attempt(const Calibration& calibration, const Tuning& tuning) {
    job_.tuning = tuning;
    Notes quiet;
    std::shared_ptr<Graph> graph = quantize_graph(*prepared_, calibration, job_, quiet);
    const double db = score_against(*prepared_, *graph, *judges_).steady_db;
    if (winner_ && !(db > best_db_)) return;
    winner_ = std::move(graph);
    tuning_ = tuning;
    best_db_ = db;
  }

  const Graph* prepared_;
  QuantizeJob job_;
  const Samples* judges_;
  Notes* notes_;
  std::shared_ptr<Graph> winner_;
  Tuning tuning_;
  double best_db_ = 0;
};

}  // namespace

Fold::Fold(const Graph& prepared, const Samples& samples, Layout layout)
    : taught_(quarter_or_rest(samples, false)), held_(quarter_or_rest(samples, true)) {
  Notes quiet;
  calibration_ = calibrate(prepared, *taught_, layout, quiet);
}

Score Fold::score(const Graph& prepared, const QuantizeJob& job) const {
  Notes quiet;
  return score_against(prepared, *quantize_graph(prepared, calibration_, job, quiet), *held_);
}

HighEffort plan_high_effort(const Graph& prepared, const Calibration& calibration, const QuantizeJob& job,
                            Notes& notes) {
  const Samples& given = *calibration.samples;
  HighEffort high = {.calibration = calibration};
  if (!prepared.states().empty()) {
    // Steps of a sequence cannot be varied one by one.
    Contest contest(prepared, job, given, notes);
    contest.run(calibration);
    high.tuning = contest.tuning();
    return high;
  }
  const SampleVariations variations(given);
  const size_t taught = count_with_shifts(given.size()), judges = count_of_judges(prepared, given.size());
  if (taught > given.size() && variations.are_shifts() && !shifts_mislead(prepared, given, job)) {
    high.samples = variations.series(0, taught);
    high.calibration = calibrate(prepared, *high.samples, job.target->layout, notes);
  }
  const std::unique_ptr<Samples> heats = variations.series(taught, judges),
                                 decider = variations.series(taught + judges, judges);
  Contest contest(prepared, job, *heats, notes);
  contest.run(high.calibration);
  high.tuning = contest.tuning();

  // The winner was chosen for its score in the heats, so it meets the default on yet other samples.
  Notes quiet;
  const double usual = score_against(prepared, *quantize_graph(prepared, calibration, job, quiet), *decider).steady_db;
  if (score_against(prepared, contest.winner(), *decider).steady_db > usual) return high;
  notes.note("high effort found nothing better than the default");
  return {.tuning = job.tuning, .calibration = calibration};
}

}  // namespace sprat
