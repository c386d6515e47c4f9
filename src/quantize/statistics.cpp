#include "quantize/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>

#include "execute/executor.h"
#include "execute/fast/loops.h"
#include "execute/noise.h"
#include "execute/runnable.h"
#include "ops/reduction.h"
#include "support/error.h"
#include "support/text.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr int kDroppedBits = 18;
// The bits that are kept of 2^-31, the smallest size with a bin.
constexpr int kFirstCode = (127 - 31) << (23 - kDroppedBits);
constexpr int64_t kMovingAverageSamples = 100;

// Adds values whose channel is their index modulo the number of `channels`.
void observe_interleaved(std::span<const float> values, std::span<ChannelStatistics> channels) {
  const int64_t period = std::ssize(channels), width = std::min(period * ((127 + period) / period), std::ssize(values));
  std::vector<float> low(width, kInfinity), high(width, -kInfinity), sums(width);
  const int64_t rows = std::ssize(values) / width;
  loops().observe_rows(values.data(), rows, width, low.data(), high.data(), sums.data());
  loops().observe_rows(values.data() + rows * width, 1, std::ssize(values) % width, low.data(), high.data(),
                       sums.data());
  for (int64_t first = 0; first < width; first += period) {
    for (int64_t c = 0; c < period; ++c) {
      channels[c].low.extreme = std::min<double>(channels[c].low.extreme, low[first + c]);
      channels[c].high.extreme = std::max<double>(channels[c].high.extreme, high[first + c]);
      channels[c].sum_of_means += sums[first + c];
    }
  }
}

int64_t elements_after(const Type& type, int64_t axis) {
  return product(std::span(type.shape).subspan(axis + 1)).number();
}

float lowest_row_maximum(const Tensor& tensor, int64_t axis) {
  const std::span<const float> values = tensor.values<float>();
  const int64_t inner = elements_after(tensor.type(), axis), size = tensor.type().size(axis);
  float lowest = kInfinity;
  for (int64_t row = 0; row < std::ssize(values) / size; ++row) {
    const float* first = &values[row / inner * inner * size + row % inner];
    float peak = -kInfinity;
    for (int64_t i = 0; i < size; ++i) peak = std::max(peak, first[i * inner]);
    // A row that is masked all through has no answer to keep.
    if (peak > -1e4F) lowest = std::min(lowest, peak);
  }
  return lowest;
}

ValueStatistics summarize(const Value& value, const Tensor& tensor, Layout layout) {
  const std::span<const float> values = tensor.values<float>();
  const int64_t axis = statistics_axis(value, layout), count = axis < 0 ? 1 : tensor.type().size(axis);
  const int64_t inner = count == 1 ? 1 : elements_after(tensor.type(), axis);
  ValueStatistics summary = {1, std::ssize(values), {static_cast<size_t>(count), {{kInfinity}, {-kInfinity}}}};
  if (inner == 1) observe_interleaved(values, summary.channels);
  for (int64_t plane = 0; inner > 1 && plane < std::ssize(values) / inner; ++plane) {
    observe_interleaved(values.subspan(plane * inner, inner), {&summary.channels[plane % count], 1});
  }
  bool may_have_nan = false;
  for (ChannelStatistics& channel : summary.channels) {
    for (ExtremeStatistics* end : {&channel.low, &channel.high})
      *end = {end->extreme, end->extreme, end->extreme * end->extreme};
    channel.sum_of_means *= static_cast<double>(count) / static_cast<double>(values.size());
    may_have_nan = may_have_nan || std::isnan(channel.sum_of_means);
  }
  if (may_have_nan && std::any_of(values.begin(), values.end(), [](float x) { return std::isnan(x); })) {
    const std::string place =
        value.producer() ? value.producer()->describe() : "the input '" + printable(value.name()) + "'";
    throw Error(ErrorKind::Usage, place + " gives NaN", "calibrate with data on which the float model works");
  }
  summary.moving_average = summary.extremes();
  for (const Use& use : value.uses()) {
    if (const auto* softmax = use.user->get_if<Softmax>()) {
      summary.lowest_peak = std::min(summary.lowest_peak, lowest_row_maximum(tensor, softmax->axis));
    }
  }
  return summary;
}

