#include "execute/agreement.h"

#include <algorithm>
#include <cmath>

#include "execute/noise.h"
#include "execute/runnable.h"
#include "ir/operator.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

// Ratios of noise power: to the signal's, and to what injected rounding errors cause in the reference.
constexpr double kPlainRounding = 1e-9;
constexpr double kAllowance = 10;
constexpr int kRoundingTrials = 12;

using Answers = std::vector<Sample>;

bool is_inexact_result(const Value& value) {
  return is_float(value.type().element) && value.producer() != nullptr && !value.producer()->traits().keeps_order;
}

// Runs two graphs side by side, as far as they can be run.
class GraphComparison {
 public:
  GraphComparison(const Graph& reference, const Graph& candidate, std::span<const Sample> samples) {
    if (reference.input_ports().size() != candidate.input_ports().size() ||
        reference.output_ports().size() != candidate.output_ports().size()) {
      failure_ = "the inputs and outputs, whose number differs";
      return;
    }
    if (samples.empty() || is_too_large_to_try(reference)) {
      left_out_.emplace_back("all outputs, since the model is too large to try");
      return;
    }
    cut_at_opaque_nodes(reference, candidate);
    try {
      executor_.emplace(*reference_, kTrialRun);
      run_reference(samples);
      run_candidate();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      left_out_.push_back(std::string("all outputs, since ") + error.what());
      wanted_.clear();
      got_.clear();
    }
  }

  // The reference is asked how far rounding can move it only if the plain bound does not hold.
  bool differs_only_by_rounding() {
    if (!failure_.empty()) return false;
    std::vector<Noise> allowed(output_count());
    if (is_within(allowed)) return true;
    ignore_what_nan_reaches();
    for (int trial = 0; trial < kRoundingTrials && !is_within(allowed); ++trial) {
      SplitMix random(trial);
      const std::vector<Noise> shaken = noise_of(rerun([&](const Value& value, Tensor& tensor) {
        if (is_inexact_result(value)) tensor = with_rounding_errors(tensor, random);
      }));
      for (size_t i = 0; i < allowed.size(); ++i) {
        allowed[i].error_squares = std::max(allowed[i].error_squares, shaken[i].error_squares);
        allowed[i].mismatches = std::max(allowed[i].mismatches, shaken[i].mismatches);
      }
    }
    return is_within(allowed);
  }

  std::vector<Noise> noise() const { return noise_of(got_); }

  Agreement summary() const {
    if (!failure_.empty()) return {-HUGE_VAL, failure_, false, ""};
    Agreement agreement = {HUGE_VAL, "", true, join(left_out_, "; ")};
    const std::vector<Noise> outputs = noise();
    for (size_t i = 0; i < outputs.size(); ++i) {
      agreement.same_answers = agreement.same_answers && outputs[i].is_zero();
      if (outputs[i].signal_to_noise_db() >= agreement.signal_to_noise_db) continue;
      agreement.signal_to_noise_db = outputs[i].signal_to_noise_db();
      agreement.worst_output = reference_->output_ports()[i].name;
    }
    return agreement;
  }

 private:
  size_t output_count() const { return wanted_.empty() ? 0 : wanted_[0].size(); }

  void cut_at_opaque_nodes(const Graph& reference, const Graph& candidate) {
    const std::vector<bool> first = behind_opaque(reference), second = behind_opaque(candidate);
    std::vector<bool> drop;
    std::vector<std::string> names;
    for (size_t i = 0; i < reference.output_ports().size(); ++i) {
      drop.push_back(first[reference.outputs()[i]->id()] || second[candidate.outputs()[i]->id()]);
      if (drop.back()) names.push_back("'" + printable(reference.output_ports()[i].name) + "'");
    }
    if (!names.empty()) left_out_.push_back(join(names) + ", behind an operator that Sprat cannot run");
    reference_ = runnable_part(reference, drop);
    candidate_ = runnable_part(candidate, drop);
    keep_shared_outputs(*reference_, *candidate_, drop.size() - names.size());
    keep_shared_outputs(*candidate_, *reference_, drop.size() - names.size());
  }

  static void keep_shared_outputs(Graph& graph, const Graph& other, size_t first) {
    for (size_t i = graph.output_ports().size(); i-- > first;) {
      const auto is_same = [&](const Port& port) { return port.name == graph.output_ports()[i].name; };
      if (std::none_of(other.output_ports().begin() + first, other.output_ports().end(), is_same))
        graph.remove_output(i);
    }
  }

