#include "passes/layout/reshape_orders.h"

#include <algorithm>

#include "passes/constants.h"
#include "passes/match.h"

namespace sprat {
namespace {

// Axes of the two shapes, other than those of size 1, that hold the same elements.
struct AxisGroup {
  Ints from;
  Ints to;
};

Ints wide_axes(const Shape& shape) { return without_unit_axes(axis_range(0, std::ssize(shape)), shape); }

std::optional<AxisGroup> smallest_group(const Shape& from, const Ints& from_axes, const Shape& to,
                                        const Ints& to_axes) {
  AxisGroup group;
  for (const int64_t from_axis : from_axes) {
    group.from.push_back(from_axis);
    group.to.clear();
    for (const int64_t to_axis : to_axes) {
      group.to.push_back(to_axis);
      if (product(permuted(from, group.from)) == product(permuted(to, group.to))) return group;
    }
  }
  return std::nullopt;
}

std::optional<std::vector<AxisGroup>> axis_groups(const Shape& from, const Shape& to) {
  Ints from_axes = wide_axes(from);
  Ints to_axes = wide_axes(to);
  std::vector<AxisGroup> groups;
  while (!from_axes.empty() || !to_axes.empty()) {
    std::optional<AxisGroup> group = smallest_group(from, from_axes, to, to_axes);
    if (!group) return std::nullopt;
    from_axes.erase(from_axes.begin(), from_axes.begin() + std::ssize(group->from));
    to_axes.erase(to_axes.begin(), to_axes.begin() + std::ssize(group->to));
    groups.push_back(std::move(*group));
  }
  return groups;
}

// Axes of size 1 may go anywhere. A batch stays in front, and others stay before the axis that followed them, which
// is where a 1-D convolution has its height.
Ints with_unit_axes(Ints order, const Shape& shape) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) order.insert(axis == 0 ? order.begin() : std::ranges::find(order, axis + 1), axis);
  }
  return order;
}

}  // namespace

std::optional<Ints> order_across_reshape(Shape from, Shape to, const Ints& order) {
  for (Shape* shape : {&from, &to}) {
    if (std::ranges::count(*shape, Dim::unknown()) > 1 || product(*shape) == 0) return std::nullopt;
    // If the groups then match, the two unknown sizes are the same.
    std::ranges::replace(*shape, Dim::unknown(), Dim::symbol("?"));
  }
  const auto groups = axis_groups(from, to);
  if (!groups) return std::nullopt;

  const Ints moved = without_unit_axes(order, from);
  Ints result;
  for (auto next = moved.begin(); next != moved.end();) {
    const auto group = std::ranges::find_if(*groups, [&](const AxisGroup& other) {
      return std::ranges::mismatch(other.from, std::span(next, moved.end())).in1 == other.from.end();
    });
    if (group == groups->end()) return std::nullopt;
    result.insert(result.end(), group->to.begin(), group->to.end());
    next += std::ssize(group->from);
  }
  return with_unit_axes(std::move(result), to);
}

std::optional<Ints> feature_order(const Shape& shape, const Dim& features, const Ints& order) {
  if (!features.is_number() || features == 0) return std::nullopt;
  Shape joined(shape.size(), 1);
  size_t first = shape.size();
  while (first > 0 && product(joined) != features) {
    --first;
    joined[first] = shape[first];
  }
  if (product(joined) != features) return std::nullopt;

  const Ints moved = without_unit_axes(order, shape);
  const Ints outer = without_unit_axes(axis_range(0, static_cast<int64_t>(first)), shape);
  if (!std::equal(outer.begin(), outer.end(), moved.begin())) return std::nullopt;
  return transposed(Tensor::of(joined, axis_range(0, features.number())), order).to_ints();
}

}  // namespace sprat
