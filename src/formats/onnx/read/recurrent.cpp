// LSTM, GRU and RNN. The usual forms become the IR's own operators, and all others loops.

#include <algorithm>

#include "compose/recurrent_layers.h"
#include "formats/onnx/loops.h"
#include "formats/onnx/read/operators.h"
#include "ops/build.h"
#include "ops/folding.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "support/text.h"

namespace sprat::onnx {
namespace {

enum class Cell : uint8_t { Elman, Gru, Lstm };
enum RecurrentInput : uint8_t { kSequence, kWeights, kRecurrence, kBiases, kLengths, kHidden, kCellState, kPeepholes };

using GateFunction = std::function<Value*(Builder&, Value*)>;

// Hands out activation_alpha or activation_beta, in order, to the functions that take one.
struct GateParameters {
  std::vector<float> values;
  size_t next = 0;

  float take(float otherwise) { return next < values.size() ? values[next++] : otherwise; }
};

GateFunction gate_function(const std::string& name, GateParameters& alphas, GateParameters& betas) {
  const auto of = [](Unary unary) { return [=](Builder& b, Value* x) { return b.add(unary, {x}); }; };
  if (name == "sigmoid") return of({UnaryKind::Sigmoid});
  if (name == "tanh") return of({UnaryKind::Tanh});
  if (name == "softplus") return of({UnaryKind::Softplus});
  if (name == "hardsigmoid") return of({UnaryKind::HardSigmoid, alphas.take(0.2F), betas.take(0.5F)});
  if (name == "leakyrelu") return of({UnaryKind::LeakyRelu, alphas.take(0.01F)});
  if (name == "elu") return of({UnaryKind::Elu, alphas.take(1)});
  if (name == "relu") return [](Builder& b, Value* x) { return build::clamp(b, x, 0, kInfinity); };
  unsupported("with the activation '{}'", name);
}

class RecurrentLayer {
 public:
  // The weights and the recurrence are [directions, gates * units, inputs].
  RecurrentLayer(Call& c, Cell cell, Value* weights, Value* recurrence)
      : c_(c),
        cell_(cell),
        weights_(weights),
        recurrence_(recurrence),
        batch_first_(c.flag("layout")),
        clip_(c.real("clip", 0)) {
    c.ignore({"hidden_size"});  // the weights say the same
    if (c.flag("input_forget")) unsupported("with coupled input and forget gates");
    reset_after_matmul_ = c.flag("linear_before_reset");
    if (c.input(kSequence)->rank() != 3 || weights->rank() != 3 || recurrence->rank() != 3) {
      malformed("its input and its weights must have three axes");
    }
    x_ = batch_first_ ? c.input(kSequence) : build::swap_axes(c.b, c.input(kSequence), 0, 1);
    const int64_t order = c.choice<int64_t>("direction", {{"forward", 0}, {"reverse", 1}, {"bidirectional", 2}});
    directions_ = {direction_at(0, order == 1)};
    if (order == 2) directions_.push_back(direction_at(1, true));
    read_gate_functions();
  }

  Values outputs() {
    const build::RecurrentResults results = run();
    Builder& b = c_.b;
    Values sequences = results.sequences;
    if (!batch_first_) {
      for (Value*& sequence : sequences) sequence = build::swap_axes(b, sequence, 0, 1);
    }
    Values all = {build::stack(b, sequences, batch_first_ ? 2 : 1), build::stack(b, results.hidden, state_axis())};
    if (cell_ == Cell::Lstm) all.push_back(build::stack(b, results.cells, state_axis()));
    return all;
  }

 private:
  int64_t state_axis() const { return batch_first_ ? 1 : 0; }

  Value* part(size_t input, int64_t axis, int64_t direction) const {
    return c_.has_input(input) ? build::take(c_.b, c_.input(input), axis, direction) : nullptr;
  }

  build::RecurrentDirection direction_at(int64_t index, bool reverse) const {
    build::RecurrentDirection direction = {build::take(c_.b, weights_, 0, index),
                                           build::take(c_.b, recurrence_, 0, index)};
    if (Value* biases = part(kBiases, 0, index)) {
      const Dim rows = direction.input_weights->shape()[0];
      const Values halves = build::split(c_.b, biases, 0, {rows, rows});
      direction.input_bias = halves[0];
      direction.recurrent_bias = halves[1];
    }
    direction.hidden = part(kHidden, state_axis(), index);
    direction.cell = part(kCellState, state_axis(), index);
    direction.reverse = reverse;
    return direction;
  }

