#include <algorithm>

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/size_bounds.h"
#include "support/error.h"

namespace sprat::build {
namespace {

int64_t count_unknown(const Shape& shape) { return std::ranges::count(shape, Dim::unknown()); }

// `shape` as a vector, with each unknown size read at run time from the axis of x that `sources` gives.
Value* sizes_following(Builder& b, Value* x, const Shape& shape, const Ints& sources) {
  Value* actual = b.add(ShapeOf{}, {x});
  Values sizes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sizes.push_back(shape[axis].is_unknown() ? slice(b, actual, 0, sources[axis], 1) : dims(b, {shape[axis]}));
  }
  return concat(b, sizes, 0);
}

// For each axis of `to`, the axis of `from` that it stands for, or -1. Axes are paired from both ends, passing over
// those of size 1, for as long as their sizes agree.
Ints pair_axes(const Shape& from, const Shape& to) {
  const auto long_axes = [](const Shape& shape) {
    Ints axes = axis_range(0, std::ssize(shape));
    std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
    return axes;
  };
  Ints sources(to.size(), -1);
  Ints old_axes = long_axes(from);
  Ints new_axes = long_axes(to);
  for (int end = 0; end < 2; ++end) {
    std::ranges::reverse(old_axes);
    std::ranges::reverse(new_axes);
    while (!old_axes.empty() && !new_axes.empty() && from[old_axes.back()] == to[new_axes.back()]) {
      sources[new_axes.back()] = old_axes.back();
      old_axes.pop_back();
      new_axes.pop_back();
    }
  }
  return sources;
}

Value* reshape_at_run_time(Builder& b, Value* x, Shape shape) {
  const Ints sources = pair_axes(x->shape(), shape);
  Shape wanted = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_unknown() && sources[axis] < 0) wanted[axis] = -1;
    if (shape[axis] == -1) shape[axis] = Dim::unknown();
  }
  // With no -1 to take up a difference, each unknown size must stand for itself alone.
  const auto known_count = [](Shape sizes) {
    std::erase(sizes, Dim::unknown());
    return product(sizes);
  };
  const int64_t rests = std::ranges::count(wanted, -1);
  if (rests > 1 || (rests == 0 && (count_unknown(wanted) != count_unknown(x->shape()) ||
                                   known_count(wanted) != known_count(x->shape())))) {
    unsupported("cannot tell how {} becomes {}, as sizes depend on the data", to_string(x->shape()), to_string(shape));
  }
  return b.add(DynamicReshape{shape}, {x, sizes_following(b, x, wanted, sources)});
}

Value* slice_at_run_time(Builder& b, Value* x, int64_t axis, const Dim& start, const Dim& end, int64_t step,
                         const Dim& size) {
  DynamicSlice slice = {Ints(x->rank(), 1), x->shape()};
  Shape starts(x->rank(), 0);
  Shape ends(x->rank(), INT32_MAX);
  const auto within_32_bits = [](const Dim& bound) {
    return bound.is_number() ? std::clamp<int64_t>(bound.number(), -INT32_MAX, INT32_MAX) : bound;
  };
  starts[axis] = within_32_bits(start);
  ends[axis] = within_32_bits(end);
  slice.steps[axis] = step;
  slice.shape[axis] = size;
  return b.add(slice, {x, dims(b, starts), dims(b, ends)});
}

}  // namespace

Value* reshape(Builder& b, Value* x, Shape shape) {
  if (shape == x->shape()) return x;
  if (std::ranges::count(shape, -1) > 1) malformed("more than one size is -1 in {}", to_string(shape));
  const auto rest = std::ranges::find(shape, -1);
  if (count_unknown(shape) + (rest != shape.end() ? 1 : 0) > 1) return reshape_at_run_time(b, x, std::move(shape));
  if (rest != shape.end()) {
    *rest = 1;
    const Dim others = product(shape);
    *rest = others == 0 ? 0 : floor_divide(product(x->shape()), others);
  }
  return shape == x->shape() ? x : b.add(Reshape{std::move(shape)}, {x});
}

Value* squeeze(Builder& b, Value* x, Ints axes) {
  axes = normalize_axes(std::move(axes), x->rank());
  Shape shape;
  Ints sources;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (!contains(axes, axis)) {
      shape.push_back(x->shape()[axis]);
      sources.push_back(axis);
    } else if (!may_be_equal(x->shape()[axis], 1)) {
      malformed("axis {} of {} is not of size 1", axis, to_string(x->shape()));
    }
  }
  if (axes.empty() || count_unknown(shape) <= 1) return reshape(b, x, std::move(shape));
  return b.add(DynamicReshape{shape}, {x, sizes_following(b, x, shape, sources)});
}

