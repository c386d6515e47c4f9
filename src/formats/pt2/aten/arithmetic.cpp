// Elementwise arithmetic, comparison and selection. Operands are converted to the result's recorded type, which is how
// PyTorch's type promotion gets here.

#include <cmath>
#include <numbers>

#include "formats/pt2/aten/common.h"

namespace sprat::pt2 {
namespace {

using build::binary;
using build::unary;

template <UnaryKind Kind>
Value* function_of(Call& c) {
  return unary(c.b, Kind, c.operand(0));
}

template <UnaryKind Kind>
Value* rounding(Call& c) {
  return is_float(c.result_element()) ? function_of<Kind>(c) : c.operand(0);
}

template <UnaryKind Kind>
Value* float_test(Call& c) {
  if (is_float(c.self()->type().element)) return unary(c.b, Kind, c.self());
  return build::filled(c.b, c.result_type(), 0);
}

template <BinaryKind Kind, BinaryKind OnBools = Kind>
Value* combination(Call& c) {
  return binary(c.b, c.result_element() == ElementType::Bool ? OnBools : Kind, c.operand(0), c.operand(1));
}

template <BinaryKind Kind>
Value* comparison(Call& c) {
  ElementType element = c.common_element(0, 1);
  const bool is_ordering = Kind != BinaryKind::Equal && Kind != BinaryKind::NotEqual;
  if (element == ElementType::Bool && is_ordering) element = ElementType::I32;
  return binary(c.b, Kind, c.operand(0, element), c.operand(1, element));
}

template <BinaryKind Kind>
Value* logical(Call& c) {
  return binary(c.b, Kind, c.operand(0, ElementType::Bool), c.operand(1, ElementType::Bool));
}

Value* times(Builder& b, Value* x, double factor) { return binary(b, BinaryKind::Mul, x, factor); }

Value* addition(Call& c) {
  const BinaryKind kind = c.result_element() == ElementType::Bool ? BinaryKind::Or : BinaryKind::Add;
  return binary(c.b, kind, c.operand(0), scaled_by(c, "alpha", c.operand(1)));
}

Value* division(Call& c) {
  const std::string mode = c.text("rounding_mode");
  if (mode == "floor") return combination<BinaryKind::FloorDiv>(c);
  if (!mode.empty() && mode != "trunc") malformed("'{}' is no rounding mode", mode);
  Value* quotient = combination<BinaryKind::Div>(c);
  return mode == "trunc" && is_float(c.result_element()) ? unary(c.b, UnaryKind::Trunc, quotient) : quotient;
}

Value* power(Call& c) {
  Value* x = c.operand(0);
  const std::optional<double> exponent = c.fixed_real(1);
  if (exponent == 1.0) return x;
  if (exponent == 2.0) return is_float(x->type().element) ? unary(c.b, UnaryKind::Square, x) : build::mul(c.b, x, x);
  if (exponent == 0.5) return unary(c.b, UnaryKind::Sqrt, x);
  if (exponent == -0.5) return unary(c.b, UnaryKind::Rsqrt, x);
  return binary(c.b, BinaryKind::Pow, x, c.operand(1));
}

Value* round_to_decimals(Call& c) {
  const int64_t decimals = c.integer("decimals", 0);
  if (decimals == 0) return rounding<UnaryKind::Round>(c);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  Value* scaled = binary(c.b, decimals > 0 ? BinaryKind::Mul : BinaryKind::Div, c.operand(0), scale);
  return binary(c.b, decimals > 0 ? BinaryKind::Div : BinaryKind::Mul, unary(c.b, UnaryKind::Round, scaled), scale);
}

Value* clamping(Call& c) {
  Value* x = c.operand(0);
  const std::optional<double> low = c.has("min") ? c.fixed_real("min") : -kInfinity;
  const std::optional<double> high = c.has("max") ? c.fixed_real("max") : kInfinity;
  if (low && high && *low <= *high && is_float(x->type().element)) return build::clamp(c.b, x, *low, *high);
  if (c.has("min")) x = binary(c.b, BinaryKind::Maximum, x, c.operand("min"));
  return c.has("max") ? binary(c.b, BinaryKind::Minimum, x, c.operand("max")) : x;
}

Value* interpolation(Call& c) {
  Value* distance = build::sub(c.b, c.operand("end"), c.operand(0));
  return build::add(c.b, c.operand(0), build::mul(c.b, distance, c.operand("weight")));
}

template <BinaryKind Kind>
Value* add_combination(Call& c) {
  Value* term = binary(c.b, Kind, c.operand("tensor1"), c.operand("tensor2"));
  return build::add(c.b, c.operand(0), scaled_by(c, "value", term));
}

Value* is_finite(Call& c) {
  if (!is_float(c.self()->type().element)) return build::filled(c.b, c.result_type(), 1);
  return binary(c.b, BinaryKind::Less, unary(c.b, UnaryKind::Abs, c.self()), kInfinity);
}

template <int Sign>
Value* is_signed_infinity(Call& c) {
  if (!is_float(c.self()->type().element)) return build::filled(c.b, c.result_type(), 0);
  return binary(c.b, BinaryKind::Equal, c.self(), Sign * kInfinity);
}

double largest_finite(ElementType element) {
  if (element == ElementType::F16) return 65504;
  if (element == ElementType::BF16) return 0x1.FEp127;
  return element == ElementType::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Value* nan_to_number(Call& c) {
  Value* x = c.self();
  const double largest = largest_finite(x->type().element);
  const double for_nan = c.real("nan", 0);
  const double for_high = c.real("posinf", largest);
  const double for_low = c.real("neginf", -largest);
  if (!is_float(x->type().element)) return x;
  const auto replaced = [&](Value* where, double number, Value* others) {
    return build::select(c.b, where, build::scalar(c.b, x, number), others);
  };
  Value* y = replaced(unary(c.b, UnaryKind::IsNan, x), for_nan, x);
  y = replaced(binary(c.b, BinaryKind::Equal, x, kInfinity), for_high, y);
  return replaced(binary(c.b, BinaryKind::Equal, x, -kInfinity), for_low, y);
}

Value* logit(Call& c) {
  Value* x = c.operand(0);
  if (const double low = c.real("eps", -1); low > 0.5) {
    // The bounds cross, and PyTorch tries the lower first.
    x = build::select(c.b, binary(c.b, BinaryKind::Less, x, low), build::scalar(c.b, x, low),
                      build::clamp(c.b, x, -kInfinity, 1 - low));
  } else if (low >= 0) {
    x = build::clamp(c.b, x, low, 1 - low);
  }
  return unary(c.b, UnaryKind::Log, build::div(c.b, x, build::sub(c.b, build::scalar(c.b, x, 1), x)));
}

Value* log_add_exp(Call& c) {
  Value* x = c.operand(0);
  Value* y = c.operand(1);
  // Equal infinities would give NaN for their gap.
  Value* gap = build::select(c.b, binary(c.b, BinaryKind::Equal, x, y), build::scalar(c.b, x, 0),
                             unary(c.b, UnaryKind::Abs, build::sub(c.b, x, y)));
  Value* excess = unary(c.b, UnaryKind::Softplus, unary(c.b, UnaryKind::Neg, gap));
  return build::add(c.b, binary(c.b, BinaryKind::Maximum, x, y), excess);
}

// Squares would overflow long before the result does.
Value* hypotenuse(Call& c) {
  using enum BinaryKind;
  Value* x = function_of<UnaryKind::Abs>(c);
  Value* y = unary(c.b, UnaryKind::Abs, c.operand(1));
  Value* longer = binary(c.b, Maximum, x, y);
  Value* ratio = build::select(c.b, binary(c.b, Equal, x, y), build::scalar(c.b, x, 1),
                               build::div(c.b, binary(c.b, Minimum, x, y), longer));
  Value* stretch = unary(c.b, UnaryKind::Sqrt, binary(c.b, Add, unary(c.b, UnaryKind::Square, ratio), 1));
  Value* is_infinite = binary(c.b, Or, binary(c.b, Equal, x, kInfinity), binary(c.b, Equal, y, kInfinity));
  return build::select(c.b, is_infinite, build::scalar(c.b, x, kInfinity), build::mul(c.b, longer, stretch));
}

// The other operand stands in for a NaN.
template <BinaryKind Kind, BinaryKind OnBools>
Value* extreme_of_numbers(Call& c) {
  if (!is_float(c.result_element())) return combination<Kind, OnBools>(c);
  const auto unless_nan = [&](Value* x, Value* other) {
    return build::select(c.b, unary(c.b, UnaryKind::IsNan, x), other, x);
  };
  Value* x = unless_nan(c.operand(0), c.operand(1));
  return binary(c.b, Kind, x, unless_nan(c.operand(1), x));
}

Value* is_zero(Builder& b, Value* x) { return binary(b, BinaryKind::Equal, x, 0.0); }

Value* x_log_y(Call& c) {
  Value* x = c.operand(0);
  Value* y = c.operand(1);
  Value* vanishes = binary(c.b, BinaryKind::And, is_zero(c.b, x), binary(c.b, BinaryKind::Equal, y, y));
  return build::select(c.b, vanishes, build::scalar(c.b, x, 0), build::mul(c.b, x, unary(c.b, UnaryKind::Log, y)));
}

Value* normalized_sinc(Call& c) {
  Value* angle = times(c.b, c.operand(0), std::numbers::pi);
  Value* ratio = build::div(c.b, unary(c.b, UnaryKind::Sin, angle), angle);
  return build::select(c.b, is_zero(c.b, angle), build::scalar(c.b, angle, 1), ratio);
}

Value* step_function(Call& c) {
  Value* x = c.operand(0);
  Value* step = build::cast(c.b, binary(c.b, BinaryKind::Greater, x, 0.0), c.result_element());
  return build::select(c.b, is_zero(c.b, x), c.operand("values"), step);
}

Value* one_minus(Builder& b, Value* x) { return build::sub(b, build::scalar(b, x, 1), x); }

}  // namespace

Translations arithmetic_translations() {
  using B = BinaryKind;
  using U = UnaryKind;
  return {
      {"abs absolute", function_of<U::Abs>},
      {"neg negative", function_of<U::Neg>},
      {"sign sgn",
       [](Call& c) { return c.result_element() == ElementType::Bool ? c.self() : function_of<U::Sign>(c); }},
      {"floor", rounding<U::Floor>},
      {"ceil", rounding<U::Ceil>},
      {"trunc fix", rounding<U::Trunc>},
      {"round", round_to_decimals},
      {"frac", [](Call& c) { return build::sub(c.b, c.operand(0), function_of<U::Trunc>(c)); }},
      {"square",
       [](Call& c) {
         return is_float(c.result_element()) ? function_of<U::Square>(c) : build::mul(c.b, c.operand(0), c.operand(0));
       }},
      {"sqrt", function_of<U::Sqrt>},
      {"rsqrt", function_of<U::Rsqrt>},
      {"reciprocal", function_of<U::Reciprocal>},
      {"exp", function_of<U::Exp>},
      {"expm1 special_expm1", function_of<U::Expm1>},
      {"exp2", [](Call& c) { return unary(c.b, U::Exp, times(c.b, c.operand(0), std::numbers::ln2)); }},
      {"log", function_of<U::Log>},
      {"log1p special_log1p", function_of<U::Log1p>},
      {"log2", [](Call& c) { return binary(c.b, B::Div, function_of<U::Log>(c), std::numbers::ln2); }},
      {"log10", [](Call& c) { return binary(c.b, B::Div, function_of<U::Log>(c), std::numbers::ln10); }},
      {"logit", logit},
      {"logaddexp", log_add_exp},
      {"erf special_erf", function_of<U::Erf>},
      {"erfc", [](Call& c) { return one_minus(c.b, function_of<U::Erf>(c)); }},
      {"sin", function_of<U::Sin>},
      {"cos", function_of<U::Cos>},
      {"tan", function_of<U::Tan>},
      {"asin arcsin", function_of<U::Asin>},
      {"acos arccos", function_of<U::Acos>},
      {"atan arctan", function_of<U::Atan>},
      {"sinh", function_of<U::Sinh>},
      {"cosh", function_of<U::Cosh>},
      {"tanh", function_of<U::Tanh>},
      {"asinh", function_of<U::Asinh>},
      {"acosh", function_of<U::Acosh>},
      {"atanh", function_of<U::Atanh>},
      {"deg2rad", [](Call& c) { return times(c.b, c.operand(0), std::numbers::pi / 180); }},
      {"rad2deg", [](Call& c) { return times(c.b, c.operand(0), 180 / std::numbers::pi); }},
      {"isnan", float_test<U::IsNan>},
      {"isinf", float_test<U::IsInf>},
      {"isposinf", is_signed_infinity<1>},
      {"isneginf", is_signed_infinity<-1>},
      {"isfinite", is_finite},
      {"nan_to_num", nan_to_number},

      {"add", addition},
      {"sub subtract", [](Call& c) { return build::sub(c.b, c.operand(0), scaled_by(c, "alpha", c.operand(1))); }},
      {"rsub", [](Call& c) { return build::sub(c.b, c.operand(1), scaled_by(c, "alpha", c.operand(0))); }},
      {"mul multiply", combination<B::Mul, B::And>},
      {"div divide true_divide", division},
      {"floor_divide", combination<B::FloorDiv>},
      {"remainder", combination<B::FloorMod>},
      {"fmod", combination<B::Remainder>},
      {"pow", power},
      {"atan2 arctan2", combination<B::Atan2>},
      {"hypot", hypotenuse},
      {"maximum", combination<B::Maximum, B::Or>},
      {"minimum", combination<B::Minimum, B::And>},
      {"fmax", extreme_of_numbers<B::Maximum, B::Or>},
      {"fmin", extreme_of_numbers<B::Minimum, B::And>},
      {"xlogy", x_log_y},
      {"sinc", normalized_sinc},
      {"heaviside", step_function},
      {"clamp clip clamp_min clamp_max", clamping},
      {"lerp", interpolation},
      {"addcmul", add_combination<B::Mul>},
      {"addcdiv", add_combination<B::Div>},

      {"eq", comparison<B::Equal>},
      {"ne not_equal", comparison<B::NotEqual>},
      {"lt less", comparison<B::Less>},
      {"le less_equal", comparison<B::LessEqual>},
      {"gt greater", comparison<B::Greater>},
      {"ge greater_equal", comparison<B::GreaterEqual>},
      {"logical_not", [](Call& c) { return unary(c.b, U::Not, c.operand(0, ElementType::Bool)); }},
      {"logical_and", logical<B::And>},
      {"logical_or", logical<B::Or>},
      {"logical_xor", logical<B::Xor>},
      {"bitwise_not", function_of<U::Not>},
      {"bitwise_and __and__", combination<B::And>},
      {"bitwise_or __or__", combination<B::Or>},
      {"bitwise_xor __xor__", combination<B::Xor>},
      {"bitwise_left_shift __lshift__", combination<B::ShiftLeft>},
      {"bitwise_right_shift __rshift__", combination<B::ShiftRight>},
  };
}

}  // namespace sprat::pt2
