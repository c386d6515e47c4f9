// Functions of two values, as formulas in the functions that a runtime has.

#include <cmath>
#include <numbers>

#include "passes/legalize/remedy.h"
#include "passes/legalize/term.h"
#include "passes/match.h"

namespace sprat::legalize {
namespace {

Term first_operand(const Site& site) { return {site.b, site.node.input(0)}; }
Term second_operand(const Site& site) { return {site.b, site.node.input(1)}; }

// Exact, unlike x - trunc(x / y) * y on floats.
Values remainder_from_modulo(const Site& site) {
  const Term x = first_operand(site);
  const Term y = second_operand(site);
  if (!is_float(site.result().element)) return {(x - x / y * y).value};
  return {(x(UnaryKind::Abs)(BinaryKind::FloorMod, y(UnaryKind::Abs)) * x(UnaryKind::Sign)).value};
}

// Integer division truncates, which is one too high where the rest and the divisor differ in sign.
Values floor_division(const Site& site) {
  const Term x = first_operand(site);
  const Term y = second_operand(site);
  const Term quotient = x / y;
  if (is_float(site.result().element)) return {quotient(UnaryKind::Floor).value};
  const Term agreement = (x - quotient * y).clamped(-1, 1) * y.clamped(-1, 1);
  return {(quotient + agreement(BinaryKind::Minimum, 0)).value};
}

Values modulo_from_division(const Site& site) {
  const Term x = first_operand(site);
  const Term y = second_operand(site);
  return {(x - x(BinaryKind::FloorDiv, y) * y).value};
}

std::optional<int64_t> small_whole_exponent(const Node& node) {
  const std::optional<double> exponent = uniform_value(node.input(1));
  if (!exponent || *exponent != std::floor(*exponent) || std::abs(*exponent) > 64 || *exponent == 0)
    return std::nullopt;
  const bool suits = fits_within(node.input(1), node.input(0)) && (*exponent > 0 || is_f32(node.input(0)));
  return suits ? std::optional(static_cast<int64_t>(*exponent)) : std::nullopt;
}

Term whole_power(const Term& x, int64_t exponent) {
  if (exponent < 0) return 1 / whole_power(x, -exponent);
  if (exponent == 1) return x;
  const Term root = whole_power(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

Values power_by_multiplying(const Site& site) {
  return {whole_power(first_operand(site), small_whole_exponent(site.node).value_or(1)).value};
}

Values power_by_logarithm(const Site& site) {
  using enum UnaryKind;
  const Term x = first_operand(site);
  const Term y = second_operand(site);
  const std::optional<double> exponent = uniform_value(y.value);
  const std::optional<double> base = uniform_value(x.value);
  if ((exponent && *exponent != std::floor(*exponent)) || (base && *base > 0)) return {(x(Log) * y)(Exp).value};
  // What follows selects among values that may be NaN, which integers cannot hold.
  if (site.options.will_quantize && site.options.allows_rewrites_of(2)) return {};
  // A negative base has only whole powers, and the odd ones are negative.
  const Term parity = y - (y * 0.5)(Floor) * 2;
  const Term sign = where(y(BinaryKind::Equal, y(Floor)), 1 - parity * 2, y.number(std::nan("")));
  const Term power = (x(Abs)(Log) * y)(Exp)*where(x < 0, sign, y.number(1));
  return {where(y(BinaryKind::Equal, 0), y.number(1), power).value};
}

// Abramowitz and Stegun 4.4.49 gives the angle in the first octant, within 2e-8; reflections give the rest.
Values angle_by_polynomial(const Site& site) {
  const Term y = first_operand(site);
  const Term x = second_operand(site);
  const Term height = y(UnaryKind::Abs);
  const Term width = x(UnaryKind::Abs);
  const Term slope =
      height(BinaryKind::Minimum, width) / height(BinaryKind::Maximum, width)(BinaryKind::Maximum, 1e-37);
  const Term octant = slope * polynomial(slope * slope, {0.0028662257, -0.0161657367, 0.0429096138, -0.0752896400,
                                                         0.1065626393, -0.1420889944, 0.1999355085, -0.3333314528, 1});
  const Term quadrant = where(height(BinaryKind::Greater, width), std::numbers::pi / 2 - octant, octant);
  const Term half = where(x < 0, std::numbers::pi - quadrant, quadrant);
  return {where(y < 0, half(UnaryKind::Neg), half).value};
}

Values prelu_from_clamps(const Site& site) {
  const Term x = first_operand(site);
  return {(x.clamped(0, kInfinity) + x.clamped(-kInfinity, 0) * second_operand(site)).value};
}

Values difference_then_square(const Site& site) {
  const Term difference = first_operand(site) - second_operand(site);
  return {(difference * difference).value};
}

Values xor_as_inequality(const Site& site) {
  return {first_operand(site)(BinaryKind::NotEqual, second_operand(site)).value};
}

// ATAN2 does not broadcast.
Values broadcast_operands(const Site& site) {
  Values inputs;
  for (Value* input : site.node.inputs()) inputs.push_back(build::broadcast(site.b, input, site.result().shape));
  return rebuilt(site, site.node.attributes(), inputs);
}

Remedy diagnose_binary(const Node& node, const Target& target) {
  using enum BinaryKind;
  if (!node.is<Binary>() || node.input(0)->type().is_quantized()) return nullptr;
  const BinaryKind kind = node.as<Binary>().kind;
  const ElementType element = node.input(0)->type().element;
  if (!lacks_kernel(node, target)) {
    const bool broadcasts = node.input(0)->shape() != node.input(1)->shape();
    if (kind == Atan2 && broadcasts)
      return any_unknown(node.result()->shape()) ? angle_by_polynomial : broadcast_operands;
    return kind == Prelu && node.input(0)->shape() != node.result()->shape() ? prelu_from_clamps : nullptr;
  }
  switch (kind) {
    case Remainder: return remainder_from_modulo;
    case FloorDiv: return floor_division;
    case FloorMod: return modulo_from_division;
    case Pow:
      return small_whole_exponent(node) ? power_by_multiplying : is_float(element) ? power_by_logarithm : nullptr;
    case Atan2: return angle_by_polynomial;
    case Prelu: return prelu_from_clamps;
    case SquaredDifference: return difference_then_square;
    case Xor: return element == ElementType::Bool ? xor_as_inequality : nullptr;
    default: return nullptr;
  }
}

}  // namespace

extern const LegalizingPass kExpandBinary = legalizing_pass<diagnose_binary>(
    "expand-binary", "Writes functions of two values that the target lacks as formulas in those that it has.");

}  // namespace sprat::legalize