Value* unsqueeze(Builder& b, Value* x, Ints axes) {
  const int64_t rank = x->rank() + std::ssize(axes);
  Shape shape = x->shape();
  for (const int64_t axis : normalize_axes(std::move(axes), rank)) shape.insert(shape.begin() + axis, 1);
  return reshape(b, x, std::move(shape));
}

Value* raise_rank(Builder& b, Value* x, int64_t rank) { return reshape(b, x, raised_to_rank(x->shape(), rank)); }

Value* transpose(Builder& b, Value* x, Ints order) {
  for (int64_t& axis : order) axis = normalize_axis(axis, x->rank());
  return is_identity(order) && std::ssize(order) == x->rank() ? x : b.add(Transpose{std::move(order)}, {x});
}

Value* swap_axes(Builder& b, Value* x, int64_t first, int64_t second) {
  Ints order = axis_range(0, x->rank());
  std::swap(order[normalize_axis(first, x->rank())], order[normalize_axis(second, x->rank())]);
  return transpose(b, x, std::move(order));
}

Value* broadcast(Builder& b, Value* x, Shape shape) {
  if (shape == x->shape()) return x;
  if (!any_unknown(shape)) return b.add(Broadcast{std::move(shape)}, {x});
  const Ints sources = axis_range(x->rank() - std::ssize(shape), x->rank());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_unknown() && (sources[axis] < 0 || !x->shape()[sources[axis]].is_unknown())) {
      unsupported("cannot broadcast {} to {}, as sizes depend on the data", to_string(x->shape()), to_string(shape));
    }
  }
  return b.add(DynamicBroadcast{shape}, {x, sizes_following(b, x, shape, sources)});
}

Value* slice(Builder& b, Value* x, int64_t axis, Dim start, Dim size, int64_t step) {
  axis = normalize_axis(axis, x->rank());
  if (start == 0 && size == x->shape()[axis] && step == 1) return x;
  Slice slice = {Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  slice.starts[axis] = start;
  slice.sizes[axis] = size;
  slice.steps[axis] = size == 0 || size == 1 ? 1 : step;
  return b.add(std::move(slice), {x});
}

Value* python_slice(Builder& b, Value* x, int64_t axis, Dim start, Dim end, int64_t step) {
  axis = normalize_axis(axis, x->rank());
  const std::optional<AxisPart> part = resolve_slice(x->shape()[axis], start, end, step);
  return part ? slice(b, x, axis, part->start, part->size, step)
              : slice_at_run_time(b, x, axis, start, end, step, Dim::unknown());
}

Value* take(Builder& b, Value* x, int64_t axis, Dim index) {
  axis = normalize_axis(axis, x->rank());
  const Dim& size = x->shape()[axis];
  const bool from_end = is_at_least(-1, index, 1);
  Value* taken = from_end && size.is_unknown()
                     ? slice_at_run_time(b, x, axis, index, index == -1 ? Dim(INT32_MAX) : index + 1, 1, 1)
                     : slice(b, x, axis, from_end ? index + size : index, 1);
  return squeeze(b, taken, {axis});
}

Value* reverse(Builder& b, Value* x, int64_t axis) { return python_slice(b, x, axis, INT32_MAX, -INT32_MAX, -1); }

Value* concat(Builder& b, const Values& parts, int64_t axis) {
  if (parts.empty()) malformed("there is nothing to concatenate");
  axis = normalize_axis(axis, parts[0]->rank());
  Values kept = parts;
  std::erase_if(kept, [&](const Value* part) { return axis < part->rank() && part->shape()[axis] == 0; });
  if (kept.size() <= 1) return kept.empty() ? parts[0] : kept[0];
  return b.add(Concat{axis}, std::move(kept));
}

Value* stack(Builder& b, const Values& parts, int64_t axis) {
  Values raised;
  for (Value* part : parts) raised.push_back(unsqueeze(b, part, {axis}));
  return concat(b, raised, axis);
}

Values split(Builder& b, Value* x, int64_t axis, Shape sizes) {
  axis = normalize_axis(axis, x->rank());
  if (sizes.size() == 1 && sizes[0] == x->shape()[axis]) return {x};
  return b.add_many(Split{axis, std::move(sizes)}, {x});
}

Value* gather(Builder& b, Value* x, Value* indices, int64_t axis, bool may_be_negative) {
  axis = normalize_axis(axis, x->rank());
  const Dim& size = x->shape()[axis];
  if (indices->constant() != nullptr) {
    Ints places = indices->constant()->to_ints();
    may_be_negative = std::ranges::any_of(places, [](int64_t place) { return place < 0; });
    if (may_be_negative && size.is_number()) {
      for (int64_t& place : places) place += place < 0 ? size.number() : 0;
      indices = b.constant(Tensor::from_ints(indices->type(), places));
      may_be_negative = false;
    }
  }
  return b.add(Gather{.axis = axis, .wraps = may_be_negative}, {x, indices});
}

}  // namespace sprat::build
