#include "ops/recurrent_lowering.h"

#include <algorithm>
#include <cmath>

#include "ops/conversion.h"
#include "ops/fixed_point.h"
#include "ops/function_tables.h"
#include "ops/lowering.h"
#include "ops/movement.h"
#include "ops/weighted_sums.h"
#include "runtime/generic/quantized_recurrent.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

using Slots = std::vector<Slot>;

// What an LSTM and a GRU have in common. Weights and biases come in parts of equal size, to be stacked.
struct RecurrentLayer {
  Slot x;
  Slot first_hidden;
  Slots input_weights;
  Slots recurrent_weights;
  Slots biases;
  bool reverse = false;

  int64_t units() const { return first_hidden.type.size(1); }
  int64_t part_rows() const { return input_weights[0].type.size(0); }

  template <class Test>
  bool all_weights(Test test) const {
    return std::ranges::all_of(input_weights, test, &Slot::type) &&
           std::ranges::all_of(recurrent_weights, test, &Slot::type);
  }
  int64_t rows_per_scale() const {
    const auto has_one = [](const Type& type) { return !type.is_quantized() || type.quantization->per_tensor(); };
    return all_weights(has_one) ? part_rows() : 1;
  }
  bool has_i8_weights() const {
    return all_weights([](const Type& type) { return type.element == ElementType::I8 && is_quantized_by_rows(type); });
  }
};

Slot without_scales(const Slot& slot) { return slot.view(slot.type.with_element(slot.type.element)); }

Slot stacked_parts(Program& program, Slots parts) {
  for (Slot& part : parts) part = without_scales(part);
  return parts.size() == 1 ? parts[0] : program.apply(Concat{}, parts);
}

Slot stacked_biases(Program& program, Slots parts, int64_t rows, ElementType element) {
  if (std::ranges::none_of(parts, &Slot::operator bool)) return {};
  for (Slot& part : parts) {
    if (!part) part = program.constant(Tensor::zeros({element, {rows}}));
    if (is_float(element)) part = as_f32(program, part);
    if (part.type.element != element) part = program.apply(Cast{element}, {without_scales(part)});
  }
  return stacked_parts(program, std::move(parts));
}

// Starts the hidden state, and gives the arguments that every kernel takes first.
std::vector<Argument> start_sequence(Program& program, const RecurrentLayer& layer) {
  const Ints sizes = layer.x.type.sizes();
  convert_into(program, layer.first_hidden, program.output(1));
  const sprat_sequence sequence = {checked_int32(sizes[0]), checked_int32(sizes[1]),
                                   checked_int32(sizes[2]), checked_int32(layer.units()),
                                   layer.reverse,           checked_int32(layer.rows_per_scale())};
  return {Record::of("sprat_sequence", sequence), layer.x, program.output(0), program.output(1)};
}

std::optional<int32_t> float_weights_format(const RecurrentLayer& layer, DynamicRange range) {
  const ElementType element = layer.input_weights[0].type.element;
  if (layer.x.type.element != ElementType::F32) return std::nullopt;
  if (layer.has_i8_weights()) return SPRAT_WEIGHTS_I8 + static_cast<int32_t>(range);
  if (!layer.all_weights([&](const Type& type) { return type.element == element; })) return std::nullopt;
  if (element == ElementType::F32) return SPRAT_WEIGHTS_F32;
  if (element == ElementType::F16) return SPRAT_WEIGHTS_F16;
  return element == ElementType::BF16 ? std::optional(SPRAT_WEIGHTS_BF16) : std::nullopt;
}

Slot compact_scales(Program& program, const RecurrentLayer& layer, const Slots& parts) {
  if (!layer.has_i8_weights()) return {};
  const auto count = static_cast<size_t>(2 * layer.part_rows() / layer.rows_per_scale());
  std::vector<float> all;
  for (const Slot& part : parts) {
    const std::vector<float> own = scales_and_zero_points(part.type);
    for (size_t i = 0; i < count; ++i) all.push_back(own[i % own.size()]);
  }
  return program.constant(Tensor::of(all));
}

