#include "compose/scan.h"
#include "formats/tflite/conventions.h"
#include "formats/tflite/read/operator_reader.h"
#include "ops/linear.h"
#include "ops/recurrent.h"

// A variable tensor is an input that the operator also writes, so each reader here updates it.

namespace sprat::tflite {
namespace {

DynamicRange hybrid_range(const OperatorReader& r, size_t weights_slot) {
  if (!is_float(r.input(0)->type().element) || !r.input(weights_slot)->type().is_quantized()) return DynamicRange::Off;
  return r.options.flag("asymmetric") ? DynamicRange::Asymmetric : DynamicRange::Symmetric;
}

// A state as [batch, size], whatever shape its variable has.
Value* state_rows(const OperatorReader& r, size_t slot, const Value* x) {
  Value* state = r.input(slot);
  if (state->rank() == 2) return state;
  return build::reshape(r.b, state, {x->shape()[0], -1});
}

void store_state(const OperatorReader& r, size_t slot, Value* rows) {
  if (r.input_tensor(slot).is_variable)
    r.graph.update(r.input_index(slot), build::reshape(r.b, rows, r.input(slot)->shape()));
}

// Input 0 as [batch, steps, I].
Value* batch_major_input(const OperatorReader& r, bool is_sequence) {
  if (!is_sequence) return build::unsqueeze(r.b, r.input_of_rank(0, 2), {1});
  return r.options.flag("time_major") ? build::swap_axes(r.b, r.input_of_rank(0, 3), 0, 1) : r.input_of_rank(0, 3);
}

Value* laid_out_as_input(const OperatorReader& r, Value* y, bool is_sequence) {
  if (!is_sequence) return build::squeeze(r.b, y, {1});
  return r.options.flag("time_major") ? build::swap_axes(r.b, y, 0, 1) : y;
}

// One direction of an LSTM: for each LstmSlot, where the operator has that input.
using LstmSlots = std::array<size_t, kLstmSlots>;

LstmSlots one_way_slots() {
  LstmSlots slots{};
  for (size_t slot = 0; slot < slots.size(); ++slot) slots[slot] = slot;
  return slots;
}

// A two-way LSTM has the 17 weights of each direction, then the 2 states of each, and no norms.
LstmSlots two_way_slots(size_t direction) {
  LstmSlots slots{};
  slots.fill(SIZE_MAX);
  for (size_t slot = 1; slot < kLstmHidden; ++slot) slots[slot] = slot + 17 * direction;
  slots[kLstmHidden] = 35 + 2 * direction;
  slots[kLstmCell] = 36 + 2 * direction;
  return slots;
}

bool is_plain_lstm(const OperatorReader& r, const LstmSlots& slots) {
  return r.options.integer("activation") == static_cast<int64_t>(FusedActivation::Tanh) &&
         r.has(slots[kLstmInputWeights]) && !r.has(slots[kLstmPeepholes + 1]) && !r.has(slots[kLstmProjection]) &&
         !r.has(slots[size_t{kLstmNorms} + Lstm::kForgetGate]);
}

void check_integer_lstm(const OperatorReader& r, const Value* hidden) {
  if (r.op.intermediates.size() > 5) unsupported("it has 8-bit gates");
  if (!same_storage(hidden->type(), r.declared())) unsupported("its output and its hidden state have different scales");
  if (r.op.intermediates.size() < 5 || hidden->type().element != ElementType::I8) return;
  const Quantization& inner = r.graph.subgraph().tensors[r.op.intermediates[4]].quantization;
  if (inner.scales != hidden->type().quantization->scales) unsupported("it rescales its hidden state");
}

Values add_plain_lstm(const OperatorReader& r, const LstmSlots& slots, Values operands, bool reverse) {
  for (const size_t first : {kLstmInputWeights, kLstmRecurrentWeights, kLstmBiases}) {
    for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
      r.input_index(slots[first + gate]);
      operands.push_back(r.widened_input(slots[first + gate]));
    }
  }
  if (operands[Lstm::kX]->type().is_quantized()) check_integer_lstm(r, operands[Lstm::kHidden]);
  const Lstm lstm{.reverse = reverse,
                  .cell_clip = r.options.real("cell_clip"),
                  .dynamic_range = hybrid_range(r, slots[kLstmInputWeights])};
  const Type storages[] = {operands[Lstm::kHidden]->type(), operands[Lstm::kHidden]->type(),
                           operands[Lstm::kCell]->type()};
  return r.b.add_many_as(storages, lstm, operands);
}

// One step of a float LSTM with any of: coupled input and forget gates, peepholes, layer norms and a projection.
// `w` has an entry for each LstmSlot.
Values general_lstm_step(const OperatorReader& r, Builder& b, Value* x, const Values& state, const Values& w) {
  const auto clipped = [&](Value* value, const char* option) {
    const float limit = r.options.real(option);
    return limit > 0 ? build::clamp(b, value, -limit, limit) : value;
  };
  const auto gate = [&](size_t index, Value* peephole, Value* cell) {
    Value* sum = build::add(b, b.add(FullyConnected{}, {x, w[kLstmInputWeights + index]}),
                            b.add(FullyConnected{}, {state[0], w[kLstmRecurrentWeights + index]}));
    if (peephole != nullptr) sum = build::add(b, sum, build::mul(b, peephole, cell));
    if (Value* scale = w[kLstmNorms + index])
      sum = build::mul(b, b.add(Normalize{NormKind::Standardize, {1}, 1e-8F}, {sum}), scale);
    if (Value* bias = w[kLstmBiases + index]) sum = build::add(b, sum, bias);
    return index == Lstm::kCellGate ? r.activated(b, sum) : build::unary(b, UnaryKind::Sigmoid, sum);
  };
  Value* forget = gate(Lstm::kForgetGate, w[kLstmPeepholes + 1], state[1]);
  Value* admit = w[kLstmInputWeights] != nullptr ? gate(Lstm::kInputGate, w[kLstmPeepholes], state[1])
                                                 : build::sub(b, build::scalar(b, forget, 1), forget);
  Value* admitted = build::mul(b, admit, gate(Lstm::kCellGate, nullptr, nullptr));
  Value* cell = clipped(build::add(b, build::mul(b, forget, state[1]), admitted), "cell_clip");
  Value* hidden = build::mul(b, gate(Lstm::kOutputGate, w[kLstmPeepholes + 2], cell), r.activated(b, cell));
  if (w[kLstmProjection] == nullptr) return {hidden, cell};
  return {clipped(b.add(FullyConnected{}, {hidden, w[kLstmProjection], w[kLstmProjection + 1]}), "projection_clip"),
          cell};
}

Values add_general_lstm(const OperatorReader& r, const LstmSlots& slots, const Values& operands, bool reverse) {
  r.float_input();
  Values weights(kLstmSlots);
  for (size_t slot = 1; slot < kLstmSlots; ++slot) {
    if (slot == kLstmHidden || slot == kLstmCell) continue;
    weights[slot] = r.widened_input(slots[slot]);
    if (weights[slot] != nullptr && weights[slot]->type().is_quantized())
      unsupported("only its plain form is known with integer weights");
  }
  return build::scan(
      r.b, operands[0], {operands[1], operands[2]}, weights, reverse,
      [&](Builder& b, Value* x, const Values& state, const Values& w) { return general_lstm_step(r, b, x, state, w); });
}

Value* read_lstm_direction(const OperatorReader& r, const LstmSlots& slots, bool reverse) {
  if (r.options.flag("is_basic") || r.options.flag("diagonal")) unsupported("it has the basic or the diagonal kernel");
  const bool is_sequence = r.op.code != Builtin::LSTM;
  Value* x = batch_major_input(r, is_sequence);
  const Values operands = {x, state_rows(r, slots[kLstmHidden], x), state_rows(r, slots[kLstmCell], x)};
  const Values results = is_plain_lstm(r, slots) ? add_plain_lstm(r, slots, operands, reverse)
                                                 : add_general_lstm(r, slots, operands, reverse);
  store_state(r, slots[kLstmHidden], results[1]);
  store_state(r, slots[kLstmCell], results[2]);
  return laid_out_as_input(r, results[0], is_sequence);
}

// From `first` on, the inputs are (weights, recurrent weights, bias, hidden state).
Value* read_rnn_direction(const OperatorReader& r, size_t first, bool reverse) {
  r.float_input();
  const bool is_sequence = r.op.code != Builtin::RNN;
  const FullyConnected layer{.dynamic_range = hybrid_range(r, first)};
  Value* x = r.b.add(layer, {batch_major_input(r, is_sequence), r.input(first), r.input(first + 2)});
  const Values results =
      build::scan(r.b, x, {state_rows(r, first + 3, x)}, {r.input(first + 1)}, reverse,
                  [&](Builder& b, Value* row, const Values& state, const Values& w) {
                    return Values{r.activated(b, build::add(b, row, b.add(layer, {state[0], w[0]})))};
                  });
  store_state(r, first + 3, results[1]);
  return laid_out_as_input(r, results[0], is_sequence);
}

Values read_two_way(const OperatorReader& r) {
  const bool is_lstm = r.op.code == Builtin::BIDIRECTIONAL_SEQUENCE_LSTM;
  if (r.has(is_lstm ? 39 : 9)) unsupported("it has an auxiliary input");
  Values both;
  for (const size_t direction : {0, 1}) {
    both.push_back(is_lstm ? read_lstm_direction(r, two_way_slots(direction), direction == 1)
                           : read_rnn_direction(r, 1 + 4 * direction, direction == 1));
  }
  return r.options.flag("merge_outputs") ? Values{build::concat(r.b, both, 2)} : both;
}

Value* read_svdf(const OperatorReader& r) {
  const Svdf svdf{.rank = r.options.integer("rank"), .activation = r.activation(), .dynamic_range = hybrid_range(r, 1)};
  const Type storages[] = {r.declared(), r.input(4)->type()};
  const Values results =
      r.b.add_many_as(storages, svdf, {r.input(0), r.input(1), r.input(2), r.widened_input(3), r.input(4)});
  store_state(r, 4, results[1]);
  return results[0];
}

}  // namespace

std::optional<Values> read_recurrent(const OperatorReader& r) {
  using enum Builtin;
  switch (r.op.code) {
    case LSTM:
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return Values{read_lstm_direction(r, one_way_slots(), false)};
    case RNN:
    case UNIDIRECTIONAL_SEQUENCE_RNN: return Values{read_rnn_direction(r, 1, false)};
    case BIDIRECTIONAL_SEQUENCE_LSTM:
    case BIDIRECTIONAL_SEQUENCE_RNN: return read_two_way(r);
    case SVDF: return Values{read_svdf(r)};
    default: return std::nullopt;
  }
}

}  // namespace sprat::tflite
