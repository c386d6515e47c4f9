#include "quantize/score.h"

#include <algorithm>
#include <cmath>

#include "execute/agreement.h"
#include "execute/noise.h"
#include "execute/runnable.h"
#include "support/error.h"
#include "support/text.h"
#include "support/threads.h"

namespace sprat {
namespace {

int64_t label_of(const Samples& samples, size_t index) {
  if (const std::optional<int64_t> label = samples.label(index)) return *label;
  throw Error(ErrorKind::Usage, fmt::format("the sample {} has no label", printable(samples.name(index))),
              "labels are an array 'y' in a .npz file, or the names of subfolders");
}

// Runs samples side by side, unless state passes between them, and collects their results in order.
template <class Result, class Work, class Collect>
void for_each_sample(const Samples& samples, bool has_state, Work work, Collect collect) {
  const size_t at_once = has_state ? 1 : 8 * thread_count();
  for (size_t first = 0; first < samples.size(); first += at_once) {
    std::vector<Result> results(std::min(at_once, samples.size() - first));
    parallel_for(results.size(), [&](size_t i) { results[i] = work(first + i); });
    for (const Result& result : results) collect(result);
  }
}

}  // namespace

void Accuracy::add(const Tensor& scores, int64_t label) {
  constexpr int64_t kFew = 5;
  const std::vector<float> reals = scores.to_reals();
  int64_t ahead = 0;
  if (reals.size() == 1) {
    const bool is_class = !is_float(scores.type().element) && !scores.type().is_quantized();
    ahead = (is_class ? std::llround(reals[0]) : reals[0] > 0.5F ? 1 : 0) == label ? 0 : kFew;
  } else if (label >= std::ssize(reals)) {
    usage_error("there is a label {}, but the model scores {} classes", label, reals.size());
  } else {
    for (int64_t i = 0; i < std::ssize(reals); ++i)
      ahead += (i < label ? reals[i] >= reals[label] : reals[i] > reals[label]) ? 1 : 0;
    if (std::isnan(reals[label])) ahead = kFew;
  }
  add({1, ahead == 0 ? 1 : 0, ahead < kFew ? 1 : 0});
}

void Accuracy::add(const Accuracy& other) {
  samples += other.samples;
  top1 += other.top1;
  top5 += other.top5;
}

Accuracy measure_accuracy(const Graph& graph, const Samples& samples, Notes& notes) {
  if (graph.output_ports().empty()) usage_error("the model has no outputs");
  Executor executor(graph);
  Accuracy total;
  const auto work = [&](size_t index) {
    Accuracy one;
    const int64_t label = label_of(samples, index);
    if (samples.starts_sequence(index)) executor.reset_state();
    const Tensor scores = executor.run(samples.at(index))[0];
    if (samples.is_judged(index)) one.add(scores, label);
    return one;
  };
  for_each_sample<Accuracy>(samples, !graph.states().empty(), work, [&](const Accuracy& one) {
    total.add(one);
    notes.progress("evaluating", total.samples, std::ssize(samples));
  });
  return total;
}

Score score_against(const Graph& reference, const Graph& candidate, const Samples& samples, bool uses_labels) {
  struct Tally {
    std::vector<Noise> outputs;
    Accuracy before, after;
  };
  const std::shared_ptr<Graph> first = runnable_part(reference), second = runnable_part(candidate);
  const size_t outputs = std::min(first->output_ports().size(), second->output_ports().size());
  Executor exact(*first), rounded(*second);
  const auto work = [&](size_t index) {
    if (samples.starts_sequence(index)) {
      exact.reset_state();
      rounded.reset_state();
    }
    const Sample sample = samples.at(index), wanted = exact.run(sample), got = rounded.run(stored_for(*second, sample));
    Tally one = {std::vector<Noise>(outputs)};
    for (size_t i = 0; i < outputs; ++i) one.outputs[i].add(wanted[i], got[i]);
    if (uses_labels && outputs > 0 && samples.is_judged(index)) {
      one.before.add(wanted[0], label_of(samples, index));
      one.after.add(got[0], label_of(samples, index));
    }
    return one;
  };
  Tally total = {std::vector<Noise>(outputs)};
  std::vector<double> error_sizes(outputs);
  for_each_sample<Tally>(samples, !reference.states().empty(), work, [&](const Tally& one) {
    for (size_t i = 0; i < outputs; ++i) total.outputs[i].add(one.outputs[i]);
    for (size_t i = 0; i < outputs; ++i)
      error_sizes[i] += std::sqrt(one.outputs[i].error_squares + static_cast<double>(one.outputs[i].mismatches));
    total.before.add(one.before);
    total.after.add(one.after);
  });
  Score score = {HUGE_VAL, mean_signal_to_noise_db(total.outputs)};
  for (const Noise& noise : total.outputs) score.worst_db = std::min(score.worst_db, noise.signal_to_noise_db());
  for (const double size : error_sizes) {
    constexpr double kTinyError = 1e-30;
    score.steady_db -= 20 * std::log10(size + kTinyError) / static_cast<double>(outputs);
  }
  if (total.before.samples > 0) score.drop = total.before.percent(total.before.top1 - total.after.top1);
  return score;
}

}  // namespace sprat
