#include <algorithm>

#include "ops/recurrent.h"
#include "quantize/converter.h"

// Integer LSTM and GRU. The gates are 16 bits wide inside the kernels, so only the states and weights need scales.

namespace sprat {
namespace {

bool accepts_recurrent(const Node& node, const Scheme& scheme, const Target& target) {
  const size_t first_weights = node.is<Lstm>() ? size_t{Lstm::kInputWeights} : size_t{Gru::kInputWeights};
  const auto is_known = [](const Value* input) { return input == nullptr || constant_behind(input) != nullptr; };
  return is_real(node.input(0)) && scheme.activations != ElementType::U8 && runs_as_integers(node, scheme, target) &&
         std::ranges::all_of(std::span(node.inputs()).subspan(first_weights), is_known);
}

// Quantizes one matrix and the bias that is added to its products, if there is one.
void quantize_gate(const Node& node, Converter& converter, const Type& input, size_t weights_at,
                   std::optional<size_t> bias_at, Values& operands) {
  const Format file = converter.job().target->format;
  WeightFormat format =
      WeightFormat::of(converter.scheme(), converter.settings(), file == Format::C || file == Format::Onnx);
  format.range = {std::max<int64_t>(format.range.low, -INT8_MAX), std::min<int64_t>(format.range.high, INT8_MAX)};
  const Value* bias = bias_at ? node.input(*bias_at) : nullptr;
  const RealLayer layer = RealLayer::of(*constant_behind(node.input(weights_at)), constant_behind(bias));
  const Type gates = fixed_storage(find_scheme("int16x8"), {-8, 8});
  const Type type = weight_type(layer, format, least_scales(layer, input, gates));
  operands[weights_at] = converter.constant(round_weights(layer, type, format), node.input(weights_at)->name());
  if (bias_at)
    operands[*bias_at] = converter.constant(quantize_bias(layer.bias, input, type), bias ? bias->name() : "");
}

// Calibration sees only the first and last cell, so there is room to spare. Runtimes take a power of two up to 64.
Type cell_storage(const Node& node, const Converter& converter) {
  constexpr float kLeastReach = 16, kMostReach = 64;
  const Interval seen = converter.statistics(*node.result(2))
                            .extremes()
                            .joined(converter.statistics(*node.input(Lstm::kCell)).extremes());
  const float reach = power_of_two_above(std::clamp(2 * seen.magnitude(), kLeastReach, kMostReach));
  return fixed_storage(find_scheme("int16x8"), {-reach, reach});
}

Values build_recurrent(const Node& node, Converter& converter) {
  const Type hidden = converter.planned_storage(*node.result());
  Values operands = {converter.quantized(node.input(0)), converter.stored_as(node.input(1), hidden)};
  const Type& x = operands[0]->type();
  if (node.is<Gru>()) {
    operands.resize(Gru::kInputs);
    quantize_gate(node, converter, x, Gru::kInputWeights, Gru::kInputBias, operands);
    quantize_gate(node, converter, hidden, Gru::kRecurrentWeights, Gru::kRecurrentBias, operands);
    return converter.add_many_as(std::vector{hidden, hidden}, node.attributes(), std::move(operands));
  }
  operands.resize(Lstm::kInputs);
  const Type cell = cell_storage(node, converter);
  operands[Lstm::kCell] = converter.stored_as(node.input(Lstm::kCell), cell);
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
    quantize_gate(node, converter, x, Lstm::kInputWeights + gate, Lstm::kBias + gate, operands);
    quantize_gate(node, converter, hidden, Lstm::kRecurrentWeights + gate, std::nullopt, operands);
  }
  return converter.add_many_as(std::vector{hidden, hidden, cell},
                               with_dynamic_range(node.attributes(), DynamicRange::Off), std::move(operands));
}

}  // namespace

std::vector<Handler> recurrent_handlers() {
  const std::vector<std::string_view> schemes = schemes_where([](const Scheme& scheme) { return scheme.is_integer(); });
  return {{"lstm", schemes, {}, accepts_recurrent, build_recurrent},
          {"gru", schemes, {}, accepts_recurrent, build_recurrent}};
}

}  // namespace sprat
