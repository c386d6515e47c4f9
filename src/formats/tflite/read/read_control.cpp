#include <algorithm>

#include "formats/tflite/read/operator_reader.h"
#include "ops/control.h"

// Control flow and resource variables.

namespace sprat::tflite {
namespace {

std::vector<Type> types_of(std::span<Value* const> values) {
  std::vector<Type> types;
  for (const Value* value : values) types.push_back(value->type());
  return types;
}

std::shared_ptr<Graph> body_named(const OperatorReader& r, const char* option, const std::vector<Type>& inputs) {
  return read_body(r.graph.reading(), r.options.integer(option), inputs);
}

Values read_if(const OperatorReader& r) {
  const Values operands = r.inputs();
  const std::vector<Type> types = types_of(std::span(operands).subspan(1));
  return r.b.add_many(If{}, operands, {body_named(r, "then_graph", types), body_named(r, "else_graph", types)});
}

// Makes unknown the sizes that a step changes, and says whether there were any.
bool loosen(std::vector<Type>& carried, const Graph& step) {
  if (step.outputs().size() != carried.size()) malformed("its step does not return all the values that it takes");
  bool changed = false;
  for (size_t i = 0; i < carried.size(); ++i) {
    const Shape& next = step.outputs()[i]->shape();
    if (next.size() != carried[i].shape.size()) unsupported("a step changes the rank of value {}", i);
    for (size_t axis = 0; axis < next.size(); ++axis) {
      Dim& size = carried[i].shape[axis];
      if (size == next[axis] || size.is_unknown()) continue;
      size = Dim::unknown();
      changed = true;
    }
  }
  return changed;
}

// Files do not reliably say which sizes change in a loop, so the step is read until its types settle.
Values read_while(const OperatorReader& r) {
  std::vector<Type> carried = types_of(r.inputs());
  std::shared_ptr<Graph> step;
  do {
    step = body_named(r, "step_graph", carried);
  } while (loosen(carried, *step));
  return r.b.add_many(While{}, r.inputs(), {body_named(r, "condition_graph", carried), step});
}

// A composite carries its own meaning as a subgraph.
Values read_composite(const OperatorReader& r) {
  return SubgraphReader(r.graph.reading(), r.options.integer("graph"), r.b, SubgraphReader::Role::Body)
      .read(r.inputs());
}

Values read_handle(const OperatorReader& r) {
  r.output_tensor();
  const std::string& container = r.options.text("container");
  r.graph.name_variable(r.op.outputs[0], (container.empty() ? "" : container + "/") + r.options.text("name"));
  return {nullptr};
}

}  // namespace

std::optional<Values> read_control(const OperatorReader& r) {
  using enum Builtin;
  switch (r.op.code) {
    case IF: return read_if(r);
    case WHILE: return read_while(r);
    case STABLEHLO_COMPOSITE: return read_composite(r);
    case CALL_ONCE:
      read_body(r.graph.reading(), r.options.integer("graph"), {}, SubgraphReader::Role::Initializer);
      return Values{};
    case VAR_HANDLE: return read_handle(r);
    case READ_VARIABLE:
      return Values{stored_as(r.b, r.graph.read_variable(r.input_index(0), r.declared()), r.declared())};
    case ASSIGN_VARIABLE: r.graph.assign_variable(r.input_index(0), r.input(1)); return Values{};
    default: return std::nullopt;
  }
}

}  // namespace sprat::tflite
