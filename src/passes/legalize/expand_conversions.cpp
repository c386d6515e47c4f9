// Conversions that no kernel makes: to and from u64, and of 16-bit values that are unsigned or have a zero point.

#include <algorithm>

#include "ops/conversion.h"
#include "passes/legalize/number_types.h"
#include "passes/legalize/term.h"

namespace sprat::legalize {
namespace {

// Between u64 and i64 the bits stay as they are, which is BITCAST.
Values cast_by_way_of_int64(const Site& site) {
  const ElementType from = site.x()->type().element, to = site.result().element;
  if (is_float(from) || is_float(to)) tell_of_narrowing(site, ElementType::U64, ElementType::I64);
  return {build::cast(site.b, build::cast(site.b, site.x(), ElementType::I64), to)};
}

struct RealCoding {
  Term scales;
  Term zero_points;
};

RealCoding coding_as_terms(Builder& b, const Type& type) {
  const Quantization& coding = *type.quantization;
  Shape shape;
  if (!coding.per_tensor()) {
    shape.assign(type.rank() - coding.axis, 1);
    shape[0] = type.shape[coding.axis];
  }
  return {{b, b.constant(Tensor::of(shape, coding.scales))},
          {b, b.constant(Tensor::from_ints({ElementType::F32, shape}, coding.zero_points))}};
}

// Floats hold the difference exactly, so only the product is rounded, as in a kernel.
Term real_values(Builder& b, Value* x) {
  if (!x->type().is_quantized()) return {b, build::cast(b, x, ElementType::F32)};
  const auto [scales, zero_points] = coding_as_terms(b, x->type());
  return (Term{b, b.add(Cast{ElementType::F32}, {x})} - zero_points) * scales;
}

Values dequantize_in_floats(const Site& site) { return {real_values(site.b, site.x()).value}; }

Term rounded_away_from_zero(const Term& x) {
  const Term whole = x(UnaryKind::Trunc);
  return whole + ((x - whole) * 2)(UnaryKind::Trunc);
}

Values quantize_in_floats(const Site& site) {
  const Type& result = site.result();
  const auto [scales, zero_points] = coding_as_terms(site.b, result);
  const Term steps = real_values(site.b, site.x()) / scales;
  const Term whole = site.node.as<Quantize>().ties_to_even ? steps(UnaryKind::Round) : rounded_away_from_zero(steps);
  const Term stored =
      (whole + zero_points).clamped(static_cast<double>(result.lowest()), static_cast<double>(result.highest()));
  return {site.b.add_as(result, Cast{result.element}, {stored.value})};
}

Remedy diagnose_conversion(const Node& node, const Target& target) {
  using enum ElementType;
  if (!node.is<Cast>() && !node.is<Quantize>() && !node.is<Dequantize>()) return nullptr;
  const Type &x = node.input(0)->type(), &y = node.result()->type();
  if (target.is_microcontroller) return nullptr;
  if (node.is<Cast>()) {
    const bool is_bitcast = is_integer(x.element) && is_integer(y.element) && size_of(x.element) == size_of(y.element);
    return (x.element == U64 || y.element == U64) && !is_bitcast && !y.is_quantized() ? cast_by_way_of_int64 : nullptr;
  }
  const auto has_blocks = [](const Type& type) { return type.is_quantized() && type.quantization->block_size > 0; };
  if (has_blocks(x) || has_blocks(y)) return nullptr;
  if (node.is<Quantize>()) return x.element == U16 || y.element == U16 ? quantize_in_floats : nullptr;
  const Ints& zero_points = x.quantization->zero_points;
  const bool is_centred = std::ranges::count(zero_points, 0) == std::ssize(zero_points);
  return x.element == U16 || (x.element == I16 && !is_centred) ? dequantize_in_floats : nullptr;
}

}  // namespace

extern const LegalizingPass kExpandConversions = legalizing_pass<diagnose_conversion>(
    "expand-conversions", "Builds the casts and 16-bit quantizations that the target lacks from those that it has.");

}  // namespace sprat::legalize
