#include "passes/legalize/places.h"

#include "compose/positions.h"
#include "passes/legalize/term.h"

namespace sprat::legalize {
namespace {

Term size_term(Builder& b, const Dim& size) { return {b, build::dims(b, {size}, ElementType::I32, true)}; }

Term scaled(const Term& x, const Dim& factor) { return factor == 1 ? x : x * size_term(x.b, factor); }

// 0, 1, ... along one axis of `shape`.
Term positions_along(Builder& b, const Shape& shape, int64_t axis) {
  Shape column(shape.size() - axis, 1);
  column[0] = shape[axis];
  return {b, build::reshape(b, build::iota(b, shape[axis], ElementType::I32), column)};
}

Dim stride_of(const Shape& shape, int64_t axis, int64_t end) {
  return product(std::span(shape).first(end).subspan(axis + 1));
}

}  // namespace

Value* from_the_start(Builder& b, Value* indices, const Dim& size, bool wraps) {
  const Term places{b, build::cast(b, indices, ElementType::I32)};
  return wraps ? (places - places.clamped(-1, 0) * size_term(b, size)).value : places.value;
}

Value* element_rows(Builder& b, const Value* data, Value* indices, int64_t axis, bool wraps) {
  const Shape& shape = data->shape();
  Value* offsets = nullptr;
  for (int64_t other = 0; other < data->rank(); ++other) {
    if (other == axis || indices->shape()[other] == 1) continue;
    Value* part = scaled(positions_along(b, indices->shape(), other), stride_of(shape, other, data->rank())).value;
    offsets = offsets == nullptr ? part : build::add(b, offsets, part);
  }
  Value* rows = scaled({b, from_the_start(b, indices, shape[axis], wraps)}, stride_of(shape, axis, data->rank())).value;
  return offsets == nullptr ? rows : build::add(b, rows, offsets);
}

Value* tuple_rows(Builder& b, const Value* data, Value* indices, int64_t batch_axes, bool wraps) {
  const int64_t last = indices->rank() - 1;
  const int64_t end = batch_axes + indices->type().size(last);
  const Shape shape(indices->shape().begin(), indices->shape().end() - 1);
  indices = build::cast(b, indices, ElementType::I32);
  Value* rows = nullptr;
  for (int64_t axis = 0; axis < end; ++axis) {
    const Term place =
        axis < batch_axes
            ? positions_along(b, shape, axis)
            : Term{b, from_the_start(b, build::take(b, indices, last, axis - batch_axes), data->shape()[axis], wraps)};
    Value* part = scaled(place, stride_of(data->shape(), axis, end)).value;
    rows = rows == nullptr ? part : build::add(b, rows, part);
  }
  return rows != nullptr ? rows : build::filled(b, {ElementType::I32, shape}, 0);
}

}  // namespace sprat::legalize
