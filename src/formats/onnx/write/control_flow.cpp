#include "formats/onnx/write/node_writers.h"
#include "ops/control.h"

namespace sprat::onnx {
namespace {

std::shared_ptr<GraphProto> branch(Writing& writing, const Graph& body, const Names& arguments) {
  auto proto = std::make_shared<GraphProto>(GraphProto{"branch"});
  Emitter e(writing, *proto, body, arguments);
  const Names results = e.write_nodes();
  for (size_t i = 0; i < results.size(); ++i) {
    proto->outputs.push_back(value_info(as_output(e, results[i]), body.outputs()[i]->type()));
  }
  return proto;
}

Name test_condition(Emitter& e, const Graph& condition, const Names& carried) {
  const Name flag = Emitter(e.writing(), e.out(), condition, carried).write_nodes().at(0);
  return condition.outputs()[0]->rank() == 0 ? flag : e.op("Reshape", {flag, e.ints({})});
}

// ONNX tests the condition after each step, where a While tests it before.
std::shared_ptr<GraphProto> loop_body(Writing& writing, const Graph& condition, const Graph& step) {
  auto proto = std::make_shared<GraphProto>(GraphProto{"step"});
  proto->inputs = {value_info(writing.names.fresh("iteration"), {ElementType::I64}),
                   value_info(writing.names.fresh("go_on"), {ElementType::Bool})};
  Names carried;
  for (const Value* input : step.inputs()) {
    carried.push_back(writing.names.fresh("carried"));
    proto->inputs.push_back(value_info(carried.back(), input->type()));
  }
  Emitter e(writing, *proto, step, carried);
  const Names next = e.write_nodes();
  proto->outputs.push_back(value_info(as_output(e, test_condition(e, condition, next)), {ElementType::Bool}));
  for (size_t i = 0; i < next.size(); ++i) {
    proto->outputs.push_back(value_info(as_output(e, next[i]), step.inputs()[i]->type()));
  }
  return proto;
}

}  // namespace

Names write_control_flow(Emitter& e, const Node& node) {
  if (!node.is<If>() && !node.is<While>()) return {};
  Names inputs = e.names(node.inputs());
  const Graph& first = *node.bodies()[0];
  const Graph& second = *node.bodies()[1];
  if (node.is<If>()) {
    const Names arguments(inputs.begin() + 1, inputs.end());
    return e.op("If", {inputs[0]},
                {{"then_branch", branch(e.writing(), first, arguments)},
                 {"else_branch", branch(e.writing(), second, arguments)}},
                node.results().size());
  }
  inputs.insert(inputs.begin(), {Name(), test_condition(e, first, inputs)});
  return e.op("Loop", inputs, {{"body", loop_body(e.writing(), first, second)}}, node.results().size());
}

}  // namespace sprat::onnx
