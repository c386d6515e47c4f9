#include "ops/build.h"

#include <algorithm>
#include <cmath>

#include "ir/axes.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/linear.h"
#include "support/error.h"

// The shorthands for constants and arithmetic. Those that move data are in build_movement.cpp.

namespace sprat::build {

Value* scalar(Builder& b, const Value* like, double real) {
  return b.constant(Tensor::filled(like->type().with_shape({}), real));
}

Value* ints(Builder& b, const Ints& values, ElementType element) {
  return b.constant(Tensor::from_ints({element, {std::ssize(values)}}, values));
}

Value* dims(Builder& b, const Shape& values, ElementType element, bool as_scalar) {
  const Ints shape = as_scalar ? Ints{} : Ints{std::ssize(values)};
  if (!all_numbers(values)) return b.add(DimValues{values, shape, element}, {});
  return b.constant(Tensor::from_ints({element, to_shape(shape)}, to_ints(values)));
}

Value* filled(Builder& b, const Type& type, double real) {
  constexpr int64_t kMostElements = 16 << 10;
  if (type.is_static() && type.element_count() <= kMostElements) return b.constant(Tensor::filled(type, real));
  return broadcast(b, b.constant(Tensor::filled(type.with_shape({}), real)), type.shape);
}

Value* unary(Builder& b, UnaryKind kind, Value* x) { return b.add(Unary{kind}, {x}); }
Value* binary(Builder& b, BinaryKind kind, Value* x, Value* y) { return b.add(Binary{kind}, {x, y}); }
Value* binary(Builder& b, BinaryKind kind, Value* x, double y) { return binary(b, kind, x, scalar(b, x, y)); }
Value* add(Builder& b, Value* x, Value* y) { return binary(b, BinaryKind::Add, x, y); }
Value* sub(Builder& b, Value* x, Value* y) { return binary(b, BinaryKind::Sub, x, y); }
Value* mul(Builder& b, Value* x, Value* y) { return binary(b, BinaryKind::Mul, x, y); }
Value* div(Builder& b, Value* x, Value* y) { return binary(b, BinaryKind::Div, x, y); }

Value* clamp(Builder& b, Value* x, double low, double high) {
  const Activation range = {static_cast<float>(low), static_cast<float>(high)};
  const bool is_real = is_float(x->type().element) || x->type().is_quantized();
  if (is_real && low <= high) return range.is_none() ? x : b.add(Clamp{range}, {x});
  if (low != -kInfinity) x = binary(b, BinaryKind::Maximum, x, low);
  return high != kInfinity ? binary(b, BinaryKind::Minimum, x, high) : x;
}

Value* select(Builder& b, Value* condition, Value* if_true, Value* if_false) {
  return b.add(Select{}, {condition, if_true, if_false});
}

Value* cast(Builder& b, Value* x, ElementType to) {
  return x->type().element == to && !x->type().is_quantized() ? x : b.add(Cast{to}, {x});
}

Value* reduce(Builder& b, ReduceKind kind, Value* x, Ints axes, bool keep_axes) {
  if (axes.empty()) return x;
  axes = normalize_axes(std::move(axes), x->rank());
  Value* reduced = b.add(Reduce{kind, axes}, {x});
  return keep_axes ? reduced : squeeze(b, reduced, std::move(axes));
}

Value* matmul(Builder& b, Value* x, Value* y) {
  if (x->rank() == 0 || y->rank() == 0) malformed("a matrix product cannot take a scalar");
  Ints added;
  if (x->rank() == 1) added.push_back(-2);
  if (y->rank() == 1) added.push_back(-1);
  Value* rows = raise_rank(b, x, 2);
  Value* columns = y->rank() == 1 ? unsqueeze(b, y, {1}) : y;
  return squeeze(b, b.add(MatMul{}, {rows, columns}), std::move(added));
}

}  // namespace sprat::build
