#include "ops/recurrent.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/recurrent_lowering.h"
#include "ops/weighted_sums.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

// Checks x and the hidden state, and gives the types of y and the last hidden state.
std::vector<Type> sequence_types(const Type& x, const Type& hidden) {
  expect_real(x);
  expect_same_element(x, hidden);
  expect_rank(x, 3, "the sequence");
  expect_rank(hidden, 2, "the hidden state");
  expect_size(hidden.shape[0], x.shape[0], "the hidden state's batch");
  return {hidden.with_shape({x.shape[0], x.shape[1], hidden.shape[1]}), hidden};
}

void expect_gates(const Operands& in, size_t vector, size_t weights, std::optional<size_t> bias, const Dim& rows) {
  expect_shape(in[weights], {rows, in[vector].shape.back()}, "the weights");
  expect_weights(in[vector], in[weights], bias && in.has(*bias) ? &in[*bias] : nullptr, rows);
}

std::vector<Type> infer_lstm(const Lstm& /*op*/, const Operands& in) {
  const Type &hidden = in[Lstm::kHidden], &cell = in[Lstm::kCell];
  std::vector<Type> types = sequence_types(in[Lstm::kX], hidden);
  expect_shape(cell, hidden.shape, "the cell");
  if (!cell.is_quantized() || !hidden.is_quantized()) expect_same_element(hidden, cell);
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
    expect_gates(in, Lstm::kX, Lstm::kInputWeights + gate, Lstm::kBias + gate, hidden.shape[1]);
    expect_gates(in, Lstm::kHidden, Lstm::kRecurrentWeights + gate, std::nullopt, hidden.shape[1]);
  }
  types.push_back(cell);
  return types;
}

std::vector<Type> infer_gru(const Gru& /*op*/, const Operands& in) {
  std::vector<Type> types = sequence_types(in[Gru::kX], in[Gru::kHidden]);
  const Dim rows = in[Gru::kHidden].shape[1] * 3;
  expect_gates(in, Gru::kX, Gru::kInputWeights, Gru::kInputBias, rows);
  expect_gates(in, Gru::kHidden, Gru::kRecurrentWeights, Gru::kRecurrentBias, rows);
  return types;
}

int64_t recurrent_macs(const Node& node, int64_t gates) {
  const Dim depth = node.input(0)->shape()[2] + node.input(1)->shape()[1];
  return checked_multiply(nominal_count(node.result()->shape()), nominal_count(Shape{depth, gates}));
}

// Quantized layers are unrolled in float, between conversions.
Value* real_operand(Builder& b, Value* value) {
  return value != nullptr && value->type().is_quantized() ? b.add(Dequantize{}, {value}) : value;
}

Value* stored_like(Builder& b, Value* value, const Value* result) {
  return result->type().is_quantized() ? b.add_as(result->type(), Quantize{}, {value}) : value;
}

// Calls `step` with each row of `sums` in turn, and stacks the hidden states that it gives.
template <class Step>
Value* unrolled(Builder& b, Value* sums, bool reverse, Step step) {
  const int64_t steps = sums->type().size(1);
  if (steps == 0) unsupported("it has no steps to unroll");
  Values states(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t at = reverse ? steps - 1 - i : i;
    states[at] = step(build::take(b, sums, 1, at));
  }
  return build::stack(b, states, 1);
}

// The inputs of the fully connected layers, less the first, that give the sums of an LSTM's gates side by side.
std::vector<Values> lstm_layers(Builder& b, const Node& node, size_t first_weights, bool has_biases) {
  Values weights, biases;
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
    weights.push_back(node.input(first_weights + gate));
    biases.push_back(has_biases ? real_operand(b, node.input(Lstm::kBias + gate)) : nullptr);
  }
  const auto are_alike = [](const Values& values) {
    return std::ranges::all_of(values, [&](const Value* value) {
      if (value == nullptr || values[0] == nullptr) return value == values[0];
      return !value->type().is_quantized() && value->type().element == values[0]->type().element;
    });
  };
  if (are_alike(weights) && are_alike(biases)) {
    return {{build::concat(b, weights, 0), biases[0] != nullptr ? build::concat(b, biases, 0) : nullptr}};
  }
  std::vector<Values> layers;
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) layers.push_back({weights[gate], biases[gate]});
  return layers;
}

