#include "compose/recurrent_layers.h"

#include "ops/build.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/recurrent.h"
#include "support/error.h"

namespace sprat::build {
namespace {

// The direction, checked, with zeros for all that it leaves out but the cell.
RecurrentDirection with_zeros(Builder& b, const Value* x, RecurrentDirection direction, int64_t gates) {
  if (x->rank() != 3 || direction.input_weights == nullptr || direction.recurrent_weights == nullptr ||
      direction.input_weights->rank() != 2 || direction.recurrent_weights->rank() != 2) {
    malformed("a recurrent layer needs an input of rank 3 and two weight matrices");
  }
  const Dim units = direction.recurrent_weights->shape()[1];
  for (const Value* weights : {direction.input_weights, direction.recurrent_weights}) {
    if (weights->shape()[0] != units * gates) {
      malformed("{} does not hold {} gates of {} units", weights->type().to_string(), gates, units.to_string());
    }
  }
  const auto fill = [&](Value*& value, Shape shape) {
    if (value == nullptr) value = filled(b, {x->type().element, std::move(shape)}, 0);
  };
  fill(direction.input_bias, {units * gates});
  fill(direction.recurrent_bias, {units * gates});
  fill(direction.hidden, {x->shape()[0], units});
  return direction;
}

// The rows of each gate, which stand in the order `gates`, in the order `wanted`.
Values gate_rows(Builder& b, Value* stacked, std::string_view gates, std::string_view wanted) {
  if (stacked->rank() < 1) malformed("a recurrent layer has a scalar for a bias");
  const int64_t units = stacked->type().size(0) / std::ssize(gates);
  Values rows;
  for (const char gate : wanted) {
    rows.push_back(slice(b, stacked, 0, units * static_cast<int64_t>(gates.find(gate)), units));
  }
  return rows;
}

enum ElmanCarried : uint8_t { kElmanStep, kElmanSteps, kElmanHidden, kElmanSequence, kElmanWeights };

std::shared_ptr<Graph> loop_body_taking(const Values& carried) {
  auto body = std::make_shared<Graph>();
  for (size_t i = 0; i < carried.size(); ++i) body->add_input({fmt::format("carried{}", i)}, carried[i]->type());
  return body;
}

// Each row of the sequence starts as that step's W x + biases, and is replaced by its hidden state.
std::shared_ptr<Graph> elman_step(const Builder& outer, const Values& carried,
                                  const std::function<Value*(Builder&, Value*)>& activation) {
  std::shared_ptr<Graph> body = loop_body_taking(carried);
  Builder b(*body);
  b.set_origin(outer.origin());
  Values next = body->inputs();
  Value* step = next[kElmanStep];
  Value* fed_back = b.add(FullyConnected{}, {next[kElmanHidden], next[kElmanWeights]});
  next[kElmanHidden] = activation(b, add(b, gather(b, next[kElmanSequence], step, 0), fed_back));
  Value* starts = concat(b, {reshape(b, step, {1}), ints(b, {0, 0}, ElementType::I32)}, 0);
  next[kElmanSequence] = b.add(UpdateSlice{}, {next[kElmanSequence], unsqueeze(b, next[kElmanHidden], {0}), starts});
  next[kElmanStep] = binary(b, BinaryKind::Add, step, 1.0);
  for (size_t i = 0; i < next.size(); ++i) body->add_output({fmt::format("next{}", i)}, next[i]);
  return body;
}

std::shared_ptr<Graph> elman_condition(const Values& carried) {
  std::shared_ptr<Graph> body = loop_body_taking(carried);
  Builder b(*body);
  body->add_output({"more"}, binary(b, BinaryKind::Less, body->inputs()[kElmanStep], body->inputs()[kElmanSteps]));
  return body;
}

}  // namespace

RecurrentResults lstm_layer(Builder& b, Value* x, std::span<const RecurrentDirection> directions,
                            std::string_view gates) {
  RecurrentResults results;
  for (const RecurrentDirection& given : directions) {
    const RecurrentDirection direction = with_zeros(b, x, given, Lstm::kGates);
    Value* cell = direction.cell != nullptr ? direction.cell : filled(b, direction.hidden->type(), 0);
    Values inputs = {x, direction.hidden, cell};
    for (Value* stacked : {direction.input_weights, direction.recurrent_weights,
                           add(b, direction.input_bias, direction.recurrent_bias)}) {
      for (Value* rows : gate_rows(b, stacked, gates, "ifco")) inputs.push_back(rows);
    }
    const Values outputs = b.add_many(Lstm{.reverse = direction.reverse}, inputs);
    results.sequences.push_back(outputs[0]);
    results.hidden.push_back(outputs[1]);
    results.cells.push_back(outputs[2]);
  }
  return results;
}

RecurrentResults gru_layer(Builder& b, Value* x, std::span<const RecurrentDirection> directions, std::string_view gates,
                           bool reset_after_matmul) {
  RecurrentResults results;
  for (const RecurrentDirection& given : directions) {
    const RecurrentDirection direction = with_zeros(b, x, given, 3);
    Values inputs = {x, direction.hidden};
    for (Value* stacked :
         {direction.input_weights, direction.recurrent_weights, direction.input_bias, direction.recurrent_bias}) {
      inputs.push_back(gates == "zrn" ? stacked : concat(b, gate_rows(b, stacked, gates, "zrn"), 0));
    }
    const Values outputs = b.add_many(Gru{direction.reverse, reset_after_matmul}, inputs);
    results.sequences.push_back(outputs[0]);
    results.hidden.push_back(outputs[1]);
  }
  return results;
}

RecurrentResults elman_layer(Builder& b, Value* x, std::span<const RecurrentDirection> directions,
                             const std::function<Value*(Builder&, Value*)>& activation) {
  RecurrentResults results;
  for (const RecurrentDirection& given : directions) {
    const RecurrentDirection direction = with_zeros(b, x, given, 1);
    const auto in_running_order = [&](Value* rows) { return direction.reverse ? reverse(b, rows, 0) : rows; };
    Value* bias = add(b, direction.input_bias, direction.recurrent_bias);
    Value* rows = b.add(FullyConnected{}, {swap_axes(b, x, 0, 1), direction.input_weights, bias});
    const Values carried = {dims(b, {0}, ElementType::I32, true), dims(b, {x->shape()[1]}, ElementType::I32, true),
                            direction.hidden, in_running_order(rows), direction.recurrent_weights};
    const Values last = b.add_many(While{}, carried, {elman_condition(carried), elman_step(b, carried, activation)});
    results.sequences.push_back(swap_axes(b, in_running_order(last[kElmanSequence]), 0, 1));
    results.hidden.push_back(last[kElmanHidden]);
  }
  return results;
}

}  // namespace sprat::build
