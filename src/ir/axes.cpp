#include "ir/axes.h"

#include <algorithm>
#include <numeric>

#include "support/checked_math.h"
#include "support/text.h"

namespace sprat {
namespace {

Dim broadcast_dims(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  // An open size can only be 1 or the number that it meets.
  if (a.is_number() || b.is_number()) return a.is_number() ? a : b;
  return Dim::unknown();
}

}  // namespace

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) malformed("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalize_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) malformed("an axis repeats in [{}]", join(axes));
  return axes;
}

Ints axis_range(int64_t first, int64_t end) {
  Ints axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

bool contains(std::span<const int64_t> axes, int64_t axis) { return std::ranges::find(axes, axis) != axes.end(); }

bool is_permutation(std::span<const int64_t> order) {
  Ints sorted(order.begin(), order.end());
  std::ranges::sort(sorted);
  return is_identity(sorted);
}

bool is_identity(std::span<const int64_t> order) { return std::ranges::equal(order, axis_range(0, std::ssize(order))); }

Ints inverse(std::span<const int64_t> order) {
  Ints result(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) result.at(order[axis]) = static_cast<int64_t>(axis);
  return result;
}

Ints compose(std::span<const int64_t> first, std::span<const int64_t> second) {
  return permuted(Ints(first.begin(), first.end()), second);
}

Ints to_channels_last(int64_t rank) {
  Ints order = axis_range(0, rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints to_channels_first(int64_t rank) { return inverse(to_channels_last(rank)); }

Ints strides_of(std::span<const int64_t> sizes) {
  Ints strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = checked_multiply(strides[axis], sizes[axis]);
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a == b) return a;
  Shape result = raised_to_rank(a, std::ssize(b));
  const Shape other = raised_to_rank(b, std::ssize(a));
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (!may_be_equal(result[axis], other[axis]) && result[axis] != 1 && other[axis] != 1) {
      malformed("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    result[axis] = broadcast_dims(result[axis], other[axis]);
  }
  return result;
}

Shape raised_to_rank(Shape shape, int64_t rank) {
  if (rank > std::ssize(shape)) shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return shape;
}

}  // namespace sprat
