#include "compose/positions.h"

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "support/error.h"

namespace sprat::build {

Value* iota(Builder& b, const Dim& count, ElementType element) {
  if (count.is_unknown()) unsupported("positions are needed along an axis whose size depends on the data");
  const ElementType counter = element == ElementType::I64 ? element : ElementType::I32;
  const auto bound = [&](const Dim& size) { return dims(b, {size}, counter, true); };
  constexpr int64_t kLargestTable = 1 << 22;
  if (count.is_number() && count.number() >= 0 && count.number() <= kLargestTable) {
    return cast(b, ints(b, axis_range(0, count.number()), counter), element);
  }
  return cast(b, b.add(Range{count}, {bound(0), bound(count), bound(1)}), element);
}

Value* band_mask(Builder& b, const Dim& rows, const Dim& columns, Band band, Value* diagonal) {
  const ElementType element = diagonal->type().element;
  Value* edge = add(b, unsqueeze(b, iota(b, rows, element), {1}), reshape(b, diagonal, {}));
  const BinaryKind inside = band == Band::Lower   ? BinaryKind::LessEqual
                            : band == Band::Upper ? BinaryKind::GreaterEqual
                                                  : BinaryKind::Equal;
  return binary(b, inside, iota(b, columns, element), edge);
}

Value* keep_band(Builder& b, Value* x, Band band, Value* diagonal) {
  if (x->rank() < 2) malformed("{} is no matrix", x->type().to_string());
  Value* inside = band_mask(b, x->shape()[x->rank() - 2], x->shape().back(), band, diagonal);
  if (x->type().element == ElementType::Bool) return binary(b, BinaryKind::And, x, inside);
  return select(b, inside, x, scalar(b, x, 0));
}

Value* one_hot(Builder& b, Value* indices, const Dim& depth, int64_t axis) {
  const int64_t rank = indices->rank() + 1;
  axis = normalize_axis(axis, rank);
  Shape shape(rank - axis, Dim(1));
  shape[0] = depth;
  Value* classes = reshape(b, iota(b, depth, indices->type().element), shape);
  return binary(b, BinaryKind::Equal, unsqueeze(b, indices, {axis}), classes);
}

Value* repeat_each(Builder& b, Value* x, int64_t axis, const Dim& times) {
  if (times == Dim(1)) return x;
  axis = normalize_axis(axis, x->rank());
  Value* column = unsqueeze(b, x, {axis + 1});
  Shape spread = column->shape();
  spread[axis + 1] = times;
  Shape merged = x->shape();
  merged[axis] = merged[axis] * times;
  return reshape(b, broadcast(b, column, spread), merged);
}

}  // namespace sprat::build
