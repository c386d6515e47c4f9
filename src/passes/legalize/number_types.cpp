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

void tell_of_narrowing(const Site& site, ElementType from, ElementType to) {
  const std::string_view target = site.target.name;
  if (size_of(from) < 4 || from == to) return;
  if (is_float(to)) {
    site.notes.warn(
        fmt::format("{} has {} only for floats, so its integers must stay within 2^24", target, site.node.op_name()));
  } else if (from == ElementType::I64) {
    site.notes.note(fmt::format("int64 is computed in int32 for {}, so values must stay within 2^31", target));
  } else if (size_of(to) <= size_of(from)) {
    site.notes.warn(fmt::format("{} has no {} for {}, so its values must stay below 2^{}", target, site.node.op_name(),
                                to_string(from), 8 * size_of(to) - 1));
  }
}

void warn_of_float64(const Model& model, const Target& target, Notes& notes) {
  constexpr int64_t kMostLines = 12;
  std::string lines;
  int64_t count = 0;
  for (const auto& signature : model.graphs) {
    for (const Graph* graph : with_bodies(*signature)) {
      for (const Node* node : graph->nodes()) {
        if (!computes(*node) || data_type_of(*node).element != ElementType::F64) continue;
        if (++count <= kMostLines) lines += "\n  " + node->describe();
      }
    }
  }
  if (count > kMostLines) lines += fmt::format("\n  and {} more", count - kMostLines);
  if (count > 0)
    notes.warn(
        fmt::format("float64 is computed in float32 for {}, with its range and 7 digits:{}", target.name, lines));
}

}  // namespace sprat::legalize
