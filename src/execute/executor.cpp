#include "execute/executor.h"

#include "execute/step.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

void expect_input_fits(const Port& port, const Type& declared, const Type& given, const DimBindings& bindings) {
  bool fits = given.element == declared.element && given.rank() == declared.rank();
  for (size_t axis = 0; fits && axis < declared.shape.size(); ++axis) {
    fits = may_be_equal(declared.shape[axis].substitute(bindings), given.shape[axis]);
  }
  if (!fits) {
    usage_error("the input '{}' must be {}, not {}", printable(port.name), declared.to_string(), given.to_string());
  }
}

}  // namespace

Executor::Executor(const Graph& graph, const ExecutorOptions& options)
    : graph_(&graph), loop_step_limit_(options.loop_step_limit), schedule_(std::make_unique<Schedule>(graph, options)) {
  reset_state();
}

Executor::~Executor() = default;

void Executor::reset_state() {
  state_.clear();
  for (const State& state : graph_->states()) state_.push_back(state.initial);
}

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs, const Observer& observer) {
  const std::span<Value* const> declared = graph_->public_inputs();
  if (inputs.size() != declared.size()) {
    usage_error("the model takes {}, not {}", counted(std::ssize(declared), "input"), inputs.size());
  }
  RunContext context = {.loop_steps_left = loop_step_limit_};
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = declared[i]->type();
    context.learn_sizes(type.shape, inputs[i].type().shape);
    expect_input_fits(graph_->input_ports()[i], type, inputs[i].type(), context.bindings);
    arguments.push_back(inputs[i].reinterpreted(type.with_shape(inputs[i].type().shape)));
  }
  arguments.insert(arguments.end(), state_.begin(), state_.end());

  std::vector<Tensor> outputs = schedule_->run(std::move(arguments), context, observer);
  std::move(outputs.end() - std::ssize(state_), outputs.end(), state_.begin());
  outputs.resize(graph_->output_ports().size());
  return outputs;
}

}  // namespace sprat
