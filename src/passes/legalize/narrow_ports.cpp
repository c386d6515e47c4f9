#include "passes/legalize/narrow_ports.h"

#include "ops/build.h"
#include "support/text.h"

namespace sprat {
namespace {

bool is_plain_int64(const Value* value) {
  return value->type().element == ElementType::I64 && !value->type().is_quantized();
}

void narrow_input(Builder& b, Value& input) {
  const std::vector<Use> uses = input.uses();
  input.set_type(input.type().with_element(ElementType::I32));
  Value* wide = build::cast(b, &input, ElementType::I64);
  for (const Use& use : uses) use.user->set_input(use.index, wide);
}

}  // namespace

void narrow_ports(Model& model, const Target& target, Notes& notes) {
  if (target.format != Format::Tflite || !target.is_microcontroller) return;
  std::vector<std::string> names;
  for (const auto& graph : model.graphs) {
    Builder b(*graph);
    for (size_t i = 0; i < graph->input_ports().size(); ++i) {
      if (!is_plain_int64(graph->inputs()[i])) continue;
      narrow_input(b, *graph->inputs()[i]);
      names.push_back(printable(graph->input_ports()[i].name));
    }
    for (size_t i = 0; i < graph->output_ports().size(); ++i) {
      if (!is_plain_int64(graph->outputs()[i])) continue;
      graph->set_output(i, build::cast(b, graph->outputs()[i], ElementType::I32));
      names.push_back(printable(graph->output_ports()[i].name));
    }
    graph->tidy();
  }
  if (!names.empty()) notes.warn(fmt::format("{} has no int64, so these are int32 now: {}", target.name, join(names)));
}

}  // namespace sprat
