// The kernels of these runtimes have one floating-point type.

#include "passes/legalize/number_types.h"

namespace sprat::legalize {
namespace {

Values in_float32(const Site& site) {
  const ElementType element = data_type_of(site.node).element;
  if (element == ElementType::F64)
    site.notes.note(fmt::format("float64 is computed in float32 for {}", site.target.name));
  return computed_in(site, element, ElementType::F32);
}

Remedy diagnose_float_type(const Node& node, const Target& /*target*/) {
  if (!computes(node)) return nullptr;
  const ElementType element = data_type_of(node).element;
  return is_float(element) && element != ElementType::F32 ? in_float32 : nullptr;
}

}  // namespace

extern const LegalizingPass kComputeInFloat32 = legalizing_pass<diagnose_float_type>(
    "compute-in-float32", "Runs operators on 16-bit and 64-bit floats in float32, between casts.");

}  // namespace sprat::legalize
