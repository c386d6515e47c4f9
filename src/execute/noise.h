#pragma once

#include <cstdint>
#include <span>

#include "ir/tensor.h"

namespace sprat {

// A seeded generator that gives the same numbers everywhere.
class SplitMix {
 public:
  explicit SplitMix(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }
  int64_t below(int64_t end) { return static_cast<int64_t>(next() % static_cast<uint64_t>(end)); }
  // In -1..1.
  float signed_unit() { return static_cast<float>(next() >> 40) / (1 << 23) - 1; }

 private:
  uint64_t state_;
};

// Sums that say how far some values are from those that were wanted. Where NaN is wanted, anything will do.
struct Noise {
  int64_t count = 0;
  // Of elements where one side is finite and the other is not, and of those in tensors of another shape.
  int64_t mismatches = 0;
  double wanted_sum = 0;
  double wanted_squares = 0;
  double got_squares = 0;
  double error_squares = 0;
  double peak_error = 0;
  double lowest = 0;
  double highest = 0;

  void add(std::span<const float> wanted, std::span<const float> got);
  // Compares real values; plain integers are compared exactly, however large.
  void add(const Tensor& wanted, const Tensor& got);
  void add(const Noise& other);

  bool is_zero() const { return mismatches == 0 && error_squares == 0; }
  // The mean is no part of the signal, so a constant answer scores at most 0.
  double signal_to_noise_db() const;
  double cosine() const;
  double peak_over_range() const;
};

// The mean over outputs, leaving out those that are exact unless all are.
double mean_signal_to_noise_db(std::span<const Noise> outputs);

// Floats in -1..1, or stored integers from `low` to `high`.
Tensor random_tensor(const Type& type, int64_t low, int64_t high, SplitMix& random);

// A float tensor with errors like those that many roundings leave. Whole numbers are taken to be exact.
Tensor with_rounding_errors(const Tensor& tensor, SplitMix& random);

}  // namespace sprat
