#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace sprat {

// Counts of the values that were wanted and of those that came, in the same bins. The outer bins take all beyond them.
struct PairedHistogram {
  static constexpr size_t kBins = 48;

  float low = INFINITY;
  float high = -INFINITY;
  std::vector<int64_t> wanted = std::vector<int64_t>(kBins);
  std::vector<int64_t> got = std::vector<int64_t>(kBins);

  // Widens the range; call it before counting.
  void cover(std::span<const float> values) {
    for (const float value : values) {
      if (!std::isfinite(value)) continue;
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
  }

  void add(std::span<const float> wanted_values, std::span<const float> got_values) {
    count(wanted_values, wanted);
    count(got_values, got);
  }

  void count(std::span<const float> values, std::vector<int64_t>& counts) const {
    const float bins_per_unit = kBins / (high - low);
    for (const float value : values) {
      const float bin = (value - low) * bins_per_unit;
      ++counts[bin >= kBins ? kBins - 1 : bin > 0 ? static_cast<size_t>(bin) : 0];
    }
  }
};

}  // namespace sprat