Values decompose_lstm(const Lstm& op, const Node& node, Builder& b) {
  const auto sums_of = [&](Value* x, const std::vector<Values>& layers) {
    Values parts;
    for (const Values& layer : layers) {
      parts.push_back(b.add(FullyConnected{.dynamic_range = op.dynamic_range}, {x, layer[0], layer[1]}));
    }
    return build::concat(b, parts, -1);
  };
  Value* sums = sums_of(real_operand(b, node.input(Lstm::kX)), lstm_layers(b, node, Lstm::kInputWeights, true));
  const std::vector<Values> recurrent = lstm_layers(b, node, Lstm::kRecurrentWeights, false);
  Value* hidden = real_operand(b, node.input(Lstm::kHidden));
  Value* cell = real_operand(b, node.input(Lstm::kCell));
  Value* y = unrolled(b, sums, op.reverse, [&](Value* row) {
    const Shape sizes(Lstm::kGates, hidden->shape()[1]);
    Values gates = build::split(b, build::add(b, row, sums_of(hidden, recurrent)), 1, sizes);
    for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
      gates[gate] = build::unary(b, gate == Lstm::kCellGate ? UnaryKind::Tanh : UnaryKind::Sigmoid, gates[gate]);
    }
    Value* kept = build::mul(b, gates[Lstm::kForgetGate], cell);
    cell = build::add(b, kept, build::mul(b, gates[Lstm::kInputGate], gates[Lstm::kCellGate]));
    if (op.cell_clip > 0) cell = build::clamp(b, cell, -op.cell_clip, op.cell_clip);
    hidden = build::mul(b, gates[Lstm::kOutputGate], build::unary(b, UnaryKind::Tanh, cell));
    return hidden;
  });
  return {stored_like(b, y, node.result(0)), stored_like(b, hidden, node.result(1)),
          stored_like(b, cell, node.result(2))};
}

Values decompose_gru(const Gru& op, const Node& node, Builder& b) {
  Value* hidden = real_operand(b, node.input(Gru::kHidden));
  const Dim units = hidden->shape()[1];
  Value* x = real_operand(b, node.input(Gru::kX));
  Value* sums =
      b.add(FullyConnected{}, {x, node.input(Gru::kInputWeights), real_operand(b, node.input(Gru::kInputBias))});
  // If the reset comes first, the candidate's rows are a layer of their own.
  const auto parts_of = [&](Value* value) {
    return value == nullptr || op.reset_after_matmul ? Values{value, value}
                                                     : build::split(b, value, 0, {units * 2, units});
  };
  const Values weights = parts_of(node.input(Gru::kRecurrentWeights));
  const Values biases = parts_of(real_operand(b, node.input(Gru::kRecurrentBias)));
  Value* y = unrolled(b, sums, op.reverse, [&](Value* row) {
    const Values own = build::split(b, row, 1, {units * 2, units});
    Values recurrent = {b.add(FullyConnected{}, {hidden, weights[0], biases[0]})};
    if (op.reset_after_matmul) recurrent = build::split(b, recurrent[0], 1, {units * 2, units});
    const Values gates =
        build::split(b, build::unary(b, UnaryKind::Sigmoid, build::add(b, own[0], recurrent[0])), 1, {units, units});
    Value* reset = build::mul(b, gates[1], op.reset_after_matmul ? recurrent[1] : hidden);
    if (!op.reset_after_matmul) reset = b.add(FullyConnected{}, {reset, weights[1], biases[1]});
    Value* candidate = build::unary(b, UnaryKind::Tanh, build::add(b, own[1], reset));
    hidden = build::add(b, candidate, build::mul(b, gates[0], build::sub(b, hidden, candidate)));
    return hidden;
  });
  return {stored_like(b, y, node.result(0)), stored_like(b, hidden, node.result(1))};
}

}  // namespace

const Operator Lstm::kOperator = define<Lstm>({
    .name = "lstm",
    .summary = "A long short-term memory layer over a sequence.",
    .min_inputs = kBias,
    .max_inputs = kInputs,
    .data_inputs = kInputWeights,
    .infer_many = infer_lstm,
    .scales = kOwnScale,
    .lower = lower_lstm,
    .decompose = decompose_lstm,
    .macs = [](const Lstm&, const Node& node) { return recurrent_macs(node, kGates); },
});

const Operator Gru::kOperator = define<Gru>({
    .name = "gru",
    .summary = "A gated recurrent layer over a sequence.",
    .min_inputs = kInputBias,
    .max_inputs = kInputs,
    .data_inputs = kInputWeights,
    .infer_many = infer_gru,
    .scales = kOwnScale,
    .lower = lower_gru,
    .decompose = decompose_gru,
    .macs = [](const Gru&, const Node& node) { return recurrent_macs(node, 3); },
});

}  // namespace sprat
