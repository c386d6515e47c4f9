#include "passes/fuse/expressions.h"

#include <cmath>

#include "passes/match.h"

namespace sprat {
namespace {

// No spelling is longer, and a limit keeps long chains linear.
constexpr int kDeepestExpression = 6;

bool is_plain_operand(const Value* value) {
  const Node* producer = sole_producer(value);
  return producer != nullptr && (!producer->is<Binary>() || producer->as<Binary>().activation.is_none());
}

std::optional<Affine> affine_step(const Node* node) {
  using enum BinaryKind;
  if (is_unary(node, UnaryKind::Neg)) return Affine{node->input(0), -1};
  const auto operation = as_constant_operation(node);
  const auto number = operation ? uniform_value(operation->constant) : std::nullopt;
  if (!number || !std::isfinite(*number)) return std::nullopt;
  Value* x = operation->x;
  if (operation->kind == Add) return Affine{x, 1, *number};
  if (operation->kind == Mul) return Affine{x, *number};
  if (operation->kind == Sub) return operation->constant_is_first ? Affine{x, -1, *number} : Affine{x, 1, -*number};
  if (operation->kind == Div && !operation->constant_is_first && *number != 0) return Affine{x, 1 / *number};
  return std::nullopt;
}

void collect_factors(Value* value, Product& product, int depth) {
  const Node* node =
      depth == 0 || (depth < kDeepestExpression && is_plain_operand(value)) ? value->producer() : nullptr;
  if (const auto step = affine_step(node); step && step->offset == 0) {
    product.coefficient *= step->gain;
    collect_factors(step->x, product, depth + 1);
  } else if (node != nullptr && node->is<Binary>() && node->as<Binary>().kind == BinaryKind::Mul) {
    for (Value* input : node->inputs()) collect_factors(input, product, depth + 1);
  } else {
    product.factors.push_back(value);
  }
}

std::optional<Cubic> cubic_product(const Cubic& a, const Cubic& b) {
  Cubic result = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> cubic_within(Value* value, const Value* x, int depth) {
  if (value == x) return Cubic{0, 1};
  if (const auto number = uniform_value(value))
    return fits_within(value, x) ? std::optional(Cubic{*number}) : std::nullopt;
  if (depth == kDeepestExpression || !is_plain_operand(value)) return std::nullopt;
  const Node* node = value->producer();
  if (!node->is<Binary>() && !is_unary(node, UnaryKind::Square)) return std::nullopt;
  std::optional<Cubic> a = cubic_within(node->inputs().front(), x, depth + 1);
  const std::optional<Cubic> b = a ? cubic_within(node->inputs().back(), x, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->is<Unary>() || is_binary(node, BinaryKind::Mul)) return cubic_product(*a, *b);
  if (is_binary(node, BinaryKind::Pow) && a == Cubic{0, 1} && b == Cubic{3}) return Cubic{0, 0, 0, 1};
  if (!is_binary(node, BinaryKind::Add)) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

}  // namespace

bool is_about(double value, double wanted) {
  return std::abs(value - wanted) <= 5e-6 * (wanted != 0 ? std::abs(wanted) : 0.1);
}

Affine affine_behind(Value* value) {
  Affine affine = {value};
  for (int depth = 0; depth < kDeepestExpression && (depth == 0 || is_plain_operand(affine.x)); ++depth) {
    const std::optional<Affine> step = affine_step(affine.x->producer());
    if (!step) break;
    affine = {step->x, affine.gain * step->gain, affine.gain * step->offset + affine.offset};
  }
  return affine;
}

Affine affine_operand(Value* value) { return is_plain_operand(value) ? affine_behind(value) : Affine{value}; }

Product product_behind(Value* value) {
  Product product;
  collect_factors(value, product, 0);
  return product;
}

std::optional<Cubic> as_cubic_in(Value* value, const Value* x) { return cubic_within(value, x, 0); }

Value* squared_value(const Value* value) {
  const Node* node = value->producer();
  const bool squares =
      is_unary(node, UnaryKind::Square) || (is_binary(node, BinaryKind::Mul) && node->input(0) == node->input(1));
  return squares ? node->input(0) : nullptr;
}

}  // namespace sprat
