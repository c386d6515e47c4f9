#pragma once

#include "data/samples.h"
#include "quantize/scheme.h"
#include "support/notes.h"

namespace sprat {

// Of one end of a channel's range, over the samples.
struct ExtremeStatistics {
  double extreme = 0;
  double sum = 0;
  double squares = 0;
};

struct ChannelStatistics {
  ExtremeStatistics low;
  ExtremeStatistics high;
  double sum_of_means = 0;
};

// Counts by sign, exponent and the first five bits of the fraction. The bins are fixed, so shards add up exactly.
struct Histogram {
  static constexpr int kBins = 4096;
  // Bins ascend with their values. The two in the middle hold zero and what is nearly so.
  static int bin_of(float value);
  static float centre_of(int bin);

  // Empty, or kBins. Large tensors are sampled.
  std::vector<uint64_t> counts;
};

// What calibration saw of one value.
struct ValueStatistics {
  int64_t samples = 0;
  int64_t elements = 0;
  // One if the value has no channel axis.
  std::vector<ChannelStatistics> channels;
  Interval moving_average;
  // For what a softmax reads: the least of the maxima of its rows.
  float lowest_peak = kInfinity;
  Histogram histogram;
  // Some elements of an input, which show whether it was quantized before, as pixels are. Never saved.
  std::vector<float> examples;

  Interval extremes() const;
  // A channel's extremes, moved outwards by standard deviations of its extremes in single samples.
  Interval widened(size_t channel, float deviations) const;
  void merge(const ValueStatistics& other);
  // As if each channel had been multiplied by a positive gain. The histogram is lost.
  void scale(std::span<const float> gains);
  // Likewise for an offset added to each.
  void shift(std::span<const float> offsets);
};

// Indexed by Value::id. Only computed f32 values and inputs have any.
using Statistics = std::vector<ValueStatistics>;

// The axis along which a value's channels are told apart, or -1.
int64_t statistics_axis(const Value& value, Layout layout);

struct Observation {
  Layout layout = Layout::ChannelsLast;
  bool extremes = true;
  // For each value id; those past the end get none.
  std::vector<bool> histograms;
};

void take_input_examples(const Graph& graph, const Samples& samples, Statistics& statistics);

// Runs the samples and adds what it sees. Throws Usage, naming the node, where a NaN first appears.
void observe(const Graph& graph, const Samples& samples, const Observation& wanted, Statistics& statistics,
             Notes& notes);

}  // namespace sprat
