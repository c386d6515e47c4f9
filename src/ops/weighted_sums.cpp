#include "ops/weighted_sums.h"

#include "ops/define.h"
#include "ops/fixed_point.h"
#include "ops/lowering.h"
#include "runtime/generic/convolution.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

Record convolution_record(const WeightedSums& layer) {
  const Type& input = layer.input.type;
  const int64_t images = input.size(0);
  return Record::of(
      "sprat_convolution",
      sprat_convolution{checked_int32(images), checked_int32(input.size(input.rank() - 1)),
                        checked_int32(layer.weights.type.size(0)), checked_int32(layer.groups),
                        checked_int32(images / layer.weight_sets), checked_int32(layer.weights.type.element_count())});
}

// Every kernel of convolution.h starts with the same arguments.
void call_convolution(Program& program, const Kernel& kernel, const WeightedSums& layer,
                      const std::vector<Argument>& rest) {
  const Type pixel = {ElementType::F32, {1, 1, 1, 1}};
  const WindowRecords window = layer.window ? *layer.window : window_records({}, {1, 1}, pixel, pixel);
  std::vector<Argument> arguments = {
      convolution_record(layer), window.down, window.across, layer.input, layer.weights, layer.bias, layer.result};
  arguments.insert(arguments.end(), rest.begin(), rest.end());
  program.call(kernel, std::move(arguments));
}

void lower_compact_sums(WeightedSums layer, Program& program) {
  const Type& weights = layer.weights.type;
  const Quantization& quantization = *weights.quantization;
  const bool is_signed = weights.element == ElementType::I8;
  const auto [low, high] = layer.activation;
  const Slot scales = program.constant(Tensor::of(scales_and_zero_points(weights)));
  if (!layer.window && quantization.block_size > 0 && quantization.axis == 1) {
    program.call(is_signed ? SPRAT_KERNEL(sprat_block_product_i8) : SPRAT_KERNEL(sprat_block_product_u8),
                 {convolution_record(layer), layer.input, layer.weights, layer.bias, layer.result, low, high, scales,
                  quantization.block_size});
  }
  if (!is_quantized_by_rows(weights)) return;
  const int step = quantization.scales.size() > 1 ? 2 : 0;
  if (layer.dynamic_range == DynamicRange::Off || !is_signed) {
    call_convolution(program, is_signed ? SPRAT_KERNEL(sprat_convolve_f32_i8) : SPRAT_KERNEL(sprat_convolve_f32_u8),
                     layer, {low, high, scales, step});
    return;
  }
  const Slot reals = layer.input;
  const int64_t images = reals.type.size(0);
  const Slot ranges = program.scratch({ElementType::F32, {images, 2}});
  layer.input = program.scratch(reals.type.with_element(ElementType::I8));
  program.call(SPRAT_KERNEL(sprat_quantize_by_range),
               {reals, layer.input, ranges, images, reals.type.element_count() / images,
                layer.dynamic_range == DynamicRange::Asymmetric});
  call_convolution(program, SPRAT_KERNEL(sprat_convolve_by_range), layer, {low, high, scales, step, ranges});
}

void lower_float_sums(const WeightedSums& layer, Program& program) {
  using enum ElementType;
  const ElementType weights = layer.weights.type.element;
  if (layer.weights.type.is_quantized() && size_of(weights) == 1) return lower_compact_sums(layer, program);
  const Kernel kernel = weights == F32    ? SPRAT_KERNEL(sprat_convolve_f32)
                        : weights == F16  ? SPRAT_KERNEL(sprat_convolve_f32_f16)
                        : weights == BF16 ? SPRAT_KERNEL(sprat_convolve_f32_bf16)
                                          : Kernel{};
  if (kernel) call_convolution(program, kernel, layer, {layer.activation.low, layer.activation.high});
}

Kernel integer_convolution(ElementType input, ElementType weights, ElementType result) {
  using enum ElementType;
  if (input == I8 && weights == I8 && result == I16) return SPRAT_KERNEL(sprat_convolve_i8_to_i16);
  if (input != result) return {};
  if (input == I8 && weights == I8) return SPRAT_KERNEL(sprat_convolve_i8);
  if (input == U8 && weights == U8) return SPRAT_KERNEL(sprat_convolve_u8);
  if (input == U8 && weights == I8) return SPRAT_KERNEL(sprat_convolve_u8_i8);
  if (input == I16 && weights == I8) return SPRAT_KERNEL(sprat_convolve_i16_i8);
  if (input == I16 && weights == I16) return SPRAT_KERNEL(sprat_convolve_i16);
  return {};
}

