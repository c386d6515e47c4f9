#include "quantize/layer_errors.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "execute/runnable.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "quantize/scheme.h"
#include "support/error.h"

namespace sprat {
namespace {

// candidate = gain * reference + offset
struct ChannelMap {
  float gain = 1;
  float offset = 0;
};
using ChannelMaps = std::vector<ChannelMap>;

// Finds by least squares how equalization has changed each channel.
class ChannelMapFinder {
 public:
  void add(const std::vector<float>& wanted, const std::vector<float>& got, Pair channels) {
    if (!sums_.empty() && std::ssize(sums_) != channels[0]) return;
    sums_.resize(channels[0]);
    for (int64_t i = 0; i < std::ssize(got); ++i) {
      const double x = wanted[i], y = got[i];
      if (!std::isfinite(x + y)) continue;
      Sums& sum = sums_[i / channels[1] % channels[0]];
      sum = {sum.count + 1, sum.x + x, sum.y + y, sum.xx + x * x, sum.xy + x * y, sum.yy + y * y};
    }
  }

  // Empty unless they explain most of the difference, and each rests on several elements.
  ChannelMaps maps() const {
    constexpr double kLeastRelief = 3, kFewestElements = 8, kLeastFit = 0.5;
    ChannelMaps maps;
    double plain = 0, mapped = 0;
    for (const auto& [count, x, y, xx, xy, yy] : sums_) {
      if (count < kFewestElements) return {};
      const double spread = xx - x * x / count, shared = xy - x * y / count, own = yy - y * y / count;
      // A channel that hardly varies shows no gain apart from its offset.
      const bool varies = shared > 0 && shared * shared > kLeastFit * spread * own && spread > 1e-9 * xx;
      const double gain = varies ? shared / spread : 1;
      maps.push_back({static_cast<float>(gain), static_cast<float>((y - gain * x) / count)});
      plain += yy - 2 * xy + xx;
      mapped += own - 2 * gain * shared + gain * gain * spread;
    }
    const auto is_marked = [](const ChannelMap& map) {
      return std::abs(map.gain - 1) > 0.02F || std::abs(map.offset) > 1e-3F;
    };
    return plain > kLeastRelief * mapped && std::ranges::any_of(maps, is_marked) ? maps : ChannelMaps();
  }

 private:
  struct Sums {
    double count = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
  };
  std::vector<Sums> sums_;
};

std::vector<float> through_maps(std::vector<float> reals, const ChannelMaps& maps, Pair channels, bool backwards) {
  for (int64_t i = 0; std::ssize(maps) == channels[0] && i < std::ssize(reals); ++i) {
    const auto [gain, offset] = maps[i / channels[1] % channels[0]];
    reals[i] = backwards ? (reals[i] - offset) / gain : reals[i] * gain + offset;
  }
  return reals;
}

int64_t count_saturated(const std::vector<float>& reals, const Type& type) {
  if (!type.is_quantized() || !type.quantization->per_tensor()) return 0;
  const Interval held = interval_of(type);
  return std::ranges::count_if(
      reals, [&, step = type.scale()](float x) { return x < held.low - step || x > held.high + step; });
}

// Equalization never changes what reaches an output as it is, so a difference there is an error.
bool reaches_output(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    const Node& user = *use.user;
    if (user.is<Return>()) return true;
    const bool passes_on = user.is<Dequantize>() || user.is<Quantize>() || user.traits().moves_data;
    return passes_on &&
           std::ranges::any_of(user.results(), [](const Value* result) { return reaches_output(*result); });
  });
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
  constexpr size_t kSamplesForMaps = 32;
  const std::vector<ValueMatch> matches = match_values(reference, candidate, samples.at(0));
  LayerComparison comparison(reference, candidate, matches);
  Executor freely(candidate, kAroundOpaque), guided(candidate, kAroundOpaque);
  const auto start_anew = [&] {
    comparison.reset();
    freely.reset_state();
    guided.reset_state();
  };
  using Reals = const std::vector<float>&;

  std::vector<ChannelMapFinder> estimates(matches.size());
  std::vector<PairedHistogram> histograms(matches.size());
  for (size_t i = 0; i < std::min(samples.size(), kSamplesForMaps); ++i) {
    if (samples.starts_sequence(i)) start_anew();
    comparison.run_reference(samples.at(i));
    comparison.run_candidate(freely, [&](size_t row, Reals wanted, Reals got, const Tensor& tensor) {
      histograms[row].cover(wanted);
      const bool is_inside = !reaches_output(*matches[row].candidate);
      if (is_inside && wanted.size() == got.size())
        estimates[row].add(wanted, got, channels_and_run(tensor.type().shape, layout));
    });
  }
  std::vector<LayerError> errors;
  std::vector<ChannelMaps> maps;
  for (size_t row = 0; row < matches.size(); ++row)
    errors.push_back({.match = matches[row],
                      .values = histograms[row],
                      .is_rescaled = !maps.emplace_back(estimates[row].maps()).empty()});

  for (size_t i = 0; i < samples.size(); ++i) {
    if (i == 0 || samples.starts_sequence(i)) start_anew();
    comparison.run_reference(samples.at(i));
    comparison.run_candidate(freely, [&](size_t row, Reals wanted, Reals got, const Tensor& tensor) {
      if (wanted.size() != got.size()) return static_cast<void>(++errors[row].accumulated.mismatches);
      const Pair channels = channels_and_run(tensor.type().shape, layout);
      const std::vector<float> restored = through_maps(got, maps[row], channels, true);
      errors[row].accumulated.add(wanted, restored);
      errors[row].values.add(wanted, restored);
      errors[row].saturated += count_saturated(through_maps(wanted, maps[row], channels, false), tensor.type());
    });
    comparison.run_candidate(guided, [&](size_t row, Reals wanted, Reals got, Tensor& tensor) {
      if (wanted.size() != got.size()) return static_cast<void>(++errors[row].alone.mismatches);
      const Pair channels = channels_and_run(tensor.type().shape, layout);
      errors[row].alone.add(wanted, through_maps(got, maps[row], channels, true));
      tensor = Tensor::from_reals(tensor.type(), through_maps(wanted, maps[row], channels, false));
    });
    notes.progress("comparing", static_cast<int64_t>(i) + 1, std::ssize(samples));
  }
  return errors;
}

}  // namespace sprat
