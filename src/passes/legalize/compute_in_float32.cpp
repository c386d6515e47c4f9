// The kernels of these runtimes have one floating-point type.

#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/movement.h"
#include "passes/legalize/number_types.h"
#include "passes/match.h"

namespace sprat::legalize {
namespace {

// Between two such operators, values need not be rounded to their own type and back.
Value* float32_behind(const Value* value) {
  const Node* cast = value != nullptr && is_float(value->type().element) ? value->producer_if<Cast>() : nullptr;
  return cast != nullptr && cast->input(0)->type().element == ElementType::F32 ? cast->input(0) : nullptr;
}

Values in_float32(const Site& site) {
  const ElementType element = data_type_of(site.node).element;
  Values inputs = site.node.inputs();
  for (Value*& input : inputs) {
    if (Value* wide = float32_behind(input)) input = wide;
  }
  return computed_in(site, inputs, element, ElementType::F32);
}

// The model's own cast to float32, of a result that was computed so. A pair of the model's own rounds on purpose.
bool widens_computed_result(const Node& node) {
  const Value* wide = node.is<Cast>() && is_f32(node.result()) ? float32_behind(node.input(0)) : nullptr;
  if (wide == nullptr || wide->producer() == nullptr) return false;
  const auto& origin = wide->producer()->shared_origin();
  return origin != nullptr && origin == node.input(0)->producer()->shared_origin();
}

Values unrounded_result(const Site& site) { return {float32_behind(site.x())}; }

Remedy diagnose_float_type(const Node& node, const Target& /*target*/) {
  if (widens_computed_result(node)) return unrounded_result;
  const bool reshapes = node.is<Reshape>() || node.is<DynamicReshape>();
  if (!computes(node) && !(reshapes && float32_behind(node.input(0)) != nullptr)) return nullptr;
  const ElementType element = data_type_of(node).element;
  return is_float(element) && element != ElementType::F32 ? in_float32 : nullptr;
}

}  // namespace

extern const LegalizingPass kComputeInFloat32 = legalizing_pass<diagnose_float_type>(
    "compute-in-float32", "Runs operators on 16-bit and 64-bit floats in float32, between casts.");

}  // namespace sprat::legalize
