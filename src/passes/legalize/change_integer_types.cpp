// Plain integers and booleans, where the target has the operator only for another type.

#include <algorithm>
#include <array>

#include "ops/dynamic.h"
#include "ops/movement.h"
#include "passes/legalize/number_types.h"
#include "passes/match.h"

namespace sprat::legalize {
namespace {

// Those that hold every value come first.
std::vector<ElementType> substitutes_for(ElementType element) {
  using enum ElementType;
  switch (element) {
    case Bool: return {I8, I32, F32};
    case I32: return {I64, F32};
    case U32:
    case U64: return {I64, I32};
    case I64: return {I32, F32};
    default: return {I32, F32};
  }
}

// Floats hold integers exactly up to 2^24.
bool constants_fit(const Node& node, ElementType element) {
  const int64_t limit = is_float(element) ? 1 << 24 : highest_of(element);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Tensor* constant = node.input(i) != nullptr ? node.input(i)->constant() : nullptr;
    if (constant == nullptr || holds_positions(node, i) || size_of(constant->type().element) < 4) continue;
    const auto is_outside = [&](int64_t value) { return value > limit || value < -limit - 1; };
    if (is_integer(constant->type().element) && std::ranges::any_of(constant->to_ints(), is_outside)) return false;
  }
  return true;
}

std::optional<ElementType> substitute_for(const Node& node, const Target& target) {
  const Type& type = data_type_of(node);
  if (type.is_quantized() || is_float(type.element)) return std::nullopt;
  // A cast back would lose the scale of a result.
  const auto has_scale = [](const Value* result) { return result->type().is_quantized(); };
  if (std::ranges::any_of(node.results(), has_scale)) return std::nullopt;
  const auto is_taken = [&](ElementType element) { return element != ElementType::I64 || limits_of(target).has_int64; };
  const bool runs = can_run(target, node);
  if (runs && is_taken(type.element)) return std::nullopt;
  for (const ElementType element : substitutes_for(type.element)) {
    // What runs as it is may be narrowed, but not made a float.
    if (!is_taken(element) || (runs && is_float(element))) continue;
    if (can_run(target, kernel_name(node), number_of(Type{element})) && constants_fit(node, element)) return element;
  }
  return std::nullopt;
}

// Such operators give the same bits for a signed type of the same width.
bool is_blind_to_sign(const Node& node, ElementType from, ElementType to) {
  using enum BinaryKind;
  const auto is_kind = [&](BinaryKind kind) { return is_binary(&node, kind); };
  return is_integer(to) && size_of(from) == size_of(to) &&
         (node.traits().moves_data || std::ranges::any_of(std::array{Add, Sub, Mul, Equal, NotEqual}, is_kind));
}

Values in_substitute_type(const Site& site) {
  const ElementType from = data_type_of(site.node).element;
  const ElementType to = substitute_for(site.node, site.target).value_or(from);
  if (!is_blind_to_sign(site.node, from, to)) tell_of_narrowing(site, from, to);
  return computed_in(site, site.node.inputs(), from, to);
}

Values with_narrow_indices(const Site& site) {
  Attributes attributes = site.node.attributes();
  if (const auto* arg = attributes.get_if<ArgReduce>()) {
    attributes = ArgReduce{arg->kind, arg->axis, ElementType::I32};
  } else {
    const TopK top = attributes.as<TopK>();
    attributes = TopK{top.axis, top.count, top.largest, ElementType::I32};
  }
  Values results = site.b.add_many(attributes, site.node.inputs());
  results.back() = build::cast(site.b, results.back(), ElementType::I64);
  return results;
}

// The bounds of a slice may lie far outside its axis, so the writer clamps those.
bool has_wide_positions(const Node& node, size_t input) {
  const Value* value = node.input(input);
  return value != nullptr && holds_positions(node, input) && !node.is<DynamicSlice>() && value->constant() == nullptr &&
         value->type().element == ElementType::I64;
}

Values with_narrow_positions(const Site& site) {
  Values inputs = site.node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_wide_positions(site.node, i)) inputs[i] = build::cast(site.b, inputs[i], ElementType::I32);
  }
  return rebuilt(site, site.node.attributes(), inputs);
}

Remedy diagnose_integer_type(const Node& node, const Target& target) {
  // Casts around a reshape of too high a rank would get reshapes of their own, without end.
  const bool is_low_reshape =
      node.is<Reshape>() && std::max(node.input(0)->rank(), node.result()->rank()) <= limits_of(target).rank;
  if (!computes(node) && !is_low_reshape) return nullptr;
  if (!limits_of(target).has_int64 && (has_wide_positions(node, 1) || has_wide_positions(node, 2)))
    return with_narrow_positions;
  const bool gives_indices = node.is<ArgReduce>() || node.is<TopK>();
  if (gives_indices && !limits_of(target).has_int64 && node.results().back()->type().element == ElementType::I64) {
    return with_narrow_indices;
  }
  return substitute_for(node, target) ? in_substitute_type : nullptr;
}

}  // namespace

extern const LegalizingPass kChangeIntegerTypes = legalizing_pass<diagnose_integer_type>(
    "change-integer-types", "Runs operators on integers and booleans in a type that the target has them for.");

}  // namespace sprat::legalize
