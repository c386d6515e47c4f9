#include <algorithm>
#include <cmath>

#include "ops/build.h"
#include "ops/folding.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: f32 only. Rules that move the rounding stay away from values that are about to be floored or compared.

namespace sprat {
namespace {

bool all_elements(const Tensor& tensor, bool (*test)(float)) {
  return std::ranges::all_of(tensor.values<float>(), test);
}
bool is_ordinary(float x) { return x == 0 || std::isnormal(x); }

std::optional<ConstantOperation> float_operation(const Node* node, BinaryKind kind) {
  const auto operation = as_constant_operation(node);
  return operation && operation->kind == kind && is_f32(operation->x) ? operation : std::nullopt;
}

std::optional<ConstantOperation> feeding_operation(const Value* value, BinaryKind kind) {
  const auto operation = float_operation(sole_producer(value), kind);
  return operation && operation->activation.is_none() ? operation : std::nullopt;
}

// Empty if the result would be larger than either, or overflow.
std::optional<Tensor> combine_constants(BinaryKind kind, const Value* a, const Value* b) {
  const int64_t count = product(broadcast_shapes(a->shape(), b->shape())).number();
  if (count > std::max(a->type().element_count(), b->type().element_count())) return std::nullopt;
  Tensor combined = compute(Binary{kind}, {*a->constant(), *b->constant()});
  return all_elements(combined, is_ordinary) ? std::optional(std::move(combined)) : std::nullopt;
}

// x - c  ->  x + -c, and x / c  ->  x * (1 / c): the forms that merge, fold and quantize best
bool invert_constant(Node& node, Rewriter& rewriter) {
  const auto difference = float_operation(&node, BinaryKind::Sub);
  const auto operation = difference ? difference : float_operation(&node, BinaryKind::Div);
  if (!operation || operation->constant_is_first) return false;
  const Tensor inverted =
      compute(Unary{difference ? UnaryKind::Neg : UnaryKind::Reciprocal}, {*operation->constant->constant()});
  if (!difference &&
      (!all_elements(inverted, [](float x) { return std::isnormal(x); }) || feeds_a_step(node.result()))) {
    return false;
  }
  rewriter.replace(node, Binary{difference ? BinaryKind::Add : BinaryKind::Mul, operation->activation},
                   {operation->x, rewriter.constant(inverted)});
  return true;
}

// (x + a) + b  ->  x + (a + b), and likewise for products
bool merge_like_operations(Node& node, Rewriter& rewriter) {
  for (const BinaryKind kind : {BinaryKind::Add, BinaryKind::Mul}) {
    const auto outer = float_operation(&node, kind);
    const auto inner = outer ? feeding_operation(outer->x, kind) : std::nullopt;
    if (!inner || feeds_a_step(node.result())) continue;
    // Adding a huge number and taking it away again is a way to round.
    const auto is_modest = [](float x) { return std::abs(x) < 0x1p20F; };
    if (kind == BinaryKind::Add && !all_elements(*inner->constant->constant(), is_modest)) continue;
    const std::optional<Tensor> merged = combine_constants(kind, inner->constant, outer->constant);
    if (!merged) continue;
    rewriter.replace(node, node.attributes(), {inner->x, rewriter.constant(*merged)});
    return true;
  }
  return false;
}

// (x * a + b) * c  ->  x * (a * c) + b * c
bool merge_scale_into_affine(Node& node, Rewriter& rewriter) {
  const auto outer = float_operation(&node, BinaryKind::Mul);
  const auto shift = outer ? feeding_operation(outer->x, BinaryKind::Add) : std::nullopt;
  const auto scale = shift ? feeding_operation(shift->x, BinaryKind::Mul) : std::nullopt;
  if (!scale || feeds_a_step(node.result())) return false;
  const std::optional<Tensor> factor = combine_constants(BinaryKind::Mul, scale->constant, outer->constant);
  const std::optional<Tensor> addend = combine_constants(BinaryKind::Mul, shift->constant, outer->constant);
  if (!factor || !addend) return false;
  Value* scaled = build::mul(rewriter, scale->x, rewriter.constant(*factor));
  rewriter.replace(node, Binary{BinaryKind::Add, outer->activation}, {scaled, rewriter.constant(*addend)});
  return true;
}

bool name_power(Node& node, Rewriter& rewriter) {
  constexpr std::pair<double, UnaryKind> kPowers[] = {
      {2, UnaryKind::Square}, {0.5, UnaryKind::Sqrt}, {-0.5, UnaryKind::Rsqrt}, {-1, UnaryKind::Reciprocal}};
  const auto power = float_operation(&node, BinaryKind::Pow);
  if (!power || power->constant_is_first) return false;
  for (const auto& [exponent, kind] : kPowers) {
    if (uniform_value(power->constant) != exponent) continue;
    rewriter.replace(node, Unary{kind}, {power->x});
    return true;
  }
  return false;
}

}  // namespace

extern const Pass kSimplifyArithmetic = {
    .name = "simplify-arithmetic",
    .summary = "Joins chains of float arithmetic with constants, and names simple powers.",
    .groups = {Group::Simplify},
    .rules = {invert_constant, merge_like_operations, merge_scale_into_affine, name_power},
};

}  // namespace sprat
