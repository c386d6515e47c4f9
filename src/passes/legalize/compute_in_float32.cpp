// The kernels of these runtimes have one floating-point type.

#include "ops/conversion.h"
#include "ops/movement.h"
#include "passes/legalize/number_types.h"

namespace sprat::legalize {
namespace {

// Between two such operators, values need not be rounded to their own type and back.
Value* float32_behind(const Value* value) {
  const Node* cast = value != nullptr && is_float(value->type().element) ? value->producer_if<Cast>() : nullptr;
  return cast != nullptr && cast->input(0)->type().element == ElementType::F32 ? cast->input(0) : nullptr;
}

Values in_float32(const Site& site) {
  const ElementType element = data_type_of(site.node).element;
  if (element == ElementType::F64)
    site.notes.note(fmt::format("float64 is computed in float32 for {}", site.target.name));
  Values inputs = site.node.inputs();
  for (Value*& input : inputs) {
    if (Value* wide = float32_behind(input)) input = wide;
  }
  return computed_in(site, inputs, element, ElementType::F32);
}

Remedy diagnose_float_type(const Node& node, const Target& /*target*/) {
  if (!computes(node) && !(node.is<Reshape>() && float32_behind(node.input(0)) != nullptr)) return nullptr;
  const ElementType element = data_type_of(node).element;
  return is_float(element) && element != ElementType::F32 ? in_float32 : nullptr;
}

}  // namespace

extern const LegalizingPass kComputeInFloat32 = legalizing_pass<diagnose_float_type>(
    "compute-in-float32", "Runs operators on 16-bit and 64-bit floats in float32, between casts.");

}  // namespace sprat::legalize
