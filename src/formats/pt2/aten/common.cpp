#include "formats/pt2/aten/common.h"

#include <cmath>

#include "compose/positions.h"
#include "compose/run_time_sizes.h"
#include "ops/dynamic.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat::pt2 {

PadMode pad_mode_named(std::string_view mode) {
  if (mode == "constant") return PadMode::Constant;
  if (mode == "reflect") return PadMode::Reflect;
  if (mode == "replicate") return PadMode::Edge;
  if (mode == "circular") return PadMode::Wrap;
  unsupported("with the mode '{}'", mode);
}

Value* size_value(Builder& b, Value* x, int64_t axis) {
  return build::size_of_axis(b, x, normalize_axis(axis, x->rank()));
}

Value* broadcast_like(Builder& b, Value* x, Value* like) {
  if (!any_unknown(like->shape())) return build::broadcast(b, x, like->shape());
  return b.add(DynamicBroadcast{like->shape()}, {x, b.add(ShapeOf{}, {like})});
}

Value* reshape_like(Builder& b, Value* x, Value* like) {
  if (!any_unknown(like->shape())) return build::reshape(b, x, like->shape());
  return b.add(DynamicReshape{like->shape()}, {x, b.add(ShapeOf{}, {like})});
}

Value* flattened(Builder& b, Value* x) {
  const Dim count = product(x->shape());
  return build::reshape(b, x, {count.is_unknown() ? Dim(-1) : count});
}

Value* at_least_vector(Builder& b, Value* x) { return x->rank() == 0 ? build::reshape(b, x, {1}) : x; }

Value* scalar_if(Builder& b, const Value* original, Value* result) {
  return original->rank() == 0 ? build::reshape(b, result, {}) : result;
}

Ints order_moving(int64_t rank, int64_t from, int64_t to) {
  Ints order = axis_range(0, rank);
  order.erase(order.begin() + normalize_axis(from, rank));
  order.insert(order.begin() + normalize_axis(to, rank), normalize_axis(from, rank));
  return order;
}

Value* scaled_by(Call& c, Key key, Value* x) {
  if (!c.has(key) || c.fixed_real(key) == 1.0) return x;
  const ElementType element = x->type().element;
  return build::binary(c.b, element == ElementType::Bool ? BinaryKind::And : BinaryKind::Mul, x,
                       c.operand(key, element));
}

Value* vector_norm(Builder& b, Value* x, double p, const Ints& axes) {
  const auto sum = [&](Value* terms) { return build::reduce(b, ReduceKind::Sum, terms, axes); };
  if (p == 2) return build::unary(b, UnaryKind::Sqrt, sum(build::unary(b, UnaryKind::Square, x)));
  if (p == 0) return sum(build::cast(b, build::binary(b, BinaryKind::NotEqual, x, 0.0), x->type().element));
  Value* magnitude = build::unary(b, UnaryKind::Abs, x);
  if (std::isinf(p)) return build::reduce(b, p > 0 ? ReduceKind::Max : ReduceKind::Min, magnitude, axes);
  if (p == 1) return sum(magnitude);
  return build::binary(b, BinaryKind::Pow, sum(build::binary(b, BinaryKind::Pow, magnitude, p)), 1 / p);
}

Value* sliding_windows(Builder& b, Value* x, int64_t axis, int64_t size, int64_t step, int64_t dilation) {
  axis = normalize_axis(axis, x->rank());
  if (size < 1 || step < 1 || dilation < 1) malformed("a window's size, step and dilation must be positive");
  const Dim count = floor_divide(x->shape()[axis] - Dim(size - 1) * dilation - 1, step) + 1;
  if (count.is_number() && count.number() < 1) malformed("a window of {} is larger than its axis", size);
  if (step == size && dilation == 1) {
    Shape shape = x->shape();
    shape[axis] = size;
    shape.insert(shape.begin() + axis, count);
    return build::reshape(b, build::slice(b, x, axis, 0, count * size), shape);
  }
  const auto multiples = [&](const Dim& length, int64_t factor) {
    return build::binary(b, BinaryKind::Mul, build::iota(b, length, ElementType::I32), static_cast<double>(factor));
  };
  Value* places = build::add(b, build::unsqueeze(b, multiples(count, step), {1}), multiples(size, dilation));
  return build::gather(b, x, places, axis);
}

Value* padded(Builder& b, Value* x, const Ints& pads, std::string_view mode, double value) {
  const int64_t rank = x->rank();
  if (pads.size() % 2 != 0 || std::ssize(pads) > 2 * rank) malformed("{} pads do not suit rank {}", pads.size(), rank);
  Pad pad = {Ints(rank), Ints(rank), pad_mode_named(mode), value};
  for (int64_t pair = 0; 2 * pair < std::ssize(pads); ++pair) {
    pad.before[rank - 1 - pair] = std::max<int64_t>(pads[2 * pair], 0);
    pad.after[rank - 1 - pair] = std::max<int64_t>(pads[2 * pair + 1], 0);
  }
  const auto cropped = [&](Value* whole) {
    for (int64_t pair = 0; 2 * pair < std::ssize(pads); ++pair) {
      const Dim start = Dim(0) - std::min<int64_t>(pads[2 * pair], 0);
      const Dim lost = start - std::min<int64_t>(pads[2 * pair + 1], 0);
      const int64_t axis = rank - 1 - pair;
      if (lost != Dim(0)) whole = build::slice(b, whole, axis, start, whole->shape()[axis] - lost);
    }
    return whole;
  };
  if (pad.before == Ints(rank) && pad.after == Ints(rank)) return cropped(x);
  // Only circular padding wraps what is left after cropping.
  return pad.mode == PadMode::Wrap ? b.add(pad, {cropped(x)}) : cropped(b.add(pad, {x}));
}

void refuse_training_mode() {
  throw Error(ErrorKind::Unsupported, "in training mode", "call eval() on the module before exporting it");
}

}  // namespace sprat::pt2