// Short runs at random places see all channels alike, and read whole cache lines.
void count_values(std::span<const float> values, uint64_t seed, Histogram& histogram) {
  constexpr int64_t kRun = 16, kRuns = 512;
  histogram.counts.resize(Histogram::kBins);
  if (std::ssize(values) <= kRun * kRuns) {
    for (const float value : values) ++histogram.counts[Histogram::bin_of(value)];
    return;
  }
  SplitMix random(seed);
  const int64_t spacing = std::ssize(values) / kRuns;
  for (int64_t run = 0; run < kRuns; ++run) {
    const int64_t first = std::min(run * spacing + random.below(spacing), std::ssize(values) - kRun);
    for (const float value : values.subspan(first, kRun)) ++histogram.counts[Histogram::bin_of(value)];
  }
}

}  // namespace

int Histogram::bin_of(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const int size = std::clamp(static_cast<int>((bits & INT32_MAX) >> kDroppedBits) - kFirstCode, 0, kBins / 2 - 1);
  return kBins / 2 + (size ^ -static_cast<int>(bits >> 31));
}

float Histogram::centre_of(int bin) {
  if (bin < kBins / 2) return -centre_of(kBins - 1 - bin);
  const uint32_t code = bin - kBins / 2 + kFirstCode;
  return bin == kBins / 2 ? 0 : std::bit_cast<float>(code << kDroppedBits | 1 << (kDroppedBits - 1));
}

Interval ValueStatistics::extremes() const {
  Interval all = channels.empty() ? Interval{} : Interval{kInfinity, -kInfinity};
  for (size_t channel = 0; channel < channels.size(); ++channel) all = all.joined(widened(channel, 0));
  return all;
}

Interval ValueStatistics::widened(size_t channel, float deviations) const {
  const auto moved = [&](const ExtremeStatistics& end, double direction) {
    const double mean = end.sum / static_cast<double>(samples),
                 variance = end.squares / static_cast<double>(samples) - mean * mean;
    return static_cast<float>(end.extreme + (variance > 0 ? direction * deviations * std::sqrt(variance) : 0));
  };
  return {moved(channels[channel].low, -1), moved(channels[channel].high, 1)};
}

void ValueStatistics::merge(const ValueStatistics& other) {
  if (!other.histogram.counts.empty()) histogram.counts.resize(Histogram::kBins);
  for (size_t bin = 0; bin < other.histogram.counts.size(); ++bin) histogram.counts[bin] += other.histogram.counts[bin];
  if (other.samples == 0) return;
  if (samples == 0) {
    channels.assign(other.channels.size(), {{kInfinity}, {-kInfinity}});
    moving_average = other.moving_average;
  }
  if (channels.size() != other.channels.size()) malformed("statistics of one value differ in their channels");
  for (size_t c = 0; c < channels.size(); ++c) {
    const auto& [low, high, mean] = other.channels[c];
    ChannelStatistics& own = channels[c];
    own.low = {std::min(own.low.extreme, low.extreme), own.low.sum + low.sum, own.low.squares + low.squares};
    own.high = {std::max(own.high.extreme, high.extreme), own.high.sum + high.sum, own.high.squares + high.squares};
    own.sum_of_means += mean;
  }
  const float share = static_cast<float>(other.samples) /
                      static_cast<float>(std::min(samples, kMovingAverageSamples - 1) + other.samples);
  moving_average = {(1 - share) * moving_average.low + share * other.moving_average.low,
                    (1 - share) * moving_average.high + share * other.moving_average.high};
  samples += other.samples;
  elements += other.elements;
  lowest_peak = std::min(lowest_peak, other.lowest_peak);
}

