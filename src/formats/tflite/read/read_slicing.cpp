#include <algorithm>

#include "formats/tflite/read/operator_reader.h"
#include "ops/dynamic.h"

namespace sprat::tflite {
namespace {

// A position on an axis: what is known of it, and if that is nothing, a vector of one i32 that holds it.
struct Bound {
  Dim known;
  Value* computed = nullptr;
};

std::vector<Bound> bounds_of(const OperatorReader& r, size_t slot) {
  Value* vector = r.input_of_rank(slot, 1);
  std::vector<Bound> bounds;
  for (const Dim& known : partly_known(*vector)) {
    Value* element = known.is_unknown() ? build::slice(r.b, vector, 0, std::ssize(bounds), 1) : nullptr;
    bounds.push_back({known, element != nullptr ? build::cast(r.b, element, ElementType::I32) : nullptr});
  }
  return bounds;
}

Value* value_of(Builder& b, const Bound& bound) {
  return bound.computed != nullptr ? bound.computed : build::dims(b, {bound.known}, ElementType::I32);
}

Bound sum_of(Builder& b, const Bound& first, const Bound& second) {
  if (first.computed == nullptr && second.computed == nullptr) return {first.known + second.known};
  return {Dim::unknown(), build::add(b, value_of(b, first), value_of(b, second))};
}

// x[start:end:step] on one axis, whose size in the result may be known.
Value* slice_axis(Builder& b, Value* x, int64_t axis, const Bound& start, const Bound& end, int64_t step,
                  const Dim& size = Dim::unknown()) {
  if (start.computed == nullptr && end.computed == nullptr) {
    return build::python_slice(b, x, axis, start.known, end.known, step);
  }
  const auto placed = [&](const Bound& bound, int64_t elsewhere) {
    Values parts = {value_of(b, bound)};
    if (axis > 0) parts.insert(parts.begin(), build::ints(b, Ints(axis, elsewhere), ElementType::I32));
    if (axis + 1 < x->rank()) parts.push_back(build::ints(b, Ints(x->rank() - axis - 1, elsewhere), ElementType::I32));
    return build::concat(b, parts, 0);
  };
  DynamicSlice slice{Ints(x->rank(), 1), x->shape()};
  slice.steps[axis] = step;
  slice.shape[axis] = size;
  return b.add(slice, {x, placed(start, 0), placed(end, INT32_MAX)});
}

Value* take_index(Builder& b, Value* x, int64_t axis, const Bound& index) {
  if (index.computed == nullptr) return build::take(b, x, axis, index.known);
  return build::gather(b, x, build::reshape(b, index.computed, {}), axis, true);
}

// A size of -1 runs to the end.
Value* read_slice(const OperatorReader& r) {
  Value* x = r.copied_input();
  const std::vector<Bound> starts = bounds_of(r, 1);
  const std::vector<Bound> sizes = bounds_of(r, 2);
  if (std::ssize(starts) != x->rank() || std::ssize(sizes) != x->rank()) malformed("its bounds do not fit its rank");
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Bound& size = sizes[axis];
    if (size.known == -1) {
      x = slice_axis(r.b, x, axis, starts[axis], {INT32_MAX}, 1);
    } else if (size.computed == nullptr && starts[axis].computed == nullptr) {
      x = build::slice(r.b, x, axis, starts[axis].known, size.known);
    } else {
      Bound end = sum_of(r.b, starts[axis], size);
      if (size.computed != nullptr) {
        Value* to_the_end = build::binary(r.b, BinaryKind::Less, size.computed, 0.0);
        end.computed = build::select(r.b, to_the_end, value_of(r.b, {INT32_MAX}), end.computed);
      }
      x = slice_axis(r.b, x, axis, starts[axis], end, 1, size.known);
    }
  }
  return x;
}

Value* read_strided_slice(const OperatorReader& r) {
  Value* x = r.copied_input();
  const std::vector<Bound> starts = bounds_of(r, 1);
  const std::vector<Bound> ends = bounds_of(r, 2);
  const Ints steps = r.ints(3, starts.size());
  if (ends.size() != starts.size() || std::ranges::count(steps, 0) != 0) malformed("its bounds or steps are not valid");
  const auto masked = [&](const char* mask, size_t entry) { return ((r.options.integer(mask) >> entry) & 1) != 0; };

  int64_t axis = 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    if (masked("ellipsis_mask", i)) {
      axis = x->rank();
      for (size_t later = i + 1; later < starts.size(); ++later) axis -= masked("new_axis_mask", later) ? 0 : 1;
    } else if (axis < 0 || axis >= x->rank() + (masked("new_axis_mask", i) ? 1 : 0)) {
      malformed("its bounds do not fit its rank");
    } else if (masked("new_axis_mask", i)) {
      x = build::unsqueeze(r.b, x, {axis++});
    } else if (masked("shrink_mask", i)) {
      x = take_index(r.b, x, axis, masked("begin_mask", i) ? Bound{0} : starts[i]);
    } else {
      const bool forward = steps[i] > 0;
      const Bound start = masked("begin_mask", i) ? Bound{forward ? 0 : -1} : starts[i];
      Bound end = r.options.flag("ends_are_offsets") ? sum_of(r.b, start, ends[i]) : ends[i];
      if (masked("end_mask", i)) end = {forward ? INT32_MAX : INT32_MIN};
      x = slice_axis(r.b, x, axis++, start, end, steps[i]);
    }
  }
  return x;
}

}  // namespace

std::optional<Values> read_slicing(const OperatorReader& r) {
  if (r.op.code == Builtin::SLICE) return Values{read_slice(r)};
  if (r.op.code == Builtin::STRIDED_SLICE) return Values{read_strided_slice(r)};
  return std::nullopt;
}

}  // namespace sprat::tflite
