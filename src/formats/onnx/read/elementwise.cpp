#include <algorithm>
#include <cfloat>

#include "formats/onnx/data_types.h"
#include "formats/onnx/read/operators.h"
#include "ops/build.h"

namespace sprat::onnx {
namespace {

template <UnaryKind kKind>
Value* read_unary(Call& c) {
  return build::unary(c.b, kKind, c.input(0));
}

template <BinaryKind kKind>
Value* read_binary(Call& c) {
  return build::binary(c.b, kKind, c.input(0), c.input(1));
}

template <BinaryKind kKind>
Value* read_variadic(Call& c) {
  Value* result = c.input(0);
  for (Value* next : c.inputs(1)) result = build::binary(c.b, kKind, result, next);
  return result;
}

Value* times(Builder& b, Value* x, double factor) {
  return factor == 1 ? x : build::binary(b, BinaryKind::Mul, x, factor);
}

Value* read_mean(Call& c) {
  return build::binary(c.b, BinaryKind::Div, read_variadic<BinaryKind::Add>(c), static_cast<double>(c.input_count()));
}

Value* read_mod(Call& c) {
  return build::binary(c.b, c.flag("fmod") ? BinaryKind::Remainder : BinaryKind::FloorMod, c.input(0), c.input(1));
}

Value* read_bit_shift(Call& c) {
  const auto kind =
      c.choice<BinaryKind>("direction", {{"LEFT", BinaryKind::ShiftLeft}, {"RIGHT", BinaryKind::ShiftRight}});
  return build::binary(c.b, kind, c.input(0), c.input(1));
}

// The base and the exponent may differ in type.
Value* read_pow(Call& c) {
  const ElementType base = c.input(0)->type().element;
  const ElementType working = is_float(base) || !is_float(c.input(1)->type().element) ? base : ElementType::F32;
  Value* power =
      build::binary(c.b, BinaryKind::Pow, build::cast(c.b, c.input(0), working), build::cast(c.b, c.input(1), working));
  return build::cast(c.b, power, base);
}

Value* read_where(Call& c) { return build::select(c.b, c.input(0), c.input(1), c.input(2)); }

Value* read_cast(Call& c) {
  c.ignore({"saturate", "round_mode"});  // for 8-bit floats
  const ElementType to = c.has_input(1) ? c.input(1)->type().element : decode_element_type(c.integer("to"));
  return build::cast(c.b, c.input(0), to);
}

Value* read_is_inf(Call& c) {
  const bool negative = c.flag("detect_negative", true);
  const bool positive = c.flag("detect_positive", true);
  Value* x = c.input(0);
  if (negative && positive) return build::unary(c.b, UnaryKind::IsInf, x);
  if (!negative && !positive) return build::filled(c.b, x->type().with_element(ElementType::Bool), 0);
  return build::binary(c.b, BinaryKind::Equal, x, negative ? -kInfinity : kInfinity);
}

Value* read_relu(Call& c) { return build::clamp(c.b, c.input(0), 0, kInfinity); }

Value* read_clip(Call& c) {
  Value* x = c.input(0);
  const auto is_fixed = [&](size_t index) { return !c.has_input(index) || c.input(index)->constant() != nullptr; };
  if (!is_float(x->type().element) || !is_fixed(1) || !is_fixed(2)) {
    if (c.has_input(1)) x = build::binary(c.b, BinaryKind::Maximum, x, c.input(1));
    return c.has_input(2) ? build::binary(c.b, BinaryKind::Minimum, x, c.input(2)) : x;
  }
  const double low = c.has_input(1) ? c.number(1) : c.real("min", -kInfinity);
  const double high = c.has_input(2) ? c.number(2) : c.real("max", kInfinity);
  // Exporters write the largest float for "no bound".
  return build::clamp(c.b, x, low <= -FLT_MAX ? -kInfinity : std::min(low, high), high >= FLT_MAX ? kInfinity : high);
}

Value* read_leaky_relu(Call& c) { return c.b.add(Unary{UnaryKind::LeakyRelu, c.real("alpha", 0.01F)}, {c.input(0)}); }
Value* read_elu(Call& c) { return c.b.add(Unary{UnaryKind::Elu, c.real("alpha", 1)}, {c.input(0)}); }

Value* read_selu(Call& c) {
  Value* elu = c.b.add(Unary{UnaryKind::Elu, c.real("alpha", 1.67326319F)}, {c.input(0)});
  return times(c.b, elu, c.real("gamma", 1.05070102F));
}

Value* read_celu(Call& c) {
  const double alpha = c.real("alpha", 1);
  if (!(alpha > 0)) unsupported("with an alpha of {}", alpha);
  return times(c.b, c.b.add(Unary{UnaryKind::Elu, 1}, {times(c.b, c.input(0), 1 / alpha)}), alpha);
}

Value* read_hard_sigmoid(Call& c) {
  return c.b.add(Unary{UnaryKind::HardSigmoid, c.real("alpha", 0.2F), c.real("beta", 0.5F)}, {c.input(0)});
}

Value* read_softsign(Call& c) {
  Value* x = c.input(0);
  return build::div(c.b, x, build::binary(c.b, BinaryKind::Add, build::unary(c.b, UnaryKind::Abs, x), 1.0));
}

Value* read_thresholded_relu(Call& c) {
  Value* x = c.input(0);
  return build::select(c.b, build::binary(c.b, BinaryKind::Greater, x, c.real("alpha", 1)), x,
                       build::scalar(c.b, x, 0));
}

Value* read_shrink(Call& c) {
  Value* x = c.input(0);
  if (!is_float(x->type().element)) unsupported("on integers");
  Value* beyond = build::binary(c.b, BinaryKind::Greater, build::unary(c.b, UnaryKind::Abs, x), c.real("lambd", 0.5F));
  Value* shift = times(c.b, build::unary(c.b, UnaryKind::Sign, x), c.real("bias", 0));
  return build::select(c.b, beyond, build::sub(c.b, x, shift), build::scalar(c.b, x, 0));
}

Value* swish(Builder& b, Value* x, double alpha) {
  if (alpha == 1) return build::unary(b, UnaryKind::Silu, x);
  return build::mul(b, x, build::unary(b, UnaryKind::Sigmoid, times(b, x, alpha)));
}

Value* read_swish(Call& c) { return swish(c.b, c.input(0), c.real("alpha", 1)); }
Value* read_quick_gelu(Call& c) { return swish(c.b, c.input(0), c.real("alpha", 1.702F)); }

Value* read_gelu(Call& c) {
  const auto kind = c.choice<UnaryKind>("approximate", {{"none", UnaryKind::Gelu}, {"tanh", UnaryKind::GeluTanh}});
  return build::unary(c.b, kind, c.input(0));
}

template <UnaryKind kKind>
Value* read_biased(Call& c) {
  return build::unary(c.b, kKind, read_variadic<BinaryKind::Add>(c));
}

template <Value* (*kGate)(Call&)>
Value* read_gated(Call& c) {
  return build::mul(c.b, kGate(c), c.input(1));
}

Values read_dropout(Call& c) {
  c.ignore({"ratio", "seed", "is_test"});
  if (c.has_input(2) && c.number(2) != 0) unsupported("in training mode");
  Value* x = c.data();
  // Before opset 10 the mask has the data's type.
  const Type mask = x->type().with_element(c.opset() < 10 ? x->type().element : ElementType::Bool);
  return {x, c.wants_output(1) ? build::filled(c.b, mask, 1) : nullptr};
}

}  // namespace

Readers elementwise_readers() {
  return {
      {"Abs", read_unary<UnaryKind::Abs>},
      {"Neg", read_unary<UnaryKind::Neg>},
      {"Sign", read_unary<UnaryKind::Sign>},
      {"Floor", read_unary<UnaryKind::Floor>},
      {"Ceil", read_unary<UnaryKind::Ceil>},
      {"Round", read_unary<UnaryKind::Round>},
      {"Sqrt", read_unary<UnaryKind::Sqrt>},
      {"Reciprocal", read_unary<UnaryKind::Reciprocal>},
      {"Exp", read_unary<UnaryKind::Exp>},
      {"Expm1", read_unary<UnaryKind::Expm1>},
      {"Log", read_unary<UnaryKind::Log>},
      {"Log1p", read_unary<UnaryKind::Log1p>},
      {"Erf", read_unary<UnaryKind::Erf>},
      {"Sin", read_unary<UnaryKind::Sin>},
      {"Cos", read_unary<UnaryKind::Cos>},
      {"Tan", read_unary<UnaryKind::Tan>},
      {"Asin", read_unary<UnaryKind::Asin>},
      {"Acos", read_unary<UnaryKind::Acos>},
      {"Atan", read_unary<UnaryKind::Atan>},
      {"Sinh", read_unary<UnaryKind::Sinh>},
      {"Cosh", read_unary<UnaryKind::Cosh>},
      {"Tanh", read_unary<UnaryKind::Tanh>},
      {"Asinh", read_unary<UnaryKind::Asinh>},
      {"Acosh", read_unary<UnaryKind::Acosh>},
      {"Atanh", read_unary<UnaryKind::Atanh>},
      {"Sigmoid", read_unary<UnaryKind::Sigmoid>},
      {"Softplus", read_unary<UnaryKind::Softplus>},
      {"Mish", read_unary<UnaryKind::Mish>},
      {"HardSwish", read_unary<UnaryKind::HardSwish>},
      {"Not", read_unary<UnaryKind::Not>},
      {"BitwiseNot", read_unary<UnaryKind::Not>},
      {"IsNaN", read_unary<UnaryKind::IsNan>},
      {"com.microsoft.Gelu", read_unary<UnaryKind::Gelu>},
      {"Add", read_binary<BinaryKind::Add>},
      {"Sub", read_binary<BinaryKind::Sub>},
      {"Mul", read_binary<BinaryKind::Mul>},
      {"Div", read_binary<BinaryKind::Div>},
      {"PRelu", read_binary<BinaryKind::Prelu>},
      {"And", read_binary<BinaryKind::And>},
      {"Or", read_binary<BinaryKind::Or>},
      {"Xor", read_binary<BinaryKind::Xor>},
      {"BitwiseAnd", read_binary<BinaryKind::And>},
      {"BitwiseOr", read_binary<BinaryKind::Or>},
      {"BitwiseXor", read_binary<BinaryKind::Xor>},
      {"Equal", read_binary<BinaryKind::Equal>},
      {"Less", read_binary<BinaryKind::Less>},
      {"LessOrEqual", read_binary<BinaryKind::LessEqual>},
      {"Greater", read_binary<BinaryKind::Greater>},
      {"GreaterOrEqual", read_binary<BinaryKind::GreaterEqual>},
      {"Sum", read_variadic<BinaryKind::Add>},
      {"Max", read_variadic<BinaryKind::Maximum>},
      {"Min", read_variadic<BinaryKind::Minimum>},
      {"com.microsoft.BiasGelu", read_biased<UnaryKind::Gelu>},
      {"com.microsoft.FastGelu", read_biased<UnaryKind::GeluTanh>},
      {"Mean", read_mean},
      {"Mod", read_mod},
      {"BitShift", read_bit_shift},
      {"Pow", read_pow},
      {"Where", read_where},
      {"Cast", read_cast},
      {"CastLike", read_cast},
      {"IsInf", read_is_inf},
      {"Relu", read_relu},
      {"Clip", read_clip},
      {"LeakyRelu", read_leaky_relu},
      {"Elu", read_elu},
      {"Selu", read_selu},
      {"Celu", read_celu},
      {"HardSigmoid", read_hard_sigmoid},
      {"Softsign", read_softsign},
      {"ThresholdedRelu", read_thresholded_relu},
      {"Shrink", read_shrink},
      {"Swish", read_swish},
      {"com.microsoft.QuickGelu", read_quick_gelu},
      {"Gelu", read_gelu},
      {"GeGLU", read_gated<read_gelu>},
      {"SwiGLU", read_gated<read_swish>},
      {"Dropout", read_dropout},
  };
}

}  // namespace sprat::onnx
