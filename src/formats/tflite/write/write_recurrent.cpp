#include <algorithm>

#include "formats/tflite/conventions.h"
#include "formats/tflite/write/pieces.h"
#include "ops/recurrent.h"
#include "targets/fused_state.h"

// Fused recurrent operators, and state. A state that only one such operator uses is its variable tensor; any other is
// a resource variable.

namespace sprat::tflite {
namespace {

// Whether the state lives in the variable tensor of the one operator that uses it.
bool is_fused_state(const Graph& graph, size_t state) {
  const Value& before = *graph.inputs()[graph.input_ports().size() + state];
  const Value& after = *graph.outputs()[graph.output_ports().size() + state];
  const Node* node = after.producer();
  if (node == nullptr || !is_private_state(before, after)) return false;
  const size_t result = after.result_index();
  return node->is<Lstm>() ? result > 0 && node->input(result) == &before
                          : node->is<Svdf>() && result == 1 && node->input(4) == &before;
}

TensorId add_variable(SubgraphWriter& w, const Type& type) {
  const TensorId variable = w.add_tensor(type);
  w.stored(variable).is_variable = true;
  return variable;
}

// The variable tensor for an input. Unless it is the state itself, it is filled anew in each run, by an operator that
// no runtime folds away.
TensorId variable_for(SubgraphWriter& w, const Node& node, size_t input) {
  const TensorId start = w.input(node, input);
  if (w.stored(start).is_variable) return start;
  const TensorId variable = add_variable(w, w.type(start));
  w.emit(Builtin::BROADCAST_TO, {start, w.ints(w.type(start).sizes())}, {variable});
  return variable;
}

// The integer kernel takes the scale of the hidden state from the fifth of these.
Ints lstm_intermediates(SubgraphWriter& w, const Type& hidden) {
  Ints tensors;
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) tensors.push_back(w.add_tensor({ElementType::F32, {0}}));
  tensors.push_back(w.add_tensor(hidden.with_shape({0})));
  return tensors;
}

void write_lstm(SubgraphWriter& w, const Node& node, const Lstm& lstm) {
  const bool is_hybrid = lstm.dynamic_range != DynamicRange::Off && !w.target().is_microcontroller;
  const Type& sequence = node.result(0)->type();
  const auto weights = [&](size_t index) {
    const Value* value = node.input(index);
    const bool widens = !is_hybrid && !sequence.is_quantized() && value->type().element != sequence.element;
    return widens && value->constant() != nullptr ? write_widened(w, *value->constant(), value->name())
                                                  : w.tensor(value);
  };
  Ints inputs(kLstmSlots, kAbsent);
  inputs[0] = lstm.reverse ? write_reverse(w, w.input(node), 1) : w.input(node);
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
    inputs[kLstmInputWeights + gate] = weights(Lstm::kInputWeights + gate);
    inputs[kLstmRecurrentWeights + gate] = weights(Lstm::kRecurrentWeights + gate);
    inputs[kLstmBiases + gate] = weights(Lstm::kBias + gate);
  }
  inputs[kLstmHidden] = variable_for(w, node, Lstm::kHidden);
  inputs[kLstmCell] = variable_for(w, node, Lstm::kCell);

  Options options;
  options.set("activation", FusedActivation::Tanh).set("cell_clip", lstm.cell_clip);
  options.set("asymmetric", is_hybrid && lstm.dynamic_range == DynamicRange::Asymmetric);
  const TensorId y = w.add_tensor(sequence);
  const Ints intermediates = sequence.is_quantized() ? lstm_intermediates(w, sequence) : Ints{};
  w.emit(Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, inputs, {y}, options).intermediates = intermediates;

  w.bind(node.result(0), lstm.reverse ? write_reverse(w, y, 1) : y);
  const Shape& shape = sequence.shape;
  const TensorId last = write_slice(w, y, {0, shape[1] - 1, 0}, {shape[0], 1, shape[2]}, {1, 1, 1});
  w.bind(node.result(1), w.reshape(last, node.result(1)->shape()));

  // The last cell stays in its variable. Whatever reads that must also depend on y, or nothing would order the two.
  const Value* cell = node.result(Lstm::kCell);
  if (cell->uses().empty() || is_private_state(*node.input(Lstm::kCell), *cell)) return;
  const TensorId row = w.tensor(node.result(1));
  const TensorId always = w.apply(Builtin::EQUAL, {row, row}, cell->type().with_element(ElementType::Bool));
  w.bind(cell, w.apply(Builtin::SELECT_V2, {always, inputs[kLstmCell], inputs[kLstmCell]}, cell->type()));
}

void write_svdf(SubgraphWriter& w, const Node& node, const Svdf& svdf) {
  Ints inputs = w.inputs(node);
  inputs[4] = variable_for(w, node, 4);
  const Options options =
      Options().set("rank", svdf.rank).set("asymmetric", svdf.dynamic_range == DynamicRange::Asymmetric);
  w.bind(node.result(0), apply_activated(w, Builtin::SVDF, inputs, node.result(0)->type(), options, svdf.activation));
}

TensorId variable_handle(SubgraphWriter& w, const std::string& name) {
  const TensorId handle = w.add_tensor({ElementType::I32}, {.name = name, .type = TensorType::Resource});
  w.emit(Builtin::VAR_HANDLE, {}, {handle}, Options().set("name", name));
  return handle;
}

}  // namespace

bool write_recurrent(SubgraphWriter& w, const Node& node) {
  if (const auto* lstm = node.get_if<Lstm>()) write_lstm(w, node, *lstm);
  if (const auto* svdf = node.get_if<Svdf>()) write_svdf(w, node, *svdf);
  return node.is<Lstm>() || node.is<Svdf>();
}

void read_states(SubgraphWriter& w, const Graph& graph) {
  for (size_t i = 0; i < graph.states().size(); ++i) {
    const State& state = graph.states()[i];
    const Value* before = graph.inputs()[graph.input_ports().size() + i];
    if (is_fused_state(graph, i)) {
      w.bind(before, add_variable(w, before->type()));
    } else {
      w.writing().variables.emplace(state.name, state.initial);
      const TensorId handle = w.handles[state.name] = variable_handle(w, state.name);
      w.bind(before, w.apply(Builtin::READ_VARIABLE, {handle}, before->type()));
    }
  }
}

void assign_states(SubgraphWriter& w, const Graph& graph) {
  for (size_t i = 0; i < graph.states().size(); ++i) {
    const Value* after = graph.outputs()[graph.output_ports().size() + i];
    if (is_fused_state(graph, i) || after == graph.inputs()[graph.input_ports().size() + i]) continue;
    w.emit(Builtin::ASSIGN_VARIABLE, {w.handles.at(graph.states()[i].name), w.tensor(after)}, {});
  }
}

void add_initializer(FileWriting& writing) {
  if (writing.variables.empty()) return;
  SubgraphWriter w(writing);
  for (const auto& [name, initial] : writing.variables) {
    w.emit(Builtin::ASSIGN_VARIABLE, {variable_handle(w, name), w.constant(initial)}, {});
  }
  File& file = writing.file;
  const FileOperator call{.code = Builtin::CALL_ONCE, .options = Options().set("graph", file.subgraphs.size())};
  file.subgraphs.push_back(w.finish("initialize"));
  for (const Signature& signature : file.signatures) {
    std::vector<FileOperator>& operators = file.subgraphs[signature.subgraph].operators;
    operators.insert(operators.begin(), call);
  }
}

}  // namespace sprat::tflite
