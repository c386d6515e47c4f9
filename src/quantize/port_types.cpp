#include "quantize/port_types.h"

#include <algorithm>

#include "ir/builder.h"
#include "ops/conversion.h"
#include "ops/signal.h"
#include "quantize/layer_plan.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

// The same range in other integers. Between int8 and uint8 nothing is lost.
Type restored_as(const Type& type, ElementType element) {
  if (element == type.element) return type;
  if (element == ElementType::F32) return type.with_element(element);
  if (size_of(element) == size_of(type.element)) {
    return type.with_quantization(element, type.scale(),
                                  type.zero_point() + lowest_of(element) - lowest_of(type.element));
  }
  return type.with_storage_of(activation_storage({.activations = element}, interval_of(type)));
}

Value* converted_to(Builder& builder, Value* value, const Type& type) {
  if (same_storage(value->type(), type)) return value;
  if (!type.is_quantized()) return builder.add(Dequantize{}, {value});
  if (needs_float_between(value->type(), type)) value = builder.add(Dequantize{}, {value});
  return builder.add_as(type, Quantize{}, {value});
}

[[noreturn]] void refuse_float_port(const Port& port) {
  throw Error(ErrorKind::Usage,
              fmt::format("--io-type needs a range for '{}', which is computed on only in float", printable(port.name)),
              "quantize the model with an integer scheme, and the layers next to that port too");
}

void change_input(Graph& graph, Value& input, const Port& port, ElementType element) {
  const Type old = input.type();
  const std::vector<Use> uses = input.uses();
  const auto quantizer = std::ranges::find_if(uses, [](const Use& use) { return use.user->is<Quantize>(); });
  if (!old.is_quantized() && quantizer == uses.end()) refuse_float_port(port);
  input.set_type(restored_as(old.is_quantized() ? old : quantizer->user->result()->type(), element));
  Builder builder(graph);
  Value* as_before = converted_to(builder, &input, old);
  for (const auto& [user, index] : uses) {
    if (user->is<Quantize>() || user->is<Dequantize>()) {
      graph.replace_all_uses(*user->result(), *converted_to(builder, &input, user->result()->type()));
    }
    user->set_input(index, as_before);
  }
}

void change_output(Graph& graph, size_t index, ElementType element) {
  Value* output = graph.outputs()[index];
  const Node* last = output->producer();
  const bool is_converted =
      last != nullptr && (last->is<Dequantize>() || last->is<Quantize>()) && last->input(0)->type().is_quantized();
  Value* inner = is_converted && !(output->type().is_quantized() && last->input(0)->type().element != element)
                     ? last->input(0)
                     : output;
  if (!inner->type().is_quantized()) refuse_float_port(graph.output_ports()[index]);
  Builder builder(graph);
  graph.set_output(index, converted_to(builder, inner, restored_as(inner->type(), element)));
}

}  // namespace

void change_port_types(Graph& graph, ElementType element) {
  const auto must_change = [&](const Value* port) {
    return port->type().element != element && (is_real(port) || port->type().is_quantized());
  };
  for (size_t i = 0; i < graph.output_ports().size(); ++i) {
    // Boxes and class numbers have no range that integers with one scale would hold.
    if (graph.outputs()[i]->producer_if<DetectBoxes>() != nullptr) continue;
    if (must_change(graph.outputs()[i])) change_output(graph, i, element);
  }
  for (size_t i = 0; i < graph.input_ports().size(); ++i) {
    if (must_change(graph.inputs()[i])) change_input(graph, *graph.inputs()[i], graph.input_ports()[i], element);
  }
  graph.tidy();
  graph.remove_dead_nodes();
}

}  // namespace sprat
