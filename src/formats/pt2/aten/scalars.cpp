// Python's arithmetic on sizes and on numbers taken out of tensors. Each number is a value of rank 0.

#include <cmath>

#include "formats/pt2/aten/common.h"

namespace sprat::pt2 {
namespace {

Value* symbolic(Builder& b, const Dim& size) { return build::dims(b, {size}, ElementType::I64, true); }

// Python's floats are doubles. They stay so while they are fixed, since int(size * 0.7) must round as it did there.
Value* fixed_number(Call& c, double number) {
  const ElementType element = c.result_element();
  return c.b.constant(Tensor::filled({is_float(element) ? ElementType::F64 : element}, number));
}

bool has_float(Call& c) { return is_float(c.common_element(0, 1)) || is_float(c.result_element()); }

Dim integer_result(BinaryKind kind, const Dim& x, const Dim& y) {
  switch (kind) {
    case BinaryKind::Add: return x + y;
    case BinaryKind::Sub: return x - y;
    case BinaryKind::Mul: return x * y;
    case BinaryKind::FloorDiv: return floor_divide(x, y);
    case BinaryKind::FloorMod: return x - floor_divide(x, y) * y;
    case BinaryKind::Pow: return y == Dim(2) ? x * x : Dim::unknown();
    default: return Dim::unknown();
  }
}

std::optional<double> double_result(BinaryKind kind, double x, double y) {
  switch (kind) {
    case BinaryKind::Add: return x + y;
    case BinaryKind::Sub: return x - y;
    case BinaryKind::Mul: return x * y;
    case BinaryKind::Div: return x / y;
    case BinaryKind::FloorDiv: return std::floor(x / y);
    case BinaryKind::Pow: return std::pow(x, y);
    case BinaryKind::Maximum: return std::max(x, y);
    case BinaryKind::Minimum: return std::min(x, y);
    default: return std::nullopt;
  }
}

template <BinaryKind Kind>
Value* python_binary(Call& c) {
  if (!has_float(c)) {
    const Dim size = integer_result(Kind, c.dim(0), c.dim(1));
    if (!size.is_unknown()) return symbolic(c.b, size);
  } else if (c.fixed_real(0) && c.fixed_real(1)) {
    if (const auto number = double_result(Kind, c.real(0), c.real(1))) return fixed_number(c, *number);
  }
  const ElementType element = is_comparison(Kind) ? c.common_element(0, 1) : c.result_element();
  return build::binary(c.b, Kind, c.operand(0, element), c.operand(1, element));
}

Value* python_negation(Call& c) {
  if (const auto number = c.fixed_real(0); number && is_float(c.result_element())) return fixed_number(c, -*number);
  return build::sub(c.b, build::scalar(c.b, c.operand(0), 0), c.operand(0));
}

Value* python_conversion(Call& c) {
  const std::optional<double> number = c.fixed_real(0);
  if (!number) return c.operand(0);
  return fixed_number(c, is_float(c.result_element()) ? *number : std::trunc(*number));
}

Value* python_square_root(Call& c) {
  if (const auto number = c.fixed_real(0)) return fixed_number(c, std::sqrt(*number));
  return build::unary(c.b, UnaryKind::Sqrt, c.operand(0));
}

Value* element_count(Call& c) {
  Value* x = c.self();
  return any_unknown(x->shape()) ? size_value(c.b, flattened(c.b, x), 0) : symbolic(c.b, product(x->shape()));
}

// The inputs' shapes are checked against their ranges when they are fixed. Nothing is checked at run time.
Values assertion(Call& c) {
  for (size_t i = 0; i < c.node().arguments.size(); ++i) c.ignore({static_cast<int>(i)});
  return {};
}

}  // namespace

Translations scalar_translations() {
  using B = BinaryKind;
  return {
      {"sym_size", [](Call& c) { return size_value(c.b, c.self(), c.integer("dim")); }},
      {"sym_numel", element_count},
      {"item _local_scalar_dense", [](Call& c) { return build::reshape(c.b, c.operand(0), {}); }},
      {"_operator.add", python_binary<B::Add>},
      {"_operator.sub", python_binary<B::Sub>},
      {"_operator.mul", python_binary<B::Mul>},
      {"_operator.truediv", python_binary<B::Div>},
      {"_operator.floordiv", python_binary<B::FloorDiv>},
      {"_operator.mod", python_binary<B::FloorMod>},
      {"_operator.pow", python_binary<B::Pow>},
      {"_operator.and_", python_binary<B::And>},
      {"_operator.or_", python_binary<B::Or>},
      {"_operator.lshift", python_binary<B::ShiftLeft>},
      {"_operator.rshift", python_binary<B::ShiftRight>},
      {"_operator.eq", python_binary<B::Equal>},
      {"_operator.ne", python_binary<B::NotEqual>},
      {"_operator.lt", python_binary<B::Less>},
      {"_operator.le", python_binary<B::LessEqual>},
      {"_operator.gt", python_binary<B::Greater>},
      {"_operator.ge", python_binary<B::GreaterEqual>},
      {"torch.sym_max", python_binary<B::Maximum>},
      {"torch.sym_min", python_binary<B::Minimum>},
      {"_operator.neg", python_negation},
      {"_operator.pos math.trunc torch.sym_int torch.sym_float", python_conversion},
      {"torch.sym_sqrt torch._sym_sqrt", python_square_root},
      {"torch.sym_not", [](Call& c) { return build::unary(c.b, UnaryKind::Not, c.operand(0)); }},
      {"torch.sym_ite", [](Call& c) { return build::select(c.b, c.tensor(0), c.operand(1), c.operand(2)); }},
      {"_assert_async _assert_scalar _assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size",
       assertion},
  };
}

}  // namespace sprat::pt2
