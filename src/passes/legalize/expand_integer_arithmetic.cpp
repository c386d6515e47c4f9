// Shifts, bitwise operators and unsigned division, from the integer kernels that a runtime has.

#include <algorithm>

#include "ops/conversion.h"
#include "passes/legalize/number_types.h"
#include "passes/legalize/term.h"
#include "passes/match.h"

namespace sprat::legalize {
namespace {

int64_t bits_in(ElementType element) { return 8 * static_cast<int64_t>(size_of(element)); }

Term operand_as(const Site& site, size_t index, ElementType element) {
  return {site.b, build::cast(site.b, site.node.input(index), element)};
}

Values as_result(const Site& site, const Term& result) {
  return {build::cast(site.b, result.value, site.result().element)};
}

// Whether every element is known to lie from 0 to `most`.
bool lies_within(const Value* count, int64_t most) {
  if (const Tensor* constant = count->constant()) {
    return std::ranges::all_of(constant->to_ints(), [&](int64_t one) { return one >= 0 && one <= most; });
  }
  // The operand of a maximum or minimum with a number from 0 to `most`, or null.
  const auto bounded_by = [&](BinaryKind kind, const Value* value) -> const Value* {
    if (value == nullptr || !is_binary(value->producer(), kind)) return nullptr;
    for (const size_t side : {0, 1}) {
      const Value* bound = value->producer()->input(side);
      if (bound->constant() != nullptr && lies_within(bound, most)) return value->producer()->input(1 - side);
    }
    return nullptr;
  };
  return bounded_by(BinaryKind::Maximum, bounded_by(BinaryKind::Minimum, count)) != nullptr;
}

// The shift's count as i32, from 0 to `most`. A negative one shifts every bit out, as one that is too large does.
Term shift_count(const Site& site, int64_t most) {
  if (const Tensor* constant = site.node.input(1)->constant()) {
    Ints counts = constant->to_ints();
    std::ranges::replace_if(counts, [&](int64_t count) { return count < 0 || count > most; }, most);
    return {site.b, site.b.constant(Tensor::from_ints(constant->type().with_element(ElementType::I32), counts))};
  }
  const auto limit = static_cast<double>(most);
  Value* given = site.node.input(1);
  if (bits_in(given->type().element) == 64) given = operand_as(site, 1, ElementType::I64).clamped(-1, limit).value;
  const Term count{site.b, build::cast(site.b, given, ElementType::I32)};
  return count(BinaryKind::Maximum, count.clamped(-1, 0) * -limit)(BinaryKind::Maximum, 0)(BinaryKind::Minimum, limit);
}

// 2 to the power of a count from 0 to `most`, wrapped as the type wraps.
Term power_of_two(const Site& site, int64_t most, ElementType element) {
  Ints powers;
  for (int64_t count = 0; count <= most; ++count) {
    const uint64_t power = count < bits_in(element) ? uint64_t{1} << count : 0;
    powers.push_back(element == ElementType::I32 ? static_cast<int32_t>(power) : static_cast<int64_t>(power));
  }
  return {site.b, build::gather(site.b, build::ints(site.b, powers, element), shift_count(site, most).value, 0)};
}

Values shift_left_by_multiplying(const Site& site) {
  const int64_t bits = bits_in(site.result().element);
  const ElementType working = bits == 64 && limits_of(site.target).has_int64 ? ElementType::I64 : ElementType::I32;
  tell_of_narrowing(site, bits == 64 ? site.result().element : working, working);
  return as_result(site, operand_as(site, 0, working) * power_of_two(site, bits, working));
}

// For i64 values from 0 to 2^32, which no kernel divides. Floats give the quotient nearly, and then what that lacks.
Term exact_quotient(const Term& x, const Term& y) {
  const auto nearly = [&](const Term& multiple) {
    const Term ratio = Term{x.b, build::cast(x.b, multiple.value, ElementType::F32)} /
                       Term{x.b, build::cast(x.b, y.value, ElementType::F32)};
    return Term{x.b, build::cast(x.b, ratio(UnaryKind::Round).value, ElementType::I64)};
  };
  const Term multiple = x - x(BinaryKind::FloorMod, y);
  const Term guess = nearly(multiple);
  return guess + nearly(multiple - guess * y);
}

Values shift_right_in_int32(const Site& site) {
  const ElementType element = site.result().element;
  if (element == ElementType::U32 && limits_of(site.target).has_int64) {
    const Term x = operand_as(site, 0, ElementType::I64);
    return as_result(site, exact_quotient(x, power_of_two(site, 32, ElementType::I64)));
  }
  tell_of_narrowing(site, element, ElementType::I32);
  const Term x = operand_as(site, 0, ElementType::I32);
  if (has_kernel(site.target, "shift_right", Number::I32)) {
    return as_result(site, x(BinaryKind::ShiftRight, shift_count(site, 31)));
  }
  // Without the kernel, 2^31 is no divisor, so the largest count takes two steps.
  const Term first = x(BinaryKind::FloorDiv, power_of_two(site, 30, ElementType::I32));
  if (lies_within(site.node.input(1), 30)) return as_result(site, first);
  return as_result(site, first(BinaryKind::FloorDiv, (shift_count(site, 31) + -29).clamped(1, 2)));
}

Values divide_unsigned(const Site& site) {
  const Term x = operand_as(site, 0, ElementType::I64), y = operand_as(site, 1, ElementType::I64);
  const BinaryKind kind = site.node.as<Binary>().kind;
  const bool gives_rest = kind == BinaryKind::Remainder || kind == BinaryKind::FloorMod;
  tell_of_narrowing(site, site.result().element, ElementType::I64);
  return as_result(site, gives_rest ? x(BinaryKind::FloorMod, y) : exact_quotient(x, y));
}

// With x = 2p + r, y = 2q + s and x ^ y = 2t + u, x & y is p + q - t + rs. Halving first keeps the sums in range.
Values bitwise_from_xor(const Site& site) {
  using enum BinaryKind;
  const ElementType element = site.result().element;
  if (bits_in(element) == 64) tell_of_narrowing(site, element, ElementType::I32);
  const Term x = operand_as(site, 0, ElementType::I32), y = operand_as(site, 1, ElementType::I32);
  const Term differing = x(Xor, y);
  const BinaryKind kind = site.node.as<Binary>().kind;
  if (kind == Xor) return as_result(site, differing);
  const Term both = x(FloorDiv, 2) - differing(FloorDiv, 2) + y(FloorDiv, 2) + x(FloorMod, 2) * y(FloorMod, 2);
  return as_result(site, kind == And ? both : both(Xor, differing));
}

Remedy diagnose_integer_arithmetic(const Node& node, const Target& target) {
  using enum BinaryKind;
  if (!node.is<Binary>()) return nullptr;
  const Type& type = node.input(0)->type();
  if (type.is_quantized() || !is_integer(type.element)) return nullptr;
  const bool divides_wide = type.element == ElementType::U32 && limits_of(target).has_int64;
  switch (node.as<Binary>().kind) {
    case And:
    case Or: return can_run(target, "xor", Number::I32) ? bitwise_from_xor : nullptr;
    case Xor:
      return type.element == ElementType::U32 && can_run(target, "xor", Number::I32) ? bitwise_from_xor : nullptr;
    case ShiftLeft: return shift_left_by_multiplying;
    // The kernel takes a count outside the type for the nearest one inside.
    case ShiftRight:
      return lacks_kernel(node, target) || !lies_within(node.input(1), bits_in(type.element) - 1) ? shift_right_in_int32
                                                                                                  : nullptr;
    case Div:
    case FloorDiv: return divides_wide ? divide_unsigned : nullptr;
    case Remainder:
    case FloorMod:
      return divides_wide || (type.element == ElementType::U64 && limits_of(target).has_int64) ? divide_unsigned
                                                                                               : nullptr;
    default: return nullptr;
  }
}

}  // namespace

extern const LegalizingPass kExpandIntegerArithmetic = legalizing_pass<diagnose_integer_arithmetic>(
    "expand-integer-arithmetic", "Builds shifts, bitwise operators and unsigned division from the target's kernels.");

}  // namespace sprat::legalize
