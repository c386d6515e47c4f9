#include "quantize/layer_errors.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "execute/runnable.h"
#include "quantize/scheme.h"
#include "support/error.h"

namespace sprat {
namespace {

// Finds the factor by which each of the candidate's channels exceeds the reference's.
class ChannelGains {
 public:
  void add(const std::vector<float>& wanted, const std::vector<float>& got, Pair channels) {
    if (!sums_.empty() && std::ssize(sums_) != channels[0]) return;
    sums_.resize(channels[0]);
    for (int64_t i = 0; i < std::ssize(got); ++i) {
      if (!std::isfinite(wanted[i]) || !std::isfinite(got[i])) continue;
      Sums& sum = sums_[i / channels[1] % channels[0]];
      sum = {sum.wanted + double{wanted[i]} * wanted[i], sum.both + double{wanted[i]} * got[i],
             sum.got + double{got[i]} * got[i]};
    }
    elements_ += std::ssize(got);
  }

  // Empty unless they explain most of the difference, and each rests on several elements.
  std::vector<float> gains() const {
    constexpr double kLeastRelief = 4;
    constexpr int64_t kFewestElements = 8;
    std::vector<float> gains;
    double plain = 0, scaled = 0;
    for (const Sums& sum : sums_) {
      const double gain = gains.emplace_back(sum.both > 0 ? static_cast<float>(sum.both / sum.wanted) : 1.0F);
      plain += sum.got - 2 * sum.both + sum.wanted;
      scaled += sum.got - 2 * gain * sum.both + gain * gain * sum.wanted;
    }
    const bool are_real = plain > kLeastRelief * scaled &&
                          std::ranges::any_of(gains, [](float gain) { return std::abs(gain - 1) > 0.02F; });
    return are_real && elements_ >= kFewestElements * std::ssize(sums_) ? gains : std::vector<float>();
  }

 private:
  struct Sums {
    double wanted = 0;
    double both = 0;
    double got = 0;
  };
  std::vector<Sums> sums_;
  int64_t elements_ = 0;
};

std::vector<float> times_gains(std::vector<float> reals, const std::vector<float>& gains, Pair channels,
                               bool inverted) {
  for (int64_t i = 0; std::ssize(gains) == channels[0] && i < std::ssize(reals); ++i) {
    const float gain = gains[i / channels[1] % channels[0]];
    reals[i] = inverted ? reals[i] / gain : reals[i] * gain;
  }
  return reals;
}

int64_t count_saturated(const std::vector<float>& reals, const Type& type) {
  if (!type.is_quantized() || !type.quantization->per_tensor()) return 0;
  const Interval held = interval_of(type);
  return std::ranges::count_if(
      reals, [&, step = type.scale()](float x) { return x < held.low - step || x > held.high + step; });
}

class LayerComparison {
 public:
  LayerComparison(const Graph& reference, const Graph& candidate, const std::vector<ValueMatch>& matches)
      : reference_(&reference),
        candidate_(&candidate),
        exact_(reference, kAroundOpaque),
        is_kept_(reference.value_limit()) {
    for (size_t i = 0; i < matches.size(); ++i) {
      is_kept_[matches[i].reference->id()] = true;
      rows_.emplace(matches[i].candidate->id(), std::pair(i, matches[i]));
    }
  }

  void reset() { exact_.reset_state(); }

  void run_reference(const Sample& sample) {
    kept_.assign(is_kept_.size(), {});
    exact_.run(sample, [&](const Value& value, const Tensor& tensor) {
      if (is_kept_[value.id()]) kept_[value.id()] = tensor;
    });
    sample_ = sample_for_candidate(*reference_, *candidate_, sample);
  }

  // Calls visit(row, the reference's values, the candidate's, its tensor) at each match.
  template <class Visit>
  void run_candidate(Executor& executor, Visit visit) const {
    executor.run(sample_, [&](const Value& value, Tensor& tensor) {
      std::vector<float> got;
      for (auto [row, end] = rows_.equal_range(value.id()); row != end; ++row) {
        const auto& [index, match] = row->second;
        if (got.empty()) got = tensor.to_reals();
        visit(index, reals_in_order(kept_[match.reference->id()], match.order), got, tensor);
      }
    });
  }

 private:
  const Graph* reference_;
  const Graph* candidate_;
  Executor exact_;
  std::vector<bool> is_kept_;
  std::multimap<size_t, std::pair<size_t, ValueMatch>> rows_;
  std::vector<Tensor> kept_;
  Sample sample_;
};

}  // namespace

std::vector<LayerError> measure_layer_errors(const Graph& reference, const Graph& candidate, Layout layout,
                                             const Samples& samples, Notes& notes) {
  constexpr size_t kSamplesForGains = 32;
  const std::vector<ValueMatch> matches = match_values(reference, candidate, samples.at(0));
  LayerComparison comparison(reference, candidate, matches);
  Executor freely(candidate, kAroundOpaque), guided(candidate, kAroundOpaque);
  using Reals = const std::vector<float>&;

  std::vector<ChannelGains> estimates(matches.size());
  for (size_t i = 0; i < std::min(samples.size(), kSamplesForGains); ++i) {
    comparison.run_reference(samples.at(i));
    comparison.run_candidate(freely, [&](size_t row, Reals wanted, Reals got, const Tensor& tensor) {
      const bool is_inside = matches[row].output < 0 && !matches[row].candidate->is_graph_output();
      if (is_inside && wanted.size() == got.size())
        estimates[row].add(wanted, got, channels_and_run(tensor.type().shape, layout));
    });
  }
  std::vector<LayerError> errors;
  std::vector<std::vector<float>> gains;
  for (size_t row = 0; row < matches.size(); ++row)
    errors.push_back({.match = matches[row], .is_rescaled = !gains.emplace_back(estimates[row].gains()).empty()});

  comparison.reset();
  freely.reset_state();
  for (size_t i = 0; i < samples.size(); ++i) {
    comparison.run_reference(samples.at(i));
    comparison.run_candidate(freely, [&](size_t row, Reals wanted, Reals got, const Tensor& tensor) {
      if (wanted.size() != got.size()) return static_cast<void>(++errors[row].accumulated.mismatches);
      const Pair channels = channels_and_run(tensor.type().shape, layout);
      errors[row].accumulated.add(wanted, times_gains(got, gains[row], channels, true));
      errors[row].saturated += count_saturated(times_gains(wanted, gains[row], channels, false), tensor.type());
    });
    comparison.run_candidate(guided, [&](size_t row, Reals wanted, Reals got, Tensor& tensor) {
      if (wanted.size() != got.size()) return static_cast<void>(++errors[row].alone.mismatches);
      const Pair channels = channels_and_run(tensor.type().shape, layout);
      errors[row].alone.add(wanted, times_gains(got, gains[row], channels, true));
      tensor = Tensor::from_reals(tensor.type(), times_gains(wanted, gains[row], channels, false));
    });
    notes.progress("comparing", static_cast<int64_t>(i) + 1, std::ssize(samples));
  }
  return errors;
}

}  // namespace sprat
