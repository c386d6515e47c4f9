#include "ops/fallbacks.h"

#include <algorithm>

#include "ir/builder.h"
#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/movement.h"
#include "runtime/generic/walk.h"

namespace sprat {
namespace {

// Only exact steps. Nothing widens to f64, and plain integers never become floats.
ElementType wider_element(const Type& type, int attempt) {
  using enum ElementType;
  if (type.is_quantized()) return F32;
  switch (type.element) {
    case F16:
    case BF16: return F32;
    case I8:
    case U8:
    case I16:
    case U16: return I32;
    case U32:
    case U64: return I64;
    case I32: return attempt == 1 ? I64 : I32;
    case Bool: return attempt == 2 ? I32 : Bool;
    default: return type.element;
  }
}

Slot widened_slot(Program& program, const Slot& slot, ElementType element) {
  if (!slot || element == slot.type.element) return slot;
  if (element == ElementType::F32) return as_f32(program, slot);
  if (slot.type.element != ElementType::U64) return program.apply(Cast{element}, {slot});
  program.call(SPRAT_KERNEL(sprat_refuse_negative), {slot, slot.type.element_count()});
  return slot.view(slot.type.with_element(element));
}

// The operator alone in a graph, replaced by its decomposition.
std::unique_ptr<Graph> decomposed_graph(const Attributes& attributes, const Program& program) {
  auto graph = std::make_unique<Graph>();
  Values inputs;
  for (const Slot& slot : program.inputs()) {
    const std::optional<Tensor> constant = program.constant_in(slot);
    inputs.push_back(!slot ? nullptr : constant ? graph->add_constant(*constant) : graph->add_input({}, slot.type));
  }
  std::vector<Type> results;
  for (const Slot& slot : program.outputs()) results.push_back(slot.type);
  const Node* whole = graph->add_node(attributes, inputs, results);
  Builder builder(*graph);
  for (Value* result : attributes.op().decompose(attributes, *whole, builder)) graph->add_output({}, result);
  graph->remove_dead_nodes();
  return graph;
}

const Value* before_reshapes(const Value* value) {
  while (const Node* reshape = value->producer_if<Reshape>()) value = reshape->input(0);
  return value;
}

}  // namespace

Operands operands_of(const std::vector<Slot>& slots) {
  Operands operands;
  for (const Slot& slot : slots) operands.types.push_back(slot ? &slot.type : nullptr);
  return operands;
}

bool lower_in_wider_types(const Attributes& attributes, Program& program) {
  if (attributes.is<Cast>() || attributes.is<Quantize>() || attributes.is<Dequantize>()) return false;
  const std::vector<Slot> inputs = program.inputs(), outputs = program.outputs();
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto stays = [&](const Slot& slot) {
      return !slot || wider_element(slot.type, attempt) == slot.type.element;
    };
    if (std::ranges::all_of(inputs, stays)) continue;

    std::vector<Slot> wide_inputs, wide_outputs;
    for (const Slot& slot : inputs)
      wide_inputs.push_back(widened_slot(program, slot, wider_element(slot.type, attempt)));
    std::vector<Type> types;
    try {
      types = infer_types(attributes, operands_of(wide_inputs));
    } catch (const Error&) {
      return false;
    }
    for (size_t i = 0; i < types.size(); ++i) {
      wide_outputs.push_back(same_storage(types[i], outputs[i].type) ? outputs[i] : program.scratch(types[i]));
    }
    program.apply_into(wide_outputs, attributes, wide_inputs);
    for (size_t i = 0; i < types.size(); ++i) {
      if (!same_storage(types[i], outputs[i].type)) convert_into(program, wide_outputs[i], outputs[i]);
    }
    return true;
  }
  return false;
}

void lower_decomposition(const Attributes& attributes, Program& program) {
  const std::unique_ptr<Graph> graph = decomposed_graph(attributes, program);
  const std::vector<Slot> outputs = program.outputs();
  std::vector<Slot> slots(graph->value_limit());
  size_t next_input = 0;
  for (const Slot& slot : program.inputs()) {
    if (slot && slot.place != Slot::Place::Constant) slots[graph->inputs()[next_input++]->id()] = slot;
  }
  // Results are computed straight into the outputs where they can be.
  std::vector<size_t> copied;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value* source = before_reshapes(graph->outputs()[i]);
    if (source->producer() != nullptr && !slots[source->id()] && same_storage(source->type(), outputs[i].type)) {
      slots[source->id()] = outputs[i].view(source->type());
    } else {
      copied.push_back(i);
    }
  }
  const auto slot_of = [&](const Value* value) -> Slot {
    if (value == nullptr) return {};
    const Value* source = before_reshapes(value);
    Slot& slot = slots[source->id()];
    if (!slot) slot = source->constant() ? program.constant(*source->constant()) : program.scratch(source->type());
    return slot.view(value->type());
  };
  for (const Node* node : graph->nodes()) {
    if (node->is<Reshape>()) continue;
    std::vector<Slot> from, to;
    for (const Value* input : node->inputs()) from.push_back(slot_of(input));
    for (const Value* result : node->results()) to.push_back(slot_of(result));
    program.apply_into(to, node->attributes(), from);
  }
  for (const size_t i : copied) convert_into(program, slot_of(graph->outputs()[i]), outputs[i]);
}

}  // namespace sprat
