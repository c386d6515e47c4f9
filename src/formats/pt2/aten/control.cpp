// Operators that hold graphs.

#include "ops/control.h"

#include <algorithm>

#include "formats/pt2/aten/common.h"
#include "formats/pt2/translate.h"
#include "ops/folding.h"

namespace sprat::pt2 {
namespace {

const ExportedGraph& graph_argument(Call& c, int place) {
  const ExportedArgument& argument = c.argument(place);
  if (argument.graph == nullptr) malformed("argument {} is not a graph", place);
  return *argument.graph;
}

// torch.no_grad and torch.autocast blocks: settings, a graph, then its inputs.
template <int GraphPlace>
std::vector<Variable*> block(Call& c) {
  std::vector<Variable*> inputs;
  for (int place = 0; place < std::ssize(c.node().arguments); ++place) {
    const bool is_present = c.has(place);
    if (place > GraphPlace) inputs.push_back(is_present ? &c.scope().variable(c.argument(place)) : nullptr);
  }
  return translate(c.scope().session, c.b, graph_argument(c, GraphPlace), inputs);
}

std::vector<Variable*> autocast_block(Call& c) {
  if (c.flag(2)) {
    throw Error(ErrorKind::Unsupported, "with autocast enabled",
                "call run_decompositions(), which writes out the casts");
  }
  return block<4>(c);
}

Values operand_list(Call& c, int place) { return c.optional_tensors(place).empty() ? Values{} : c.tensors(place); }

// The graph's outputs. It may not write to its inputs.
Values call_pure_graph(Call& c, Builder& b, int place, const Values& arguments) {
  Session& session = c.scope().session;
  std::vector<Variable*> inputs;
  for (Value* argument : arguments) inputs.push_back(session.hold(argument));
  Values outputs;
  for (Variable* output : translate(session, b, graph_argument(c, place), inputs)) {
    if (output != nullptr) outputs.push_back(output->read(b));
  }
  if (std::ranges::any_of(inputs, &Variable::was_written)) unsupported("its body writes to a tensor from outside");
  return outputs;
}

// Such a value is made again inside a body, where weights then stay constant and sizes symbolic.
bool is_known_when_compiling(const Value* value) {
  return value->constant() != nullptr || (value->rank() == 0 && known_dims(*value));
}

Values passed_at_run_time(Values values) {
  std::erase_if(values, is_known_when_compiling);
  return values;
}

// The body takes `carried`, then those of `captured` that are passed at run time. With `hands_on`, it also returns the
// latter, as a loop's step must.
std::shared_ptr<Graph> make_body(Call& c, int place, const Values& carried, const Values& captured,
                                 bool hands_on = false) {
  auto body = std::make_shared<Graph>();
  FoldingBuilder b(*body);
  const auto new_input = [&](const Value* outer) {
    return body->add_input({fmt::format("argument{}", body->inputs().size())}, outer->type());
  };
  Values arguments;
  for (const Value* outer : carried) arguments.push_back(new_input(outer));
  for (const Value* outer : captured) {
    if (outer->constant() != nullptr) {
      arguments.push_back(b.constant(*outer->constant(), outer->name()));
    } else if (is_known_when_compiling(outer)) {
      arguments.push_back(build::dims(b, *known_dims(*outer), outer->type().element, true));
    } else {
      arguments.push_back(new_input(outer));
    }
  }

  Values outputs = call_pure_graph(c, b, place, arguments);
  if (hands_on) outputs.insert(outputs.end(), body->inputs().begin() + std::ssize(carried), body->inputs().end());
  for (Value* output : outputs) body->add_output({fmt::format("result{}", body->outputs().size())}, output);
  body->remove_dead_nodes();
  return body;
}

Values conditional(Call& c) {
  Value* condition = build::reshape(c.b, c.operand(0, ElementType::Bool), {});
  const Values operands = operand_list(c, 3);
  if (const Tensor* fixed = condition->constant()) {
    c.ignore({1, 2});
    return call_pure_graph(c, c.b, fixed->real_at(0) != 0 ? 1 : 2, operands);
  }
  Values inputs = passed_at_run_time(operands);
  inputs.insert(inputs.begin(), condition);
  return c.b.add_many(If{}, inputs, {make_body(c, 1, {}, operands), make_body(c, 2, {}, operands)});
}

Values while_loop(Call& c) {
  const Values carried = operand_list(c, 2);
  const Values captured = operand_list(c, 3);
  Values inputs = passed_at_run_time(captured);
  inputs.insert(inputs.begin(), carried.begin(), carried.end());
  return c.b.add_many(While{}, inputs, {make_body(c, 0, carried, captured), make_body(c, 1, carried, captured, true)});
}

}  // namespace

Translations control_translations() {
  return {
      {"higher_order.wrap_with_set_grad_enabled", block<1>},
      {"higher_order.wrap_with_autocast", autocast_block},
      {"higher_order.cond", conditional},
      {"higher_order.while_loop", while_loop},
  };
}

}  // namespace sprat::pt2
