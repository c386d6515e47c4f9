#include "formats/tflite/read/subgraph_reader.h"

#include <algorithm>

#include "formats/tflite/read/operator_reader.h"
#include "formats/tflite/tensors.h"
#include "ir/axes.h"
#include "ops/folding.h"
#include "ops/microscale.h"
#include "targets/fused_state.h"

namespace sprat::tflite {
namespace {

constexpr int64_t kMostNesting = 16;

const Subgraph& subgraph_at(const File& file, int64_t index) {
  if (index < 0 || index >= std::ssize(file.subgraphs)) malformed("there is no subgraph {}", index);
  return file.subgraphs[index];
}

// A tensor of an MX type is read as the floats that it holds.
Value* as_held_by(Builder& b, const FileTensor& tensor, Value* value) {
  if (!is_microscaled(tensor.type)) return value;
  const MicroscaleElement element = tensor.type == TensorType::MxFp4 ? MicroscaleElement::Fp4 : MicroscaleElement::Int8;
  return b.add(Microscale{element, normalize_axis(tensor.microscale_axis, value->rank())}, {value});
}

}  // namespace

SubgraphReader::SubgraphReader(FileReading& reading, int64_t index, Builder& builder, Role role)
    : reading_(reading),
      index_(index),
      subgraph_(subgraph_at(reading.file, index)),
      builder_(builder),
      role_(role),
      values_(subgraph_.tensors.size()) {}

Values SubgraphReader::read(const Values& arguments) {
  if (arguments.size() != subgraph_.inputs.size()) {
    malformed("subgraph {} takes {} inputs, but is given {}", index_, subgraph_.inputs.size(), arguments.size());
  }
  reading_.operators_left -= std::ssize(subgraph_.operators) + 1;
  if (reading_.depth >= kMostNesting || reading_.operators_left < 0) malformed("subgraphs call each other without end");
  ++reading_.depth;
  for (size_t i = 0; i < arguments.size(); ++i)
    values_[subgraph_.inputs[i]] = as_held_by(builder_, subgraph_.tensors[subgraph_.inputs[i]], arguments[i]);
  for (const FileOperator& op : subgraph_.operators) read_operator(op);
  --reading_.depth;

  Values outputs;
  for (const int64_t tensor : subgraph_.outputs) {
    if (subgraph_.tensors[tensor].type == TensorType::Complex64) unsupported("an output holds complex numbers");
    outputs.push_back(value(tensor));
  }
  if (role_ == Role::Signature) finish_states();
  return outputs;
}

void SubgraphReader::read_operator(const FileOperator& op) {
  const Origin origin{.name = op.outputs.empty() ? "" : subgraph_.tensors[op.outputs[0]].name, .operation = op.name()};
  builder_.set_origin(origin);
  OperatorReader reader(*this, op);
  try {
    define(op, read_or_pass_through(reader));
  } catch (const Error& error) {
    throw error.within(origin.name.empty() ? origin.operation : fmt::format("{} '{}'", origin.operation, origin.name));
  }
}

void SubgraphReader::define(const FileOperator& op, const Values& results) {
  if (results.size() != op.outputs.size()) malformed("it has {} outputs, not {}", op.outputs.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr) continue;
    const FileTensor& tensor = subgraph_.tensors[op.outputs[i]];
    if (is_plain_data(tensor) && results[i]->constant() == nullptr &&
        type_of(tensor, subgraph_).element != results[i]->type().element) {
      malformed("it gives {}, but its output has another type", to_string(results[i]->type().element));
    }
    if (results[i]->name().empty()) results[i]->set_name(tensor.name);
    values_[op.outputs[i]] = as_held_by(builder_, tensor, results[i]);
  }
}

Value* SubgraphReader::value(int64_t tensor) {
  Value*& value = values_[tensor];
  if (value != nullptr) return value;
  const FileTensor& stored = subgraph_.tensors[tensor];
  if (stored.is_variable) {
    const std::string name = fmt::format("{}_{}_{}", stored.name.empty() ? "state" : stored.name, index_, tensor);
    state_tensors_[name] = tensor;
    return value = add_state(name, cleared_variable(type_of(stored, subgraph_)));
  }
  if (handles_.contains(tensor)) unsupported("a variable is passed to another subgraph or to an unknown operator");
  if (stored.content.empty() && !stored.sparsity && std::ranges::count(stored.shape, 0) == 0) {
    malformed("tensor {} '{}' is read, but has no data and no earlier operator writes it", tensor, stored.name);
  }
  return value = builder_.constant(constant_of(stored, subgraph_), stored.name);
}

Value* SubgraphReader::add_state(const std::string& name, const Tensor& initial) {
  if (role_ != Role::Signature) unsupported("state is used inside control flow");
  return builder_.graph().add_state({name, initial});
}

const std::string& SubgraphReader::variable_name(int64_t handle) const {
  const auto found = handles_.find(handle);
  if (found == handles_.end()) unsupported("its variable does not come from a VAR_HANDLE of the same subgraph");
  return found->second;
}

Value* SubgraphReader::read_variable(int64_t handle, const Type& type) {
  const std::string& name = variable_name(handle);
  Value*& value = variables_[name];
  if (value != nullptr) return value;
  if (!reading_.variables.contains(name)) reading_.variables.emplace(name, cleared_variable(type));
  const Tensor& initial = reading_.variables.at(name);
  return value = role_ == Role::Initializer ? builder_.constant(initial) : add_state(name, initial);
}

void SubgraphReader::assign_variable(int64_t handle, Value* value) {
  const std::string& name = variable_name(handle);
  if (role_ == Role::Initializer) {
    const Node* fill = value->producer();
    if (fill != nullptr && fill->inputs().size() == 1 && fill->input(0)->constant() != nullptr) {
      value = builder_.constant(compute(fill->attributes(), {*fill->input(0)->constant()}));  // too large to fold
    }
    if (value->constant() == nullptr) unsupported("the first value of variable '{}' is not a constant", name);
    reading_.variables.insert_or_assign(name, *value->constant());
    variables_[name] = value;
    return;
  }
  const Type& type = read_variable(handle, value->type())->type();
  if (type.element != value->type().element || type.shape != value->shape()) {
    unsupported("variable '{}' changes from {} to {}", name, type.to_string(), value->type().to_string());
  }
  variables_[name] = stored_as(builder_, value, type);
}

void SubgraphReader::finish_states() {
  Graph& graph = builder_.graph();
  for (size_t i = 0; i < graph.states().size(); ++i) {
    const std::string& name = graph.states()[i].name;
    graph.set_next_state(i, state_tensors_.contains(name) ? values_[state_tensors_.at(name)] : variables_.at(name));
  }
}

std::shared_ptr<Graph> read_body(FileReading& reading, int64_t index, const std::vector<Type>& inputs,
                                 SubgraphReader::Role role) {
  auto body = std::make_shared<Graph>();
  FoldingBuilder builder(*body);
  Values arguments;
  for (const Type& type : inputs) arguments.push_back(body->add_input({fmt::format("in{}", arguments.size())}, type));
  for (Value* output : SubgraphReader(reading, index, builder, role).read(arguments)) {
    body->add_output({fmt::format("out{}", body->outputs().size())}, output);
  }
  body->remove_dead_nodes();
  return body;
}

}  // namespace sprat::tflite