  void read_gate_functions() {
    std::vector<std::string> usual = {"sigmoid", "tanh", "tanh"};
    usual.resize(cell_ == Cell::Lstm ? 3 : 2);
    if (cell_ == Cell::Elman) usual = {"tanh"};
    const std::vector<std::string> given = c_.texts("activations");
    GateParameters alphas = {c_.reals("activation_alpha")};
    GateParameters betas = {c_.reals("activation_beta")};
    functions_.resize(directions_.size());
    for (size_t i = 0; i < directions_.size() * usual.size(); ++i) {
      const std::string name = i < given.size() ? lowercase(given[i]) : usual[i % usual.size()];
      has_usual_functions_ &= name == usual[i % usual.size()];
      functions_[i / usual.size()].push_back(gate_function(name, alphas, betas));
    }
  }

  bool has_short_sequences() const {
    if (!c_.has_input(kLengths)) return false;
    const std::optional<Shape> lengths = known_dims(*c_.input(kLengths));
    return !lengths || std::ranges::count(*lengths, x_->shape()[1]) != std::ssize(*lengths);
  }

  bool has_peepholes() const {
    if (!c_.has_input(kPeepholes)) return false;
    const Tensor* weights = c_.input(kPeepholes)->constant();
    return weights == nullptr || std::ranges::any_of(weights->to_reals(), [](float weight) { return weight != 0; });
  }

  build::RecurrentResults run() {
    if (cell_ != Cell::Elman && has_usual_functions_ && clip_ == 0 && !has_short_sequences() && !has_peepholes()) {
      return cell_ == Cell::Lstm ? build::lstm_layer(c_.b, x_, directions_, "iofc")
                                 : build::gru_layer(c_.b, x_, directions_, "zrn", reset_after_matmul_);
    }
    build::RecurrentResults results;
    for (int64_t i = 0; i < std::ssize(directions_); ++i) {
      const Values last = run_as_loop(i);
      results.hidden.push_back(last[0]);
      if (cell_ == Cell::Lstm) results.cells.push_back(last[1]);
      Value* sequence = directions_[i].reverse ? build::reverse(c_.b, last.back(), 0) : last.back();
      results.sequences.push_back(build::swap_axes(c_.b, sequence, 0, 1));
    }
    return results;
  }

  enum Fixed : uint8_t { kProjected, kMatrix, kMatrixBias, kPeepholeWeights, kStepCounts };

  Values run_as_loop(int64_t index) {
    Builder& b = c_.b;
    const build::RecurrentDirection& direction = directions_[index];
    const Dim units = direction.recurrent_weights->shape()[1];
    const Dim steps = x_->shape()[1];
    const auto or_zeros = [&](Value* value, Shape shape) {
      return value != nullptr ? value : build::filled(b, {x_->type().element, std::move(shape)}, 0);
    };
    LoopInputs inputs = {.trips = build::dims(b, {steps}, ElementType::I64, true)};
    inputs.carried = {or_zeros(direction.hidden, {x_->shape()[0], units})};
    if (cell_ == Cell::Lstm) inputs.carried.push_back(or_zeros(direction.cell, {x_->shape()[0], units}));
    inputs.fixed = {b.add(FullyConnected{}, {x_, direction.input_weights, direction.input_bias}),
                    direction.recurrent_weights,
                    or_zeros(direction.recurrent_bias, {direction.recurrent_weights->shape()[0]}),
                    or_zeros(part(kPeepholes, 0, index), {units * 3})};
    if (has_short_sequences()) {
      inputs.fixed.push_back(build::unsqueeze(b, build::cast(b, c_.input(kLengths), ElementType::I64), {1}));
    }
    return add_loop(b, inputs, [&](Builder& inner, Value* iteration, const Values& state, const Values& fixed) {
      Value* time = iteration;
      if (direction.reverse) time = build::sub(inner, build::dims(inner, {steps - 1}, ElementType::I64, true), time);
      const Values next = next_state(inner, build::gather(inner, fixed[kProjected], time, 1), state, fixed, index);
      if (fixed.size() <= kStepCounts) return LoopStep{nullptr, next, {next[0]}};

      // Past its end, a sequence keeps its state and gives zeros.
      Value* live = build::binary(inner, BinaryKind::Less, time, fixed[kStepCounts]);
      LoopStep step = {.scanned = {build::select(inner, live, next[0], build::scalar(inner, next[0], 0))}};
      for (size_t i = 0; i < next.size(); ++i) step.carried.push_back(build::select(inner, live, next[i], state[i]));
      return step;
    });
  }

