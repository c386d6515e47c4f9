// Recurrent layers and signals.

#include <bit>

#include "formats/onnx/loops.h"
#include "formats/onnx/write/node_writers.h"
#include "ops/build.h"
#include "ops/microscale.h"
#include "ops/recurrent.h"
#include "ops/signal.h"
#include "ops/sound.h"

namespace sprat::onnx {
namespace {

// The inputs from the weights to the initial state each get an axis for their one direction.
Names recurrent_node(const Site& s, std::string_view op, const Values& parameters, bool reverse, Settings settings) {
  Emitter& e = s.e;
  Names inputs = {e.name(build::swap_axes(e.b, s.input(0), 0, 1))};
  for (Value* value : parameters)
    inputs.push_back(value != nullptr ? e.name(build::unsqueeze(e.b, value, {0})) : Name());
  settings.emplace_back("hidden_size", s.input(1)->type().size(1));
  settings.emplace_back("direction", reverse ? "reverse" : "forward");
  Names results = e.op(op, inputs, settings, s.node.results().size());
  results[0] = e.op("Transpose", {e.op("Squeeze", {results[0], e.ints({1})})}, {{"perm", Ints{1, 0, 2}}});
  for (size_t i = 1; i < results.size(); ++i) results[i] = e.op("Squeeze", {results[i], e.ints({0})});
  return results;
}

// ONNX clips the gates' inputs and not the cell, so the cell is clamped between single steps.
Names lstm_with_clipped_cell(const Site& s, const Lstm& lstm) {
  Builder& b = s.e.b;
  const auto in_running_order = [&](Value* x) { return lstm.reverse ? build::reverse(b, x, 1) : x; };
  LoopInputs inputs = {.trips = build::dims(b, {s.input(0)->shape()[1]}, ElementType::I64, true),
                       .carried = {s.input(Lstm::kHidden), s.input(Lstm::kCell)},
                       .fixed = {in_running_order(s.input(0))}};
  for (size_t i = Lstm::kInputWeights; i < Lstm::kInputs; ++i) inputs.fixed.push_back(s.widened(i));
  const Values last = add_loop(b, inputs, [&](Builder& inner, Value* step, const Values& state, Values operands) {
    operands[0] = build::unsqueeze(inner, build::gather(inner, operands[0], step, 1), {1});
    operands.insert(operands.begin() + 1, state.begin(), state.end());
    const Values next = inner.add_many(Lstm{.cell_clip = lstm.cell_clip}, operands);
    return LoopStep{nullptr, {next[1], next[2]}, {next[1]}};
  });
  return s.e.names({in_running_order(build::swap_axes(b, last[2], 0, 1)), last[0], last[1]});
}

Names write_lstm(const Site& s, const Lstm& lstm) {
  if (lstm.cell_clip > 0) {
    return s.input(0)->shape()[1] == 1 ? write_decomposed(s, Lstm{.cell_clip = lstm.cell_clip})
                                       : lstm_with_clipped_cell(s, lstm);
  }
  Builder& b = s.e.b;
  const auto gates = [&](size_t first) {
    return build::concat(b,
                         {s.widened(first + Lstm::kInputGate), s.widened(first + Lstm::kOutputGate),
                          s.widened(first + Lstm::kForgetGate), s.widened(first + Lstm::kCellGate)},
                         0);
  };
  Value* bias = gates(Lstm::kBias);
  return recurrent_node(s, "LSTM",
                        {gates(Lstm::kInputWeights), gates(Lstm::kRecurrentWeights),
                         build::concat(b, {bias, build::filled(b, bias->type(), 0)}, 0), nullptr,
                         s.input(Lstm::kHidden), s.input(Lstm::kCell)},
                        lstm.reverse, {});
}

Names write_gru(const Site& s, const Gru& gru) {
  return recurrent_node(s, "GRU",
                        {s.widened(Gru::kInputWeights), s.widened(Gru::kRecurrentWeights),
                         build::concat(s.e.b, {s.widened(Gru::kInputBias), s.widened(Gru::kRecurrentBias)}, 0), nullptr,
                         s.input(Gru::kHidden)},
                        gru.reverse, {{"linear_before_reset", gru.reset_after_matmul}});
}

Names write_svdf(const Site& s, const Svdf& svdf) { return write_decomposed(s, Svdf{.rank = svdf.rank}); }

// On rank 3, DFT's default axis is the same in every opset.
Name write_rfft(const Site& s, const Rfft& rfft) {
  // ONNX Runtime's DFT keeps only three or four digits unless the length is a power of two.
  constexpr uint64_t kLongestProduct = 2048;
  if (const Dim& size = s.input(0)->shape().back(); size.is_number()) {
    const auto length = static_cast<uint64_t>(size.number());
    if (!std::has_single_bit(length) && length <= kLongestProduct) return write_decomposed(s, rfft)[0];
  }
  Value* rows = build::reshape(s.e.b, s.input(0), {-1, s.input(0)->shape().back(), 1});
  const Name spectrum = s.e.op("DFT", {s.e.name(rows)}, {{"onesided", 1}});
  return s.e.op("Reshape", {spectrum, s.e.sizes(s.node.result()->shape())});
}

Names write_frames(const Site& s, const Frames& frames) { return write_decomposed(s, frames); }

Names write_detection(const Site& s, const DetectBoxes& detect) { return write_decomposed(s, detect); }

Names write_microscale(const Site& s, const Microscale& rounding) { return write_decomposed(s, rounding); }

}  // namespace

NodeWriters sequence_writers() {
  return {write_lstm, write_gru, write_svdf, write_frames, write_rfft, write_detection, write_microscale};
}

}  // namespace sprat::onnx
