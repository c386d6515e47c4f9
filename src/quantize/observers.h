#pragma once

#include "quantize/job.h"
#include "quantize/statistics.h"

// Choosing the range of one value from its statistics.

namespace sprat {

// The observer that the settings and effort choose.
std::string_view observer_of(const Settings& settings, Effort effort);
bool needs_histogram(std::string_view observer);

// What a value can be at all, by the operators that make it.
Interval bounds_of(const Value& value);
// Each channel's widened extremes, within those bounds.
std::vector<Interval> channel_ranges(const Value& value, const ValueStatistics& seen, float widening);

struct RangeQuestion {
  const ValueStatistics& seen;
  // From channel_ranges.
  std::vector<Interval> channels;
  // Values beyond it may be clipped at no cost.
  Interval useful;
  // The one function of each element that reads the value, if there is one.
  std::optional<Attributes> reader;
  // The order of the largest values matters, as it does for scores.
  bool keeps_peaks = false;
  // For what is only a rearranged input: elements of that input, if there are any.
  std::optional<std::span<const float>> input_examples;
};

Interval choose_range(const RangeQuestion& question, const Scheme& scheme, const Settings& settings,
                      const QuantizeJob& job);

}  // namespace sprat
