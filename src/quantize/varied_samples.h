#pragma once

#include "data/samples.h"

namespace sprat {

// Makes more samples like the given ones, which must be independent of each other, and must outlive it and its results.
// They are shifted a little along each axis on which they change smoothly, as pictures and sounds do. If there is no
// such axis, each is blended with some of another.
class SampleVariations {
 public:
  // An input and one of its axes.
  using Axes = std::vector<std::pair<size_t, int64_t>>;

  explicit SampleVariations(const Samples& given);

  bool are_shifts() const { return !smooth_axes_.empty(); }
  // Some of an endless series, which starts with the given samples and then goes round them with variations.
  std::unique_ptr<Samples> series(size_t first, size_t count) const;

 private:
  const Samples* given_;
  Axes smooth_axes_;
};

}  // namespace sprat
