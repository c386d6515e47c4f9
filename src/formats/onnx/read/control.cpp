#include "ops/control.h"

#include <algorithm>

#include "formats/onnx/loops.h"
#include "formats/onnx/read/node_order.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/folding.h"

namespace sprat::onnx {
namespace {

// Reads a node's subgraphs into graphs of their own, which must be handed what they use from outside.
class SubgraphReader {
 public:
  explicit SubgraphReader(Call& c) : call_(c), names_(captured_names(c.node())) {
    for (const std::string& name : names_) {
      const Item& item = c.scope().lookup(name);
      if (item.is_missing()) throw ResultRefused();
      if (item.sequence) unsupported("its subgraph uses the sequence '{}'", name);
      captured_.push_back(item.value);
    }
  }

  const Values& captured() const { return captured_; }

  // `twins` begins with the subgraph's own values for captured().
  Values read(Builder& b, const GraphProto& graph, const Values& inputs, const Values& twins) const {
    if (graph.inputs.size() != inputs.size()) {
      malformed("its subgraph takes {} inputs, not {}", graph.inputs.size(), inputs.size());
    }
    Scope scope(call_.scope(), b);
    for (size_t i = 0; i < names_.size(); ++i) scope.define(names_[i], {twins[i]});
    for (size_t i = 0; i < inputs.size(); ++i) scope.define(graph.inputs[i].name, {inputs[i]});
    Values outputs;
    for (const Item& item : scope.read_graph(graph)) {
      if (item.is_missing()) throw ResultRefused();
      if (item.sequence) unsupported("its subgraph gives a sequence");
      outputs.push_back(Call::without_scales(b, item.value));
    }
    return outputs;
  }

 private:
  Call& call_;
  std::vector<std::string> names_;
  Values captured_;
};

[[noreturn]] void refuse_open_branch(const std::string& reason) {
  throw Error(ErrorKind::Unsupported, reason,
              "fix the inputs that decide the condition, with --input-shape or --input-value");
}

std::shared_ptr<Graph> read_branch(Call& c, const SubgraphReader& reader, const GraphProto& proto) try {
  auto graph = std::make_shared<Graph>();
  FoldingBuilder b(*graph);
  b.set_origin(c.b.origin());
  Values twins;
  for (const Value* value : reader.captured()) twins.push_back(capture(b, *value));
  finish_subgraph(*graph, reader.read(b, proto, {}, twins));
  return graph;
} catch (const Error& error) {
  // A branch need not be valid for shapes with which it is never taken.
  if (error.kind() != ErrorKind::Malformed || c.scope().reading().nodes_left < 0) throw;
  refuse_open_branch(fmt::format("a branch cannot run: {}", error.what()));
}

Items read_if(Call& c) {
  const GraphProto& when_true = c.graph("then_branch");
  const GraphProto& when_false = c.graph("else_branch");
  if (c.input(0)->constant() != nullptr)
    return Scope(c.scope(), c.b).read_graph(c.number(0) != 0 ? when_true : when_false);

  const SubgraphReader reader(c);
  const Bodies bodies = {read_branch(c, reader, when_true), read_branch(c, reader, when_false)};
  if (!std::ranges::equal(bodies[0]->outputs(), bodies[1]->outputs(), {}, &Value::rank, &Value::rank)) {
    refuse_open_branch("its branches give values of different rank");
  }
  Values inputs = passed_as_arguments(reader.captured());
  inputs.insert(inputs.begin(), c.input(0));
  Items results;
  for (Value* value : c.b.add_many(If{}, inputs, bodies)) results.push_back({value});
  return results;
}

// Splits a body's outputs, of which the carried ones come first.
LoopStep loop_step(std::span<Value* const> outputs, size_t carried) {
  if (outputs.size() < carried) malformed("its body gives too few outputs");
  const auto scanned = outputs.begin() + static_cast<int64_t>(carried);
  return {nullptr, {outputs.begin(), scanned}, {scanned, outputs.end()}};
}

Values read_loop(Call& c) {
  const GraphProto& body = c.graph("body");
  const SubgraphReader reader(c);
  const auto scalar = [&](size_t i, ElementType element) {
    return c.has_input(i) ? build::cast(c.b, build::reshape(c.b, c.input(i), {}), element) : nullptr;
  };
  const LoopInputs inputs = {scalar(0, ElementType::I64), scalar(1, ElementType::Bool), c.inputs(2), reader.captured()};
  return add_loop(c.b, inputs, [&](Builder& b, Value* iteration, const Values& carried, const Values& fixed) {
    // A step runs only while the condition holds.
    Values arguments = {iteration, build::filled(b, {ElementType::Bool}, 1)};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Values outputs = reader.read(b, body, arguments, fixed);
    if (outputs.empty()) malformed("its body gives no condition");
    LoopStep step = loop_step(std::span(outputs).subspan(1), carried.size());
    step.go_on = outputs[0];
    return step;
  });
}

Ints scan_setting(Call& c, std::string_view name, size_t count) {
  const Ints list = c.integers(name);
  if (!list.empty() && list.size() != count) malformed("its {} has {} entries, not {}", name, list.size(), count);
  return list.empty() ? Ints(count) : list;
}

void orient_scan_outputs(Call& c, std::span<Value*> stacks) {
  const Ints axes = scan_setting(c, "scan_output_axes", stacks.size());
  const Ints backwards = scan_setting(c, "scan_output_directions", stacks.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    Ints order = axis_range(1, stacks[i]->rank());
    order.insert(order.begin() + normalize_axis(axes[i], stacks[i]->rank()), 0);
    stacks[i] = build::transpose(c.b, backwards[i] != 0 ? build::reverse(c.b, stacks[i], 0) : stacks[i], order);
  }
}

Values read_scan(Call& c) {
  if (c.opset() < 9) unsupported("in its batched form of opset 8");
  const GraphProto& body = c.graph("body");
  const SubgraphReader reader(c);
  const int64_t scanned = c.integer("num_scan_inputs");
  LoopInputs inputs = {.carried = c.inputs(), .fixed = reader.captured()};
  const int64_t states = std::ssize(inputs.carried) - std::max<int64_t>(scanned, 0);
  if (scanned < 1 || states < 0) malformed("it cannot scan {} of its inputs", scanned);
  inputs.carried.resize(states);

  Ints axes = scan_setting(c, "scan_input_axes", scanned);
  const Ints backwards = scan_setting(c, "scan_input_directions", scanned);
  for (int64_t i = 0; i < scanned; ++i) {
    Value* x = c.input(states + i);
    axes[i] = normalize_axis(axes[i], x->rank());
    inputs.fixed.push_back(backwards[i] != 0 ? build::reverse(c.b, x, axes[i]) : x);
  }
  inputs.trips = build::take(c.b, c.b.add(ShapeOf{}, {c.input(states)}), 0, axes[0]);

  Values results = add_loop(c.b, inputs, [&](Builder& b, Value* iteration, Values arguments, const Values& fixed) {
    for (int64_t i = 0; i < scanned; ++i) {
      arguments.push_back(build::gather(b, fixed[reader.captured().size() + i], iteration, axes[i]));
    }
    return loop_step(reader.read(b, body, arguments, fixed), states);
  });
  orient_scan_outputs(c, std::span(results).subspan(states));
  return results;
}

}  // namespace

Readers control_readers() {
  return {
      {"If", read_if},
      {"Loop", read_loop},
      {"Scan", read_scan},
  };
}

}  // namespace sprat::onnx