std::vector<Argument> start_in_float(Program& program, const RecurrentLayer& layer, int32_t format, int64_t gates) {
  std::vector<Argument> arguments = start_sequence(program, layer);
  const int64_t longest = std::max(layer.x.type.size(2), layer.units());
  arguments.insert(
      arguments.end(),
      {format, stacked_parts(program, layer.input_weights), compact_scales(program, layer, layer.input_weights),
       stacked_biases(program, layer.biases, layer.part_rows(), ElementType::F32),
       stacked_parts(program, layer.recurrent_weights), compact_scales(program, layer, layer.recurrent_weights),
       format > SPRAT_WEIGHTS_I8 ? program.scratch({ElementType::I8, {longest}}) : Slot{},
       program.scratch({ElementType::F32, {gates * layer.units()}})});
  return arguments;
}

bool suits_integer_kernel(const RecurrentLayer& layer, const Program& program) {
  const Type &x = layer.x.type, &hidden = layer.first_hidden.type;
  const auto has_one_scale = [](const Type& type) { return type.is_quantized() && type.quantization->per_tensor(); };
  if (!has_one_scale(x) || !has_one_scale(hidden) || x.element != hidden.element || !layer.has_i8_weights())
    return false;
  if (!same_storage(hidden, program.output(0).type) || !same_storage(hidden, program.output(1).type)) return false;
  return x.element == ElementType::I8 || (x.element == ElementType::I16 && hidden.zero_point() == 0);
}

ElementType integer_bias_element(const RecurrentLayer& layer) {
  return layer.x.type.element == ElementType::I16 ? ElementType::I64 : ElementType::I32;
}

// The record and the table that take products to Q3.12, and no further than `limit` on either side.
std::vector<Argument> gate_scaling(Program& program, const RecurrentLayer& layer, const Type& vector,
                                   const Slots& parts, int32_t limit) {
  const Type gate = Type{}.with_quantization(ElementType::I16, 0x1p-12F, 0);
  const bool is_wide = vector.element == ElementType::I16;
  Ints table;
  for (const Slot& part : parts) {
    const Ints own = sum_scale_table(vector, part.type, gate, is_wide);
    for (int64_t i = 0; i < 3 * layer.part_rows() / layer.rows_per_scale(); ++i)
      table.push_back(own[i % std::ssize(own)]);
  }
  return {Record::of("sprat_sum_scaling", sprat_sum_scaling{vector.zero_point(), 0, -limit, limit - 1, 0, is_wide}),
          program.table(table)};
}

// `step` is the real value of 1 in the product that becomes the hidden state.
std::vector<Argument> start_in_integers(Program& program, const RecurrentLayer& layer, int32_t limit, double step) {
  const Type& hidden = layer.first_hidden.type;
  const std::vector<Argument> of_x = gate_scaling(program, layer, layer.x.type, layer.input_weights, limit);
  const std::vector<Argument> of_hidden = gate_scaling(program, layer, hidden, layer.recurrent_weights, limit);
  const FixedScale scale = to_fixed_scale(step / hidden.scale());
  const StoredRange range = stored_range({}, hidden);
  const sprat_hidden_scaling out = {hidden.element == ElementType::I8 ? SPRAT_STORED_I8 : SPRAT_STORED_I16,
                                    scale.multiplier,
                                    scale.shift,
                                    hidden.zero_point(),
                                    range.low,
                                    range.high};
  std::vector<Argument> arguments = start_sequence(program, layer);
  arguments.insert(arguments.end(),
                   {stacked_parts(program, layer.input_weights),
                    stacked_biases(program, layer.biases, layer.part_rows(), integer_bias_element(layer)), of_x[0],
                    of_x[1], stacked_parts(program, layer.recurrent_weights), of_hidden[0], of_hidden[1],
                    program.constant(sigmoid_table()), Record::of("sprat_hidden_scaling", out)});
  return arguments;
}