void lower_integer_sums(const WeightedSums& layer, Program& program) {
  const Type &input = layer.input.type, &weights = layer.weights.type, &result = layer.result.type;
  const Kernel kernel = integer_convolution(input.element, weights.element, result.element);
  if (!kernel || !is_quantized_by_rows(weights)) return;
  if (!input.quantization->per_tensor() || !result.quantization->per_tensor()) return;
  const Slot& bias = layer.bias;
  if (bias && bias.type.element != ElementType::I32 && bias.type.element != ElementType::I64) return;
  const bool is_wide = has_wide_sums(input, bias ? &bias.type : nullptr);
  const SumScaling scaling = sum_scaling(program, input, weights, result, layer.activation, is_wide);
  call_convolution(program, kernel, layer, {scaling.record, scaling.table});
}

}  // namespace

void lower_weighted_sums(const WeightedSums& layer, Program& program) {
  if (layer.input.type.is_quantized()) return lower_integer_sums(layer, program);
  if (layer.input.type.element != ElementType::F32) return;
  if (layer.bias && layer.bias.place != Slot::Place::Constant && layer.bias.type.element != ElementType::F32) return;
  WeightedSums widened = layer;
  widened.bias = as_f32(program, layer.bias);
  lower_float_sums(widened, program);
}

bool has_wide_sums(const Type& input, const Type* bias) {
  return bias != nullptr ? bias->element == ElementType::I64 : input.element == ElementType::I16;
}

bool is_quantized_by_rows(const Type& weights) {
  return weights.is_quantized() && weights.quantization->axis <= 0 && weights.quantization->block_size == 0;
}

std::vector<float> scales_and_zero_points(const Type& weights) {
  const Quantization& quantization = *weights.quantization;
  std::vector<float> pairs;
  for (size_t i = 0; i < quantization.scales.size(); ++i) {
    pairs.insert(pairs.end(), {quantization.scales[i], static_cast<float>(quantization.zero_points[i])});
  }
  return pairs;
}

Ints sum_scale_table(const Type& input, const Type& weights, const Type& result, bool is_wide) {
  constexpr int32_t kLargestWideShift = 14;
  const std::vector<FixedScale> scales = channel_scales(input, weights, result);
  const Ints& zero_points = weights.quantization->zero_points;
  Ints table;
  for (size_t i = 0; i < std::min(scales.size(), zero_points.size()); ++i) {
    if (is_wide && scales[i].shift > kLargestWideShift) unsupported("its result's scale is too fine for its inputs'");
    table.insert(table.end(), {scales[i].multiplier, scales[i].shift, zero_points[i]});
  }
  return table;
}

SumScaling sum_scaling(Program& program, const Type& input, const Type& weights, const Type& result,
                       const Activation& activation, bool is_wide) {
  const Ints table = sum_scale_table(input, weights, result, is_wide);
  const StoredRange range = stored_range(activation, result);
  return {Record::of("sprat_sum_scaling", sprat_sum_scaling{input.zero_point(), result.zero_point(), range.low,
                                                            range.high, table.size() > 3 ? 3 : 0, is_wide}),
          program.table(table)};
}

void expect_weights(const Type& input, const Type& weights, const Type* bias, const Dim& outputs) {
  if (input.element == ElementType::Bool) malformed("it cannot take bool");
  if (input.is_quantized()) {
    if (!weights.is_quantized()) malformed("its input is quantized, but its weights are not");
  } else if (input.element == ElementType::F32 && weights.element != ElementType::F64) {
    expect_real(weights);
  } else {
    expect_same_element(input, weights);
  }
  if (bias == nullptr) return;
  expect_shape(*bias, {outputs}, "the bias");
  if (is_float(input.element)) expect_real(*bias);
  if (is_float(bias->element) && !is_float(input.element)) malformed("its input has integers, but its bias has floats");
}

}  // namespace sprat
