#include "passes/legalize/number_types.h"

#include "ops/control.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/movement.h"

namespace sprat::legalize {

bool computes(const Node& node) {
  return !node.inputs().empty() && node.bodies().empty() && !node.is<Opaque>() && !node.is<Cast>() &&
         !node.is<Quantize>() && !node.is<Dequantize>() && !node.is<ShapeOf>() && !node.is<Reshape>() &&
         !node.is<DynamicReshape>();
}

Values computed_in(const Site& site, Values inputs, ElementType from, ElementType to) {
  const Node& node = site.node;

  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || inputs[i]->type().element != from || inputs[i]->type().is_quantized()) continue;
    const bool is_condition = node.is<Select>() && i == 0;
    if (!is_condition && (is_float(from) || !holds_positions(node, i))) inputs[i] = build::cast(site.b, inputs[i], to);
  }
  Values results = site.b.add_many(node.attributes(), inputs);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = build::cast(site.b, results[i], node.result(i)->type().element);
  return results;
}

}  // namespace sprat::legalize
