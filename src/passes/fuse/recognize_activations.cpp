#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/build.h"
#include "passes/fuse/expressions.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: f32 only. A quantized spelling rounds at each step, so one operator would give other answers.

namespace sprat {
namespace {

// gain * hard_sigmoid(alpha * x + beta) + offset
struct Ramp {
  Value* x;
  double alpha;
  double beta;
  double gain;
  double offset;
};

// Any clamp with two bounds is a ramp, whether it is a node or an activation.
std::optional<Ramp> as_ramp(const Affine& outer) {
  const Node* node = sole_producer(outer.x);
  if (is_unary(node, UnaryKind::HardSigmoid)) {
    return Ramp{node->input(0), node->as<Unary>().alpha, node->as<Unary>().beta, outer.gain, outer.offset};
  }
  if (node == nullptr || (!node->is<Clamp>() && !node->is<Binary>())) return std::nullopt;
  const Activation range = *node->attributes().find<Activation>();
  const double width = static_cast<double>(range.high) - range.low;
  const Affine inner = node->is<Clamp>() ? affine_operand(node->input(0)) : affine_behind(outer.x);
  if (!std::isfinite(width) || width <= 0 || inner.x == outer.x) return std::nullopt;
  return Ramp{inner.x, inner.gain / width, (inner.offset - range.low) / width, outer.gain * width,
              outer.gain * range.low + outer.offset};
}

bool is_cubic(Value* value, const Value* x, const Cubic& wanted) {
  const std::optional<Cubic> cubic = as_cubic_in(value, x);
  return cubic && std::ranges::equal(*cubic, wanted, is_about);
}

// x * gate = gain * kind(x)
struct Gated {
  UnaryKind kind;
  double gain;
};

std::optional<Gated> as_gate_of(Value* gate, const Value* x) {
  const Affine outer = affine_operand(gate);
  if (const auto ramp = as_ramp(outer)) {
    const bool is_hard_swish =
        ramp->x == x && is_about(ramp->alpha, 1.0 / 6) && is_about(ramp->beta, 0.5) && is_about(ramp->offset, 0);
    return is_hard_swish ? std::optional(Gated{UnaryKind::HardSwish, ramp->gain}) : std::nullopt;
  }
  const Node* curve = sole_producer(outer.x);
  if (is_unary(curve, UnaryKind::Sigmoid) && curve->input(0) == x && outer.offset == 0)
    return Gated{UnaryKind::Silu, outer.gain};
  if (!is_about(outer.offset, outer.gain)) return std::nullopt;
  if (is_unary(curve, UnaryKind::Erf) && is_cubic(curve->input(0), x, {0, 1 / std::numbers::sqrt2})) {
    return Gated{UnaryKind::Gelu, 2 * outer.gain};
  }
  const double slope = std::sqrt(2 / std::numbers::pi);
  if (is_unary(curve, UnaryKind::Tanh) && is_cubic(curve->input(0), x, {0, slope, 0, slope * 0.044715})) {
    return Gated{UnaryKind::GeluTanh, 2 * outer.gain};
  }
  return std::nullopt;
}

bool is_float_product(const Node& node) {
  return node.is<Binary>() && node.as<Binary>().kind == BinaryKind::Mul && is_f32(node.result());
}

// The number may belong to the spelling, so the product is read from there.
bool is_only_scaled_next(const Node& node) {
  const auto next = as_constant_operation(node.result()->only_user());
  const auto number = next && next->kind == BinaryKind::Mul ? uniform_value(next->constant) : std::nullopt;
  return number && std::isfinite(*number) && node.as<Binary>().activation.is_none();
}

// Hard-swish, SiLU and GELU are each x times a gate.
bool recognize_gated(Node& node, Rewriter& rewriter) {
  if (!is_float_product(node) || is_only_scaled_next(node)) return false;
  const Product product = product_behind(node.result());
  for (size_t i = 0; i < 2 && product.factors.size() == 2; ++i) {
    Value* x = product.factors[i];
    const std::optional<Gated> gated = as_gate_of(product.factors[1 - i], x);
    if (!gated) continue;
    Value* result = build::unary(rewriter, gated->kind, x);
    const double gain = gated->gain * product.coefficient;
    if (!is_about(gain, 1)) result = build::binary(rewriter, BinaryKind::Mul, result, gain);
    rewriter.replace(node, activated(rewriter, result, node.as<Binary>().activation));
    return true;
  }
  return false;
}

// relu6(x + 3) / 6, or clamp(x / 5 + 0.5, 0, 1)
bool recognize_hard_sigmoid(Node& node, Rewriter& rewriter) {
  const bool is_clamp = node.is<Clamp>() && node.as<Clamp>().range == Activation{0, 1};
  if ((!is_clamp && !is_binary(&node, BinaryKind::Mul)) || !is_f32(node.result())) return false;
  std::optional<Ramp> ramp;
  if (is_clamp) {
    const Affine inner = affine_operand(node.input(0));
    ramp = {inner.x, inner.gain, inner.offset, 1, 0};
  } else if (const Affine outer = affine_behind(node.result()); outer.x != node.result()) {
    ramp = as_ramp(outer);
  }
  if (!ramp || !is_about(ramp->gain, 1) || !is_about(ramp->offset, 0) || !is_about(ramp->beta, 0.5)) return false;
  rewriter.replace(node, Unary{UnaryKind::HardSigmoid, static_cast<float>(ramp->alpha), 0.5F}, {ramp->x});
  return true;
}

bool is_clamp_of(const Value* value, const Value* x, const Activation& range) {
  const auto clamp = as_clamp(value->producer());
  return clamp && clamp->x == x && clamp->range == range;
}

// The factor by which `value` is min(x, 0).
std::optional<double> multiple_of_negative_part(const Value* value, const Value* x) {
  if (is_clamp_of(value, x, {.high = 0})) return 1;
  const Node* node = value->producer();
  if (const auto clamp = as_clamp(node); clamp && clamp->range == Activation{.low = 0}) {
    const Affine negated = affine_operand(clamp->x);
    if (negated.x == x && negated.gain < 0 && negated.offset == 0) return negated.gain;
  }
  const Node* magnitude =
      is_binary(node, BinaryKind::Sub) && node->input(0) == x ? node->input(1)->producer() : nullptr;
  return is_unary(magnitude, UnaryKind::Abs) && magnitude->input(0) == x ? std::optional(2.0) : std::nullopt;
}

// slope * core, with one number or one constant as the slope
struct Sloped {
  Value* core;
  double number;
  Value* constant;
};

std::optional<Sloped> as_sloped(Value* value, const Value* x) {
  const Node* node = value->producer();
  if (node != nullptr && node->is<Binary>() && !node->as<Binary>().activation.is_none()) return std::nullopt;
  Product product = value != x ? product_behind(value) : Product{1, {value}};
  if (product.factors.size() == 1) return Sloped{product.factors[0], product.coefficient, nullptr};
  if (product.factors[0]->constant() != nullptr) std::swap(product.factors[0], product.factors[1]);
  if (product.factors.size() > 2 || product.factors[1]->constant() == nullptr || !fits_within(product.factors[1], x))
    return std::nullopt;
  return Sloped{product.factors[0], product.coefficient, product.factors[1]};
}

Value* add_prelu(Builder& builder, Value* x, const Sloped& slope, double factor) {
  const auto number = static_cast<float>(slope.number * factor);
  if (slope.constant == nullptr) return builder.add(Unary{UnaryKind::LeakyRelu, number}, {x});
  std::vector<float> slopes = slope.constant->constant()->to_reals();
  for (float& one : slopes) one *= number;
  return build::binary(builder, BinaryKind::Prelu, x, builder.constant(Tensor::of(slope.constant->shape(), slopes)));
}

// relu(x) + a * min(x, 0), also with -relu(-x) or (x - |x|) / 2 for the minimum
bool recognize_prelu_sum(Node& node, Rewriter& rewriter) {
  const bool adds = is_binary(&node, BinaryKind::Add);
  if ((!adds && !is_binary(&node, BinaryKind::Sub)) || !is_f32(node.result())) return false;
  for (size_t i = 0; i < (adds ? 2U : 1U); ++i) {
    const auto positive = as_clamp(node.input(i)->producer());
    const auto slope =
        positive && positive->range == Activation{.low = 0} ? as_sloped(node.input(1 - i), positive->x) : std::nullopt;
    const auto factor = slope ? multiple_of_negative_part(slope->core, positive->x) : std::nullopt;
    if (!factor) continue;
    rewriter.replace(node, add_prelu(rewriter, positive->x, *slope, adds ? *factor : -*factor));
    return true;
  }
  return false;
}

// select(x > 0, x, a * x)
bool recognize_prelu_choice(Node& node, Rewriter& rewriter) {
  using enum BinaryKind;
  const auto test =
      node.is<Select>() && is_f32(node.result()) ? as_constant_operation(node.input(0)->producer()) : std::nullopt;
  if (!test || uniform_value(test->constant) != 0) return false;
  const bool is_above = test->kind == Greater || test->kind == GreaterEqual;
  if (!is_above && test->kind != Less && test->kind != LessEqual) return false;
  const size_t positive = is_above != test->constant_is_first ? 1 : 2;
  const auto slope = node.input(positive) == test->x ? as_sloped(node.input(3 - positive), test->x) : std::nullopt;
  if (!slope || slope->core != test->x) return false;
  rewriter.replace(node, add_prelu(rewriter, test->x, *slope, 1));
  return true;
}

// maximum(x, a * x) for a below 1
bool recognize_leaky_maximum(Node& node, Rewriter& rewriter) {
  if (!is_binary(&node, BinaryKind::Maximum) || !is_f32(node.result())) return false;
  for (size_t i = 0; i < 2; ++i) {
    const Affine scaled = affine_operand(node.input(1 - i));
    if (scaled.x != node.input(i) || scaled.offset != 0 || scaled.gain >= 1) continue;
    rewriter.replace(node, Unary{UnaryKind::LeakyRelu, static_cast<float>(scaled.gain)}, {scaled.x});
    return true;
  }
  return false;
}

Value* reciprocal_of(const Node* node) {
  if (is_unary(node, UnaryKind::Reciprocal)) return node->input(0);
  const bool divides_one = is_binary(node, BinaryKind::Div) && uniform_value(node->input(0)) == 1;
  return divides_one && fits_within(node->input(0), node->input(1)) ? node->input(1) : nullptr;
}

// 1 / sqrt(x) and sqrt(1 / x)
bool recognize_rsqrt(Node& node, Rewriter& rewriter) {
  Value* x = nullptr;
  if (const Value* root = reciprocal_of(&node); root != nullptr && is_unary(root->producer(), UnaryKind::Sqrt)) {
    x = root->producer()->input(0);
  } else if (is_unary(&node, UnaryKind::Sqrt)) {
    x = reciprocal_of(node.input(0)->producer());
  }
  if (x == nullptr || !is_f32(x)) return false;
  rewriter.replace(node, Unary{UnaryKind::Rsqrt}, {x});
  return true;
}

}  // namespace

extern const Pass kRecognizeActivations = {
    .name = "recognize-activations",
    .summary = "Finds spelled-out hard-swish, hard-sigmoid, SiLU, GELU, PReLU, leaky ReLU and rsqrt.",
    .groups = {Group::Fuse},
    .before = {"fold-scale-and-shift", "move-activations-up"},
    .rules = {recognize_gated, recognize_hard_sigmoid, recognize_prelu_sum, recognize_prelu_choice,
              recognize_leaky_maximum, recognize_rsqrt},
};

}  // namespace sprat
