// Operators that hold graphs.

#include "ops/control.h"

#include <algorithm>

#include "formats/pt2/aten/common.h"
#include "formats/pt2/translate.h"
#include "ops/folding.h"
#include "ops/indexing.h"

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

// A subgraph that takes `carried`, then those of `captured` that are passed at run time.
class BodyMaker {
 public:
  BodyMaker(const Call& c, const Values& carried, const Values& captured) : carried_(std::ssize(carried)) {
    b.set_origin(c.b.origin());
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
  }

  std::shared_ptr<Graph> returning(const Values& outputs) const {
    for (Value* output : outputs) graph->add_output({fmt::format("result{}", graph->outputs().size())}, output);
    graph->remove_dead_nodes();
    return graph;
  }

  // A loop's step also hands on what it has captured.
  std::shared_ptr<Graph> stepping_to(Values next) const {
    next.insert(next.end(), graph->inputs().begin() + carried_, graph->inputs().end());
    return returning(next);
  }

  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  FoldingBuilder b{*graph};
  // What stands for each carried and captured value inside.
  Values arguments;

 private:
  Value* new_input(const Value* outer) const {
    return graph->add_input({fmt::format("argument{}", graph->inputs().size())}, outer->type());
  }

  int64_t carried_;
};

std::shared_ptr<Graph> make_body(Call& c, int place, const Values& carried, const Values& captured) {
  BodyMaker body(c, carried, captured);
  return body.returning(call_pure_graph(c, body.b, place, body.arguments));
}

Values followed_by(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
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
  BodyMaker step(c, carried, captured);
  const Values next = call_pure_graph(c, step.b, 1, step.arguments);
  return c.b.add_many(While{}, followed_by(carried, passed_at_run_time(captured)),
                      {make_body(c, 0, carried, captured), step.stepping_to(next)});
}

// The graph takes the states, a row of each sequence and the extras, and gives the next states and a row of each
// further result. The loop carries all the node's results, then a counter.
Values loop_over_rows(Call& c, const Values& states, const Values& sequences, const Values& extras) {
  if (sequences.empty() || sequences[0]->rank() == 0) malformed("it has no rows to go through");
  Values carried = states;
  for (size_t i = states.size(); i < c.result_count(); ++i) carried.push_back(build::filled(c.b, c.result_type(i), 0));
  const size_t counter = carried.size();
  carried.push_back(build::dims(c.b, {0}, ElementType::I32, true));
  Value* count = build::cast(c.b, size_value(c.b, sequences[0], 0), ElementType::I32);
  const Values captured = followed_by(followed_by({count}, sequences), extras);

  BodyMaker test(c, carried, captured);
  Value* goes_on = build::binary(test.b, BinaryKind::Less, test.arguments[counter], test.arguments[counter + 1]);

  BodyMaker step(c, carried, captured);
  Value* row = step.arguments[counter];
  Values arguments(step.arguments.begin(), step.arguments.begin() + std::ssize(states));
  for (size_t i = 0; i < sequences.size() + extras.size(); ++i) {
    Value* whole = step.arguments[counter + 2 + i];
    arguments.push_back(i < sequences.size() ? build::gather(step.b, whole, row, 0) : whole);
  }
  Values next = call_pure_graph(c, step.b, 0, arguments);
  if (next.size() != counter) malformed("its graph gives {} values, not {}", next.size(), counter);
  for (size_t i = states.size(); i < counter; ++i) {
    Value* zeros = build::ints(step.b, Ints(next[i]->rank()), ElementType::I32);
    Value* starts = build::concat(step.b, {build::reshape(step.b, row, {1}), zeros}, 0);
    next[i] = step.b.add(UpdateSlice{}, {step.arguments[i], build::unsqueeze(step.b, next[i], {0}), starts});
  }
  next.push_back(build::binary(step.b, BinaryKind::Add, row, 1.0));
  return c.b.add_many(While{}, followed_by(carried, passed_at_run_time(captured)),
                      {test.returning({goes_on}), step.stepping_to(next)});
}

Values scan_rows(Call& c) {
  const Values states = operand_list(c, 1);
  const Values sequences = operand_list(c, 2);
  return loop_over_rows(c, states, sequences, operand_list(c, 3));
}

Values map_rows(Call& c) {
  const Values sequences = operand_list(c, 1);
  return loop_over_rows(c, {}, sequences, operand_list(c, 2));
}

}  // namespace

Translations control_translations() {
  return {
      {"higher_order.wrap_with_set_grad_enabled", block<1>},
      {"higher_order.wrap_with_autocast", autocast_block},
      {"higher_order.cond", conditional},
      {"higher_order.while_loop", while_loop},
      {"higher_order.scan", scan_rows},
      {"higher_order.map_impl", map_rows},
  };
}

}  // namespace sprat::pt2