  void run_reference(std::span<const Sample> samples) {
    std::string refusal;
    for (const Sample& sample : samples) {
      try {
        wanted_.push_back(executor_->run(sample));
        samples_.push_back(sample);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::Internal || error.kind() == ErrorKind::Usage) throw;
        refusal = error.what();
        if (error.kind() == ErrorKind::Unsupported) break;
      }
    }
    if (wanted_.empty()) unsupported("the source does not run on the samples: {}", refusal);
  }

  void run_candidate() {
    Executor executor(*candidate_, kTrialRun);
    try {
      for (const Sample& sample : samples_) got_.push_back(executor.run(stored_for(*candidate_, sample)));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      failure_ = std::string("a run that failed: ") + error.what();
    }
  }

  // A sample on which the disturbed reference fails keeps its answers.
  Answers rerun(const Executor::Observer& disturb) {
    Answers answers = wanted_;
    executor_->reset_state();
    for (size_t i = 0; i < samples_.size(); ++i) {
      try {
        answers[i] = executor_->run(samples_[i], disturb);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::Internal) throw;
      }
    }
    return answers;
  }

  // Whether max(NaN, 0) is NaN differs between runtimes, and so may differ after a rewrite.
  void ignore_what_nan_reaches() {
    for (const float substitute : {-1e4F, 1e4F}) {
      bool found = false;
      const Answers changed = rerun([&](const Value& value, Tensor& tensor) {
        if (!is_float(value.type().element)) return;
        std::vector<float> reals = tensor.to_reals();
        const auto is_nan = [](float real) { return std::isnan(real); };
        if (std::none_of(reals.begin(), reals.end(), is_nan)) return;
        std::replace_if(reals.begin(), reals.end(), is_nan, substitute);
        tensor = Tensor::from_reals(tensor.type(), reals);
        found = true;
      });
      if (!found) return;
      changed_by_nan_.push_back(changed);
    }
  }

  std::vector<Noise> noise_of(const Answers& answers) const {
    std::vector<Noise> outputs(output_count());
    for (size_t sample = 0; sample < answers.size(); ++sample) {
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor& wanted = wanted_[sample][i];
        if (changed_by_nan_.empty()) {
          outputs[i].add(wanted, answers[sample][i]);
          continue;
        }
        std::vector<float> reals = wanted.to_reals();
        for (const Answers& changed : changed_by_nan_) {
          const std::vector<float> other = changed[sample][i].to_reals();
          for (size_t k = 0; k < reals.size(); ++k) {
            if (other.size() != reals.size() || other[k] != reals[k]) reals[k] = NAN;
          }
        }
        outputs[i].add(Tensor::of(wanted.type().shape, reals), answers[sample][i]);
      }
    }
    return outputs;
  }

  bool is_within(const std::vector<Noise>& allowed) const {
    const std::vector<Noise> outputs = noise();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const double plain = is_float(wanted_[0][i].type().element) ? kPlainRounding * outputs[i].wanted_squares : 0;
      if (outputs[i].error_squares > plain + kAllowance * allowed[i].error_squares) return false;
      if (outputs[i].mismatches > 2 * allowed[i].mismatches) return false;
    }
    return true;
  }

  std::shared_ptr<Graph> reference_;
  std::shared_ptr<Graph> candidate_;
  std::optional<Executor> executor_;
  std::vector<Sample> samples_;
  Answers wanted_;
  Answers got_;
  std::vector<Answers> changed_by_nan_;
  std::vector<std::string> left_out_;
  std::string failure_;
};

}  // namespace

Sample stored_for(const Graph& graph, Sample sample) {
  for (size_t i = 0; i < std::min(sample.size(), graph.input_ports().size()); ++i) {
    const Type wanted = graph.inputs()[i]->type().with_shape(sample[i].type().shape);
    if (!same_storage(wanted, sample[i].type())) sample[i] = Tensor::from_reals(wanted, sample[i].to_reals());
  }
  return sample;
}

Agreement compare_graphs(const Graph& reference, const Graph& candidate, std::span<const Sample> samples) {
  GraphComparison comparison(reference, candidate, samples);
  const bool same_answers = comparison.differs_only_by_rounding();
  Agreement agreement = comparison.summary();
  agreement.same_answers = same_answers;
  return agreement;
}

Agreement measure_difference(const Graph& reference, const Graph& candidate, std::span<const Sample> samples) {
  const GraphComparison comparison(reference, candidate, samples);
  Agreement agreement = comparison.summary();
  if (std::isfinite(agreement.signal_to_noise_db))
    agreement.signal_to_noise_db = mean_signal_to_noise_db(comparison.noise());
  return agreement;
}

}  // namespace sprat