  Values next_state(Builder& b, Value* projected, const Values& state, const Values& fixed, int64_t direction) const {
    const Dim units = fixed[kMatrix]->shape()[1];
    const auto gate = [&](Value* all, int64_t axis, int64_t i) { return build::slice(b, all, axis, units * i, units); };
    const auto fed_back = [&](Value* hidden, int64_t i) {
      return b.add(FullyConnected{}, {hidden, gate(fixed[kMatrix], 0, i), gate(fixed[kMatrixBias], 0, i)});
    };
    const auto activate = [&](size_t function, int64_t i, Value* addend) {
      Value* sum = build::add(b, gate(projected, 1, i), addend);
      return functions_[direction][function](b, clip_ > 0 ? build::clamp(b, sum, -clip_, clip_) : sum);
    };
    Value* hidden = state[0];
    if (cell_ == Cell::Elman) return {activate(0, 0, fed_back(hidden, 0))};
    if (cell_ == Cell::Gru) {
      Value* update = activate(0, 0, fed_back(hidden, 0));
      Value* reset = activate(0, 1, fed_back(hidden, 1));
      Value* candidate = activate(
          1, 2,
          reset_after_matmul_ ? build::mul(b, reset, fed_back(hidden, 2)) : fed_back(build::mul(b, reset, hidden), 2));
      return {build::add(b, candidate, build::mul(b, update, build::sub(b, hidden, candidate)))};
    }

    // ONNX's gates are input, output, forget and cell.
    const auto lstm_gate = [&](int64_t i, Value* cell) {
      Value* sum = fed_back(hidden, i);
      if (has_peepholes()) sum = build::add(b, sum, build::mul(b, cell, gate(fixed[kPeepholeWeights], 0, i)));
      return activate(0, i, sum);
    };
    Value* kept = build::mul(b, lstm_gate(2, state[1]), state[1]);
    Value* candidate = activate(1, 3, fed_back(hidden, 3));
    Value* cell = build::add(b, kept, build::mul(b, lstm_gate(0, state[1]), candidate));
    Value* shown = functions_[direction][2](b, cell);
    return {build::mul(b, lstm_gate(1, cell), shown), cell};
  }

  Call& c_;
  Cell cell_;
  Value* weights_;
  Value* recurrence_;
  bool batch_first_;
  float clip_;
  bool reset_after_matmul_ = false;
  bool has_usual_functions_ = true;
  Value* x_ = nullptr;
  std::vector<build::RecurrentDirection> directions_;
  std::vector<std::vector<GateFunction>> functions_;
};

template <Cell kCell>
Values read_recurrent(Call& c) {
  return RecurrentLayer(c, kCell, c.input(kWeights), c.input(kRecurrence)).outputs();
}

// Stored as [directions, inputs, gates * units], with a scale for each direction or for each of its columns.
Value* dequantized_gate_weights(Call& c, size_t index, size_t scale) {
  const auto parameter = [&](size_t input) {
    Value* floats = build::cast(c.b, c.input(input), ElementType::F32);
    return build::reshape(c.b, floats, {floats->rank() == 0 ? Dim(1) : floats->shape()[0], -1, 1});
  };
  const Tensor stored = compute(Transpose{{0, 2, 1}}, {c.constant(index)});
  Value* steps = c.b.constant(Tensor::of(stored.type().shape, stored.to_reals()));
  steps = build::sub(c.b, steps, parameter(scale + 1));
  return build::mul(c.b, steps, parameter(scale));
}

Values read_dynamic_quantize_lstm(Call& c) {
  c.scope().reading().notes.note("DynamicQuantizeLSTM is computed in floats, without rounding its inputs to 8 bits");
  Value* weights = dequantized_gate_weights(c, kWeights, kPeepholes + 1);
  return RecurrentLayer(c, Cell::Lstm, weights, dequantized_gate_weights(c, kRecurrence, kPeepholes + 3)).outputs();
}

}  // namespace

Readers recurrent_readers() {
  return {
      {"RNN", read_recurrent<Cell::Elman>},
      {"GRU", read_recurrent<Cell::Gru>},
      {"LSTM", read_recurrent<Cell::Lstm>},
      {"com.microsoft.DynamicQuantizeLSTM", read_dynamic_quantize_lstm},
  };
}

}  // namespace sprat::onnx
