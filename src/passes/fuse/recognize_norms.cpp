#include "ops/build.h"
#include "passes/fuse/expressions.h"
#include "passes/match.h"
#include "passes/pass.h"

// Layer, instance and group norm differ only in their axes. Limits: f32 only.

namespace sprat {
namespace {

const Node* mean_behind(const Value* value) {
  const Node* reduce = value->producer_if<Reduce>();
  return reduce != nullptr && reduce->as<Reduce>().kind == ReduceKind::Mean ? reduce : nullptr;
}

// For x - mean(x) over these axes, or its square: the mean.
const Node* centring_mean(const Node* difference, BinaryKind kind, const Ints& axes) {
  if (!is_binary(difference, kind)) return nullptr;
  for (size_t i = 0; i < (difference->traits().commutative || kind == BinaryKind::SquaredDifference ? 2U : 1U); ++i) {
    const Node* mean = mean_behind(difference->input(1 - i));
    if (mean != nullptr && mean->input(0) == difference->input(i) && mean->as<Reduce>().axes == axes) return mean;
  }
  return nullptr;
}

// mean(x^2) + epsilon, or variance(x) + epsilon
struct Spread {
  Normalize norm;
  Value* x;
  // Null for an RMS norm.
  const Value* mean;
};

std::optional<Spread> as_spread(Value* value) {
  const Affine sum = affine_operand(value);
  const Node* reduce = mean_behind(sum.x);
  if (reduce == nullptr || sum.gain != 1 || sum.offset < 0) return std::nullopt;
  Normalize norm = {NormKind::Standardize, reduce->as<Reduce>().axes, static_cast<float>(sum.offset)};
  Value* base = squared_value(reduce->input(0));
  const Node* mean = base != nullptr
                         ? centring_mean(base->producer(), BinaryKind::Sub, norm.axes)
                         : centring_mean(reduce->input(0)->producer(), BinaryKind::SquaredDifference, norm.axes);
  if (mean != nullptr) return Spread{norm, mean->input(0), mean->result()};
  norm.kind = NormKind::Rms;
  return base != nullptr ? std::optional(Spread{norm, base, nullptr}) : std::nullopt;
}

std::optional<Spread> spread_under(const Value* value, UnaryKind root) {
  return is_unary(value->producer(), root) ? as_spread(value->producer()->input(0)) : std::nullopt;
}

bool is_numerator_of(const Value* value, const Spread& spread) {
  if (spread.mean == nullptr) return value == spread.x;
  const Node* mean = centring_mean(value->producer(), BinaryKind::Sub, spread.norm.axes);
  return mean != nullptr && mean->input(0) == spread.x;
}

// (x - mean) / sqrt(variance + epsilon), or times the rsqrt; and likewise x / sqrt(mean(x^2) + epsilon)
bool recognize_quotient(Node& node, Rewriter& rewriter) {
  const bool multiplies = is_binary(&node, BinaryKind::Mul);
  if ((!multiplies && !is_binary(&node, BinaryKind::Div)) || !is_f32(node.result())) return false;
  for (size_t i = 0; i < (multiplies ? 2U : 1U); ++i) {
    const auto spread = spread_under(node.input(1 - i), multiplies ? UnaryKind::Rsqrt : UnaryKind::Sqrt);
    if (!spread || !is_numerator_of(node.input(i), *spread)) continue;
    rewriter.replace(node, spread->norm, {spread->x});
    return true;
  }
  return false;
}

// The other operand of a product with `factor`, or null.
Value* cofactor_of(const Value* product, const Value* factor) {
  const Node* node = product->producer();
  if (!is_binary(node, BinaryKind::Mul)) return nullptr;
  return node->input(0) == factor ? node->input(1) : node->input(1) == factor ? node->input(0) : nullptr;
}

// TensorFlow's: x * k + (beta - mean * k), with k = rsqrt(variance + epsilon) * gamma
bool recognize_scale_and_offset(Node& node, Rewriter& rewriter) {
  if (!node.is<Binary>() || node.as<Binary>().kind != BinaryKind::Add || !is_f32(node.result())) return false;
  const Node* offset = node.input(1)->producer();
  const Node* scaled = node.input(0)->producer();
  if (!is_binary(offset, BinaryKind::Sub) || !is_binary(scaled, BinaryKind::Mul)) return false;
  Value* k = scaled->input(1);
  const auto gamma = is_binary(k->producer(), BinaryKind::Mul) ? k->producer()->input(1) : nullptr;
  const auto spread = spread_under(gamma != nullptr ? k->producer()->input(0) : k, UnaryKind::Rsqrt);
  if (!spread || spread->mean == nullptr || scaled->input(0) != spread->x) return false;
  if (cofactor_of(offset->input(1), k) != spread->mean) return false;

  Value* result = rewriter.add(spread->norm, {spread->x});
  if (gamma != nullptr) result = build::mul(rewriter, result, gamma);
  rewriter.replace(node, node.attributes(), {result, offset->input(0)});
  return true;
}

}  // namespace

extern const Pass kRecognizeNorms = {
    .name = "recognize-norms",
    .summary = "Finds spelled-out layer, instance and RMS norm.",
    .groups = {Group::Fuse},
    .after = {"recognize-activations"},
    .before = {"fold-scale-and-shift"},
    .rules = {recognize_quotient, recognize_scale_and_offset},
};

}  // namespace sprat