// Nothing unless the cell is as ops/recurrent.h says.
std::optional<sprat_cell_scaling> cell_scaling(const Type& cell, float clip) {
  if (cell.element != ElementType::I16 || !cell.is_quantized() || !cell.quantization->per_tensor()) return std::nullopt;
  const float octaves = std::log2(cell.scale()) + 12;
  if (cell.zero_point() != 0 || std::abs(octaves - std::round(octaves)) > 0.01F || std::abs(octaves) > 14)
    return std::nullopt;
  const auto shift = static_cast<int32_t>(std::round(octaves));
  const FixedScale kept = to_fixed_scale(0x1p-15), admitted = to_fixed_scale(0x1p-30 / cell.scale());
  const auto bound = static_cast<int32_t>(std::min<double>(double{clip} / cell.scale(), INT16_MAX));
  return sprat_cell_scaling{
      kept.multiplier,         kept.shift,          admitted.multiplier,           admitted.shift,
      3 << std::max(shift, 0), std::max(-shift, 0), clip > 0 ? -bound : INT16_MIN, clip > 0 ? bound : INT16_MAX};
}

}  // namespace

void lower_lstm(const Lstm& op, Program& program) {
  RecurrentLayer layer = {
      .x = program.input(Lstm::kX), .first_hidden = program.input(Lstm::kHidden), .reverse = op.reverse};
  for (size_t gate = 0; gate < Lstm::kGates; ++gate) {
    layer.input_weights.push_back(program.input(Lstm::kInputWeights + gate));
    layer.recurrent_weights.push_back(program.input(Lstm::kRecurrentWeights + gate));
    layer.biases.push_back(program.input(Lstm::kBias + gate));
  }
  const Slot first_cell = program.input(Lstm::kCell), cell = program.output(2);
  if (const std::optional<int32_t> format = float_weights_format(layer, op.dynamic_range)) {
    std::vector<Argument> arguments = start_in_float(program, layer, *format, 4);
    arguments.insert(arguments.end(), {cell, op.cell_clip > 0 ? op.cell_clip : kInfinity});
    convert_into(program, first_cell, cell);
    return program.call(SPRAT_KERNEL(sprat_lstm_f32), arguments);
  }
  const std::optional<sprat_cell_scaling> scaling = cell_scaling(cell.type, op.cell_clip);
  if (!scaling || !suits_integer_kernel(layer, program)) return;
  std::vector<Argument> arguments = start_in_integers(program, layer, 1 << 15, 0x1p-30);
  arguments.insert(arguments.end(), {cell, Record::of("sprat_cell_scaling", *scaling)});
  convert_into(program, first_cell, cell);
  program.call(SPRAT_KERNEL(sprat_lstm_quantized), arguments);
}

void lower_gru(const Gru& op, Program& program) {
  const RecurrentLayer layer = {program.input(Gru::kX),
                                program.input(Gru::kHidden),
                                {program.input(Gru::kInputWeights)},
                                {program.input(Gru::kRecurrentWeights)},
                                {program.input(Gru::kInputBias)},
                                op.reverse};
  const auto recurrent_bias = [&](ElementType element) {
    return stacked_biases(program, {program.input(Gru::kRecurrentBias)}, layer.part_rows(), element);
  };
  if (const std::optional<int32_t> format = float_weights_format(layer, DynamicRange::Off)) {
    std::vector<Argument> arguments = start_in_float(program, layer, *format, 6);
    arguments.insert(arguments.end(), {recurrent_bias(ElementType::F32), op.reset_after_matmul});
    return program.call(SPRAT_KERNEL(sprat_gru_f32), arguments);
  }
  // The new state is mixed with 8 more bits than it keeps, which must fit in 32.
  constexpr float kFinestScale = 0x1p-21F;
  if (!suits_integer_kernel(layer, program) || layer.first_hidden.type.scale() < kFinestScale) return;
  // Large terms of opposite sign are common, so only their sum saturates.
  std::vector<Argument> arguments = start_in_integers(program, layer, 1 << 29, 0x1p-22);
  const Slot reset =
      op.reset_after_matmul ? Slot{} : program.scratch(layer.first_hidden.type.with_shape({layer.units()}));
  arguments.insert(arguments.end(), {recurrent_bias(integer_bias_element(layer)), reset, op.reset_after_matmul});
  program.call(SPRAT_KERNEL(sprat_gru_quantized), arguments);
}

}  // namespace sprat
