#include "execute/step.h"

#include <algorithm>

#include "execute/buffers.h"
#include "execute/fast/routine.h"
#include "execute/runnable.h"
#include "ir/operator.h"
#include "ir/result_types.h"
#include "ops/control.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace sprat {
namespace {

// The first symbol in a size, or nothing.
std::string first_symbol(const Dim& size) {
  if (size.is_number() || size.is_unknown()) return {};
  for (const DimTerm& term : size.terms()) {
    for (const DimFactor& factor : term.factors) {
      std::string name = factor.symbol.empty() ? first_symbol(factor.numerator) : factor.symbol;
      if (!name.empty()) return name;
    }
  }
  return {};
}

// Sizes grow with their symbols, so bisection finds the value that gives `wanted`.
void solve_for_symbol(const Dim& size, int64_t wanted, DimBindings& bindings) {
  const std::string symbol = first_symbol(size);
  if (symbol.empty()) return;
  int64_t low = size.symbol_name().empty() ? 0 : wanted, high = size.symbol_name().empty() ? 1 << 24 : wanted;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    const Dim tried = size.substitute({{symbol, middle}});
    if (!tried.is_number()) return;
    if (tried.number() < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  bindings.emplace_back(symbol, low);
}

bool mentions_open_size(const Attributes& attributes) {
  for (const Field& field : attributes.fields()) {
    if (Dim* const* size = std::get_if<Dim*>(&field.pointer); size && !(*size)->is_number()) return true;
    if (Shape* const* shape = std::get_if<Shape*>(&field.pointer); shape && !all_numbers(**shape)) return true;
  }
  return false;
}

bool is_true(const Tensor& condition) {
  if (condition.element_count() != 1) malformed("a condition has {} elements", condition.element_count());
  return condition.real_at(0) != 0;
}

}  // namespace

void RunContext::learn_sizes(const Shape& declared, const Shape& actual) {
  for (size_t axis = 0; axis < std::min(declared.size(), actual.size()); ++axis) {
    if (!declared[axis].is_number())
      solve_for_symbol(declared[axis].substitute(bindings), actual[axis].number(), bindings);
  }
}

struct Step::Prepared {
  std::vector<Shape> shapes;
  DimBindings bindings;
  std::vector<Type> results;
  Routine routine;
};

Step::Step(const Node& node, const ExecutorOptions& options) : node_(&node), fast_kernels_(options.fast_kernels) {
  if (node.is<Opaque>()) unsupported("Sprat passes '{}' through, but cannot run it", printable(node.as<Opaque>().name));
  for (const auto& body : node.bodies()) bodies_.push_back(std::make_unique<Schedule>(*body, options));
  for (const Values* values : {&node.inputs(), &node.results()}) {
    for (const Value* value : *values) is_static_ = is_static_ && (value == nullptr || value->type().is_static());
  }
  is_static_ = is_static_ && !mentions_open_size(node.attributes());
  if (is_static_ && node.op().lower) prepared_ = prepare(node.operands().types, {});
}

Step::~Step() = default;

std::shared_ptr<const Step::Prepared> Step::prepare(std::span<const Type* const> types,
                                                    const DimBindings& bindings) const {
  auto prepared = std::make_shared<Prepared>();
  prepared->bindings = bindings;
  prepared->results = result_types(*node_);
  const Attributes attributes = is_static_ ? node_->attributes() : node_->attributes().substitute(bindings);
  if (!is_static_) {
    const std::vector<Type> inferred = infer_types(attributes, {{types.begin(), types.end()}, {}});
    for (size_t i = 0; i < inferred.size(); ++i) prepared->results[i].shape = inferred[i].shape;
  }
  std::vector<Program::Source> sources;
  for (size_t i = 0; i < types.size(); ++i) {
    sources.push_back({types[i], types[i] != nullptr ? node_->input(i)->constant() : nullptr});
    prepared->shapes.push_back(types[i] != nullptr ? types[i]->shape : Shape{});
  }
  const Operation operation = {attributes, sources, prepared->results};
  if (fast_kernels_) prepared->routine = fast_routine(operation);
  if (!prepared->routine) prepared->routine = generic_routine(operation);
  return prepared;
}

std::shared_ptr<const Step::Prepared> Step::prepared_for(Inputs inputs, const DimBindings& bindings) const {
  if (is_static_) return prepared_;
  const std::lock_guard lock(mutex_);
  bool suits = prepared_ != nullptr && prepared_->bindings == bindings;
  std::vector<const Type*> types;
  for (size_t i = 0; i < inputs.size(); ++i) {
    types.push_back(inputs[i] != nullptr ? &inputs[i]->type() : nullptr);
    suits = suits && (inputs[i] == nullptr || prepared_->shapes[i] == types[i]->shape);
  }
  if (!suits) prepared_ = prepare(types, bindings);
  return prepared_;
}

std::vector<Tensor> Step::run_control_flow(Inputs inputs, RunContext& context) const {
  const auto call = [&](size_t body, std::vector<Tensor> arguments) {
    if (context.on_call) context.on_call(*node_->bodies()[body], arguments);
    RunContext inner = {context.bindings, context.loop_steps_left};
    const Values& declared = node_->bodies()[body]->inputs();
    for (size_t i = 0; i < arguments.size(); ++i) inner.learn_sizes(declared[i]->shape(), arguments[i].type().shape);
    std::vector<Tensor> results = bodies_[body]->run(std::move(arguments), inner);
    context.loop_steps_left = inner.loop_steps_left;
    return results;
  };
  std::vector<Tensor> carried;
  for (const Tensor* input : inputs.subspan(node_->is<If>() ? 1 : 0)) carried.push_back(*input);
  if (node_->is<If>()) return call(is_true(*inputs[0]) ? 0 : 1, std::move(carried));
  while (is_true(call(0, carried).at(0))) {
    if (--context.loop_steps_left < 0) unsupported("the loop does not end within the limit on steps");
    carried = call(1, std::move(carried));
  }
  return carried;
}

std::vector<Tensor> Step::compute(Inputs inputs, RunContext& context) const {
  if (!bodies_.empty()) return run_control_flow(inputs, context);
  if (!node_->op().lower)
    return evaluate(node_->attributes().substitute(context.bindings), inputs, result_types(*node_));
  const std::shared_ptr<const Prepared> prepared = prepared_for(inputs, context.bindings);
  if (node_->is<Reshape>()) return {inputs[0]->reinterpreted(prepared->results[0])};
  std::vector<Tensor> results;
  for (const Type& type : prepared->results) results.push_back(reusable_tensor(type));
  prepared->routine(inputs, results);
  return results;
}

std::vector<Tensor> Step::run(std::span<const Tensor> values, RunContext& context) const {
  check_interrupt();
  try {
    std::vector<const Tensor*> inputs;
    inputs.reserve(node_->inputs().size());
    for (const Value* input : node_->inputs()) {
      inputs.push_back(input == nullptr ? nullptr : input->constant() ? input->constant() : &values[input->id()]);
    }
    std::vector<Tensor> results = compute(inputs, context);
    if (is_static_ && prepared_) return results;
    // Later steps trust the sizes that the graph declares, so those that depend on the data are checked here.
    for (size_t i = 0; i < results.size(); ++i) {
      const Shape& declared = node_->result(i)->shape();
      const Shape& actual = results[i].type().shape;
      if (!std::equal(declared.begin(), declared.end(), actual.begin(), actual.end(), may_be_equal)) {
        malformed("a result is {}, where the model says {}", to_string(actual), to_string(declared));
      }
      context.learn_sizes(declared, actual);
    }
    return results;
  } catch (const Error& error) {
    throw error.within(node_->describe());
  }
}

std::vector<std::vector<size_t>> last_uses(const Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  std::vector<std::vector<size_t>> ends(nodes.size());
  std::vector<bool> is_read_later(graph.value_limit());
  for (const Value* output : graph.outputs()) is_read_later[output->id()] = true;
  for (size_t i = nodes.size(); i-- > 0;) {
    for (const Values* values : {&nodes[i]->inputs(), &nodes[i]->results()}) {
      for (const Value* value : *values) {
        if (value == nullptr || is_read_later[value->id()]) continue;
        is_read_later[value->id()] = true;
        ends[i].push_back(value->id());
      }
    }
  }
  return ends;
}

Schedule::Schedule(const Graph& graph, const ExecutorOptions& options) : graph_(&graph), last_uses_(last_uses(graph)) {
  std::vector<std::string> refusals;
  const std::vector<bool> skipped =
      options.skips_opaque ? behind_opaque(graph) : std::vector<bool>(graph.value_limit());
  for (const Node* node : graph.nodes()) {
    try {
      const bool is_skipped = node->results().empty() ? options.skips_opaque : skipped[node->result()->id()];
      steps_.push_back(is_skipped ? nullptr : std::make_unique<Step>(*node, options));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.within(node->describe());
      refusals.push_back(node->describe() + ": " + error.what());
    }
  }
  if (!refusals.empty())
    unsupported("{} cannot run\n  {}", counted(std::ssize(refusals), "operator"), join(refusals, "\n  "));
}

std::vector<Tensor> Schedule::run(std::vector<Tensor> inputs, RunContext& context, const Hook& hook) const {
  std::vector<Tensor> values(graph_->value_limit());
  const auto keep = [&](const Values& declared, std::vector<Tensor> tensors) {
    for (size_t i = 0; i < declared.size(); ++i) {
      if (hook) hook(*declared[i], tensors[i]);
      values[declared[i]->id()] = std::move(tensors[i]);
    }
  };
  keep(graph_->inputs(), std::move(inputs));
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i]) keep(steps_[i]->node().results(), steps_[i]->run(values, context));
    for (const size_t id : last_uses_[i]) values[id] = {};
  }
  std::vector<Tensor> outputs;
  for (const Value* output : graph_->outputs())
    outputs.push_back(output->constant() ? *output->constant() : values[output->id()]);
  return outputs;
}

}  // namespace sprat