void ValueStatistics::scale(std::span<const float> gains) {
  for (size_t c = 0; c < channels.size(); ++c) {
    const double gain = gains[c];
    for (ExtremeStatistics* end : {&channels[c].low, &channels[c].high}) {
      *end = {end->extreme * gain, end->sum * gain, end->squares * gain * gain};
    }
    channels[c].sum_of_means *= gain;
  }
  moving_average = extremes();
  histogram = {};
}

void ValueStatistics::shift(std::span<const float> offsets) {
  const auto count = static_cast<double>(samples);
  for (size_t c = 0; c < channels.size(); ++c) {
    const double offset = offsets[c];
    for (ExtremeStatistics* end : {&channels[c].low, &channels[c].high}) {
      *end = {end->extreme + offset, end->sum + count * offset,
              end->squares + offset * (2 * end->sum + count * offset)};
    }
    channels[c].sum_of_means += count * offset;
  }
  moving_average = extremes();
  histogram = {};
}

int64_t statistics_axis(const Value& value, Layout layout) {
  constexpr int64_t kMostChannels = 8192;
  const int64_t axis = value.rank() == 4 && layout == Layout::ChannelsFirst ? 1 : value.rank() - 1;
  return axis >= 0 && value.shape()[axis].is_number() && value.shape()[axis].number() <= kMostChannels ? axis : -1;
}

void take_input_examples(const Graph& graph, const Samples& samples, Statistics& statistics) {
  constexpr int64_t kSamples = 16, kEach = 256;
  const std::unique_ptr<Samples> some = scattered_part(samples, kSamples);
  SplitMix random(0);
  for (size_t index = 0; index < some->size(); ++index) {
    const std::vector<Tensor> sample = some->at(index);
    for (size_t i = 0; i < sample.size(); ++i) {
      if (sample[i].type().element != ElementType::F32 || sample[i].element_count() == 0) continue;
      for (int64_t k = 0; k < kEach; ++k) {
        statistics[graph.inputs()[i]->id()].examples.push_back(
            sample[i].values<float>()[random.below(sample[i].element_count())]);
      }
    }
  }
}

void observe(const Graph& graph, const Samples& samples, const Observation& wanted, Statistics& statistics,
             Notes& notes) {
  statistics.resize(graph.value_limit());
  std::vector<std::mutex> histogram_locks(statistics.size());
  Executor executor(graph, kAroundOpaque);
  // Samples run side by side but are added in order, so that sums do not depend on the threads.
  const size_t at_once = graph.states().empty() ? 4 * thread_count() : 1;
  for (size_t first = 0; first < samples.size(); first += at_once) {
    std::vector<Statistics> seen(std::min(at_once, samples.size() - first));
    parallel_for(seen.size(), [&](size_t i) {
      seen[i].resize(statistics.size());
      const std::vector<Tensor> sample = samples.at(first + i);
      if (samples.starts_sequence(first + i)) executor.reset_state();
      try {
        executor.run(sample, [&](const Value& value, const Tensor& tensor) {
          const size_t id = value.id();
          if (tensor.type().element != ElementType::F32 || tensor.element_count() == 0) return;
          if (wanted.extremes) seen[i][id] = summarize(value, tensor, wanted.layout);
          if (id >= wanted.histograms.size() || !wanted.histograms[id]) return;
          const std::span<const float> values = tensor.values<float>();
          const std::lock_guard lock(histogram_locks[id]);
          count_values(values, first + i, statistics[id].histogram);
        });
      } catch (const Error& error) {
        throw error.within("calibration sample " + printable(samples.name(first + i)));
      }
    });
    for (const Statistics& one : seen) {
      for (size_t id = 0; id < one.size(); ++id) statistics[id].merge(one[id]);
    }
    notes.progress(wanted.extremes ? "calibrating" : "choosing ranges", first + seen.size(), samples.size());
  }
}

}  // namespace sprat
