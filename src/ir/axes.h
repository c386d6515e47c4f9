#pragma once

#include "ir/dim.h"

// Axes and permutations. An order lists, for each new axis, the old axis that it takes.

namespace sprat {

// Counts a negative axis from the end. Throws Malformed if it is out of range.
int64_t normalize_axis(int64_t axis, int64_t rank);
// Also sorts them, and refuses repeats.
Ints normalize_axes(Ints axes, int64_t rank);
// first, first + 1, ..., end - 1
Ints axis_range(int64_t first, int64_t end);
bool contains(std::span<const int64_t> axes, int64_t axis);

bool is_permutation(std::span<const int64_t> order);
bool is_identity(std::span<const int64_t> order);
Ints inverse(std::span<const int64_t> order);
// One transpose that does `first`, then `second`.
Ints compose(std::span<const int64_t> first, std::span<const int64_t> second);
// [0,2,...,1] and its inverse.
Ints to_channels_last(int64_t rank);
Ints to_channels_first(int64_t rank);

template <class T>
std::vector<T> permuted(const std::vector<T>& items, std::span<const int64_t> order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(items.at(axis));
  return result;
}

// Row-major, in elements.
Ints strides_of(std::span<const int64_t> sizes);
// NumPy's rule. Throws Malformed if they cannot broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// With ones in front, up to `rank`.
Shape raised_to_rank(Shape shape, int64_t rank);

}  // namespace sprat
