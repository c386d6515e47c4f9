#include "prune/linear_fit.h"

#include <algorithm>
#include <cmath>

#include "ops/conversion.h"
#include "prune/removal.h"
#include "quantize/layer_plan.h"
#include "support/threads.h"

namespace sprat {
namespace {

// Not the raw sums that ONNX's integer products give.
bool has_short_integers(const Type& type) {
  return type.is_quantized() && type.quantization->per_tensor() &&
         (type.element == ElementType::I8 || type.element == ElementType::U8 || type.element == ElementType::I16);
}

Matrix weight_rows(const RealLayer& layer) {
  Matrix rows(layer.channels(), layer.depth());
  for (int64_t c = 0; c < layer.channels(); ++c) std::ranges::copy(layer.row(c), rows[c]);
  return rows;
}

// Whether they differ by no more than float rounding, or a step of the result's integers.
bool meets_targets(const Matrix& outputs, const Examples& examples, const Type& result) {
  constexpr float kRounding = 1e-5F;
  float largest = 0, worst = 0;
  for (int64_t c = 0; c < outputs.rows(); ++c) {
    for (int64_t i = 0; i < outputs.columns(); ++i) {
      const auto clamped = [&](float real) { return std::clamp(real, examples.limits.low, examples.limits.high); };
      largest = std::max(largest, std::abs(examples.targets[c][i]));
      worst = std::max(worst, std::abs(clamped(outputs[c][i]) - clamped(examples.targets[c][i])));
    }
  }
  return worst <= (result.is_quantized() ? result.scale() : kRounding * largest);
}

// A clamp hides some errors, and which ones changes with the weights, so one least-squares step is not the end.
void fit_rows(RealLayer& layer, int64_t first, const Examples& examples) {
  constexpr int kRounds = 3;
  const int64_t rows = examples.targets.rows(), depth = layer.depth();
  const std::span<float> bias = std::span(layer.bias).subspan(first, rows);
  const Matrix weights(rows, depth);
  for (int64_t c = 0; c < rows; ++c) std::ranges::copy(layer.row(first + c), weights[c]);
  const Tuning tuning;
  // The first round only moves the bias, by what the lost channels gave on average.
  for (int round = 0; round <= kRounds; ++round) {
    Regression regression(examples, weights, bias, tuning);
    if (round > 0) regression.refit();
    std::ranges::copy(regression.bias_for(regression.weights(), true), bias.begin());
    for (int64_t c = 0; c < rows; ++c) {
      for (int64_t k = 0; k < depth; ++k) weights[c][regression.order()[k]] = regression.weights()[c][k];
    }
  }
  for (int64_t c = 0; c < rows; ++c) std::copy_n(weights[c], depth, &layer.weights[(first + c) * depth]);
}

Tensor stored_weights(const RealLayer& layer, const Node& node, const LinearPart& part) {
  const Type &old = constant_behind(node.input(part.weights))->type(), &data = node.input(part.data)->type();
  if (!old.is_quantized()) return Tensor::from_reals(old, layer.weights);
  const WeightFormat format = {{old.lowest() < 0 ? -old.highest() : 0, old.highest()}, !old.quantization->per_tensor()};
  const std::vector<float> least =
      data.is_quantized() ? least_scales(layer, data, node.result()->type()) : std::vector<float>();
  return round_weights(layer, weight_type(layer, format, least), format);
}

Tensor stored_bias(const RealLayer& layer, const Node& node, const LinearPart& part) {
  const Value* data = node.input(part.bias_data);
  const Type& weights = constant_behind(node.input(part.bias_weights))->type();
  // Between conversions, as ONNX writes integer layers, the scales are related in the same way.
  const Tensor* old = constant_behind(node.input(part.bias));
  if (const Node* widening = data->producer_if<Dequantize>(); widening && old && old->type().is_quantized())
    data = widening->input(0);
  const bool is_integer = data->type().is_quantized() && data->type().quantization->per_tensor();
  return is_integer && weights.is_quantized() ? quantize_bias(layer.bias, data->type(), weights)
                                              : Tensor::of(layer.bias);
}

}  // namespace

bool can_refit(const Node& node, const LinearPart& part) {
  const Tensor* weights = constant_behind(node.input(part.weights));
  if (weights == nullptr || weights->element_count() == 0) return false;
  if (node.input(part.bias) != nullptr && constant_behind(node.input(part.bias)) == nullptr) return false;
  const Quantization* grid = weights->type().quantization.get();
  if (grid != nullptr && (grid->axis > 0 || grid->block_size > 0)) return false;
  const Value *data = node.input(part.data), *result = node.result();
  return (is_real(data) && is_real(result)) || (has_short_integers(data->type()) && has_short_integers(result->type()));
}

Matrix outputs_of(const RealLayer& layer, const Matrix& inputs, int64_t groups) {
  const int64_t width = layer.channels() / groups, depth = layer.depth();
  const Matrix weights = weight_rows(layer);
  Matrix outputs(layer.channels(), inputs.columns());
  for (int64_t c = 0; c < layer.channels(); ++c) std::fill_n(outputs[c], outputs.columns(), layer.bias[c]);
  for (int64_t group = 0; group < groups; ++group) {
    add_product(outputs.row_range(group * width, width), weights.row_range(group * width, width),
                inputs.row_range(group * depth, depth));
  }
  return outputs;
}

void refit_part(Node& node, const LinearPart& part, const Examples& examples, int64_t groups) {
  RealLayer layer = RealLayer::of(*constant_behind(node.input(part.weights)), constant_behind(node.input(part.bias)));
  if (meets_targets(outputs_of(layer, examples.inputs, groups), examples, node.result()->type())) return;
  const int64_t width = layer.channels() / groups, depth = layer.depth();
  parallel_ranges(groups, 1, [&](int64_t group, int64_t /*end*/) {
    fit_rows(layer, group * width,
             {examples.inputs.row_range(group * depth, depth), examples.targets.row_range(group * width, width),
              examples.limits, examples.input_step});
  });
  const auto is_finite = [](float real) { return std::isfinite(real); };
  if (!std::ranges::all_of(layer.weights, is_finite) || !std::ranges::all_of(layer.bias, is_finite)) return;
  replace_constant(node, part.weights, stored_weights(layer, node, part));
  replace_constant(node, part.bias, stored_bias(layer, node, part));
}

}  // namespace sprat
