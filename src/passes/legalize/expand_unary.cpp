// Functions of one value, as formulas in the functions that a runtime has. No formula leads back to itself.

#include <algorithm>
#include <numbers>

#include "passes/legalize/remedy.h"
#include "passes/legalize/term.h"

namespace sprat::legalize {
namespace {

// Abramowitz and Stegun 7.1.26, which is within 2e-7.
Term erf_of(const Term& x) {
  const Term t = 1 / (x(UnaryKind::Abs) * 0.3275911 + 1);
  const Term tail = t * polynomial(t, {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592});
  const Term size = 1 - tail * (x * x)(UnaryKind::Neg)(UnaryKind::Exp);
  return size * x(UnaryKind::Sign);
}

// LiteRT's own sums and products stop at the largest float, so a formula cannot carry an infinity through them.
Term except_at(const Term& x, double place, double result, const Term& elsewhere) {
  return where(x(BinaryKind::Equal, place), x.number(result), elsewhere);
}

Term with_sign_of(const Term& x, const Term& size) { return where(x < 0, size(UnaryKind::Neg), size); }

// Beyond this, one of exp(x) and exp(-x) no longer counts beside the other, nor does 1.
constexpr double kLargeExponent = 20;

Term bounded_expm1(const Term& x) { return (x * 0.5)(UnaryKind::Tanh) * (x(UnaryKind::Exp) + 1); }

Term cosh_of(const Term& x) {
  using enum UnaryKind;
  const Term size = x(Abs);
  return where(size > kLargeExponent, (size + -std::numbers::ln2)(Exp), (x(Exp) + x(Neg)(Exp)) * 0.5);
}

// asinh and acosh of a size that is not negative: both approach log(2x), where the squares in `near` would overflow.
Term inverse_hyperbolic(const Term& size, const Term& near) {
  return except_at(size, kInfinity, kInfinity, where(size > 1e9, size(UnaryKind::Log) + std::numbers::ln2, near));
}

// Near zero, 1 + x would lose the digits of x, so the series of 2 atanh(x / (2 + x)) serves there.
Term log1p_of(const Term& x) {
  const Term s = x / (x + 2);
  const Term series = s * polynomial(s * s, {2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2});
  return where(x(UnaryKind::Abs) < 0.25, series, (x + 1)(UnaryKind::Log));
}

// Adding 0.5 first would round up the float just below a half.
Term round_half_to_even(const Term& x) {
  const Term below = x(UnaryKind::Floor);
  const Term rest = x - below;
  const Term even = ((below + 1) * 0.5)(UnaryKind::Floor) * 2;
  return where(rest > 0.5, below + 1, where(rest < 0.5, below, even));
}

Value* float_formula(const Unary& unary, const Term& x) {
  using enum UnaryKind;
  const auto cosine_of_asin = [&] { return ((1 - x) * (x + 1))(Sqrt); };
  switch (unary.kind) {
    case Sign: return where(x > 0, x.number(1), where(x < 0, x.number(-1), x)).value;
    case Ceil: return x(Neg)(Floor)(Neg).value;
    case Trunc: return where(x < 0, x(Ceil), x(Floor)).value;
    case Round: return round_half_to_even(x).value;
    case Reciprocal: return (1 / x).value;
    case Expm1: return where(x > kLargeExponent, x(Exp), bounded_expm1(x)).value;
    case Log1p: return except_at(x, kInfinity, kInfinity, log1p_of(x)).value;
    case Erf: return erf_of(x).value;
    case Tan: return (x(Sin) / x(Cos)).value;
    case Asin: return x(BinaryKind::Atan2, cosine_of_asin()).value;
    case Acos: return cosine_of_asin()(BinaryKind::Atan2, x).value;
    case Atan: return x(BinaryKind::Atan2, 1).value;
    case Sinh: return where(x(Abs) > kLargeExponent, with_sign_of(x, x(Cosh)), x(Tanh) * x(Cosh)).value;
    case Cosh: return cosh_of(x).value;
    case Asinh:
      return with_sign_of(x, inverse_hyperbolic(x(Abs), log1p_of(x(Abs) + x * x / ((x * x + 1)(Sqrt) + 1)))).value;
    case Acosh: return inverse_hyperbolic(x, (x + (x + -1)(Sqrt) * (x + 1)(Sqrt))(Log)).value;
    case Atanh:
      return with_sign_of(x, except_at(x(Abs), 1, kInfinity, (log1p_of(x(Abs)) - log1p_of(x(Abs)(Neg))) * 0.5)).value;
    case Silu: return (x * x(Sigmoid)).value;
    case Gelu: return (x * ((x * (1 / std::numbers::sqrt2))(Erf) * 0.5 + 0.5)).value;
    case GeluTanh: return (x * (x * polynomial(x * x, {0.07135481627, 1.5957691216}))(Sigmoid)).value;
    case Softplus: return (x.clamped(0, kInfinity) + ((x(Abs) * -1)(Exp) + 1)(Log)).value;
    case Mish: return (x * x(Softplus)(Tanh)).value;
    case HardSwish: return (x * ((x + 3).clamped(0, 6) * (1.0 / 6))).value;
    case HardSigmoid: return ((x * (6 * unary.alpha) + 6 * unary.beta).clamped(0, 6) * (1.0 / 6)).value;
    case Elu: return (x.clamped(0, kInfinity) + bounded_expm1(x.clamped(-kInfinity, 0)) * unary.alpha).value;
    case IsNan: return x(BinaryKind::NotEqual, x).value;
    case IsInf: return x(Abs)(BinaryKind::Equal, kInfinity).value;
    default: internal_error("no formula for this function");
  }
}

Value* integer_formula(UnaryKind kind, const Term& x) {
  switch (kind) {
    case UnaryKind::Abs: return x(BinaryKind::Maximum, 0 - x).value;
    case UnaryKind::Neg: return (0 - x).value;
    case UnaryKind::Square: return (x * x).value;
    case UnaryKind::Sign: return x.clamped(-1, 1).value;
    case UnaryKind::Not:
      return ((lowest_of(x.value->type().element) < 0 ? -1.0 : highest_of(x.value->type().element)) - x).value;
    default: return x.value;  // the ways to round
  }
}

bool has_float_formula(UnaryKind kind) {
  using enum UnaryKind;
  constexpr UnaryKind kEverywhere[] = {Abs, Neg, Floor, Square, Sqrt,    Rsqrt,     Exp,
                                       Log, Sin, Cos,   Tanh,   Sigmoid, LeakyRelu, Not};
  return std::ranges::count(kEverywhere, kind) == 0;
}

// In integers, one table is both faster and closer than a long formula.
bool has_long_formula(UnaryKind kind) {
  using enum UnaryKind;
  return kind == Gelu || kind == GeluTanh || kind == Softplus || kind == Mish || kind == Elu ||
         (kind >= Expm1 && kind <= Atanh);
}

Values expand_function(const Site& site) {
  const auto& unary = site.node.as<Unary>();
  if (site.options.will_quantize && has_long_formula(unary.kind)) return {};
  const Term x{site.b, site.x()};
  return {is_float(site.x()->type().element) ? float_formula(unary, x) : integer_formula(unary.kind, x)};
}

Remedy diagnose_unary(const Node& node, const Target& target) {
  const auto* unary = node.get_if<Unary>();
  if (unary == nullptr || node.input(0)->type().is_quantized()) return nullptr;
  const ElementType element = node.input(0)->type().element;
  const bool is_missing = lacks_kernel(node, target) || (unary->kind == UnaryKind::Elu && unary->alpha != 1);
  if (is_float(element)) return is_missing && has_float_formula(unary->kind) ? expand_function : nullptr;
  const bool is_integer_function = unary->kind <= UnaryKind::Square || unary->kind == UnaryKind::Not;
  return is_integer(element) && is_integer_function && (is_missing || unary->kind == UnaryKind::Not) ? expand_function
                                                                                                     : nullptr;
}

}  // namespace

extern const LegalizingPass kExpandUnary = legalizing_pass<diagnose_unary>(
    "expand-unary", "Writes functions of one value that the target lacks as formulas in those that it has.");

}  // namespace sprat::legalize
