#include <algorithm>
#include <cmath>

#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/queries.h"
#include "ops/recurrent.h"
#include "quantize/converter.h"
#include "quantize/narrow_weights.h"
#include "support/error.h"

// Schemes that shrink the weights and keep float activations.

namespace sprat {
namespace {

// Below this, the scales and conversions take more room than is saved.
constexpr int64_t kFewestCompactElements = 64;

Tensor halved(const Tensor& tensor, ElementType element) {
  constexpr float kLargestHalf = 65504;
  const std::vector<float> reals = tensor.to_reals();
  const bool overflows =
      std::ranges::any_of(reals, [](float x) { return std::isfinite(x) && std::abs(x) > kLargestHalf; });
  return element == ElementType::F16 && overflows ? tensor
                                                  : Tensor::from_reals(tensor.type().with_element(element), reals);
}

Tensor compacted(const Tensor& tensor, const Converter& converter, bool allows_per_channel) {
  if (is_float(converter.scheme().weights)) return halved(tensor, converter.scheme().weights);
  if (const auto narrow = NarrowFormat::of(converter.scheme(), converter.settings(), converter.job().effort))
    return round_narrow(tensor, *narrow);
  const WeightFormat format = WeightFormat::of(converter.scheme(), converter.settings(), allows_per_channel);
  const RealLayer layer = RealLayer::of(tensor, nullptr);
  return round_weights(layer, weight_type(layer, format, {}), format);
}

bool accepts_compact_layer(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  return has_constant_weights(node) && node.input(1)->type().element_count() >= kFewestCompactElements;
}

// How the target's runtime quantizes the layer's inputs.
DynamicRange dynamic_range_for(const Node& node, const Tensor& weights, const Converter& converter) {
  const Target& target = *converter.job().target;
  // TFLite Micro cannot.
  if (converter.scheme().kind != Scheme::Kind::Dynamic ||
      (target.format == Format::Tflite && target.is_microcontroller))
    return DynamicRange::Off;
  if (weights.type().quantization->block_size != 0) return DynamicRange::Off;
  // LiteRT has another kernel for a convolution whose filters all have the same scale.
  const std::vector<float>& scales = weights.type().quantization->scales;
  const bool has_one_scale = std::ranges::count(scales, scales[0]) == std::ssize(scales);
  return has_one_scale && node.is<Conv>() && !is_depthwise(node) ? DynamicRange::Symmetric : DynamicRange::Asymmetric;
}

Values build_compact_layer(const Node& node, Converter& converter) {
  // onert would take the first scale for all.
  const bool needs_one_scale = converter.scheme().kind == Scheme::Kind::Dynamic && node.is<FullyConnected>() &&
                               converter.job().target->format == Format::Circle;
  const Tensor weights = compacted(*constant_behind(node.input(1)), converter, !needs_one_scale);
  Values operands = {converter.unchanged(node.input(0)), converter.constant(weights, node.input(1)->name())};
  if (node.input(2) != nullptr) operands.push_back(converter.unchanged(node.input(2)));
  const DynamicRange range = dynamic_range_for(node, weights, converter);
  return converter.rebuild(node, with_dynamic_range(node.attributes(), range), std::move(operands));
}

bool is_large_constant(const Value* value) {
  if (!is_real(value) || value->constant() == nullptr || value->rank() < 2) return false;
  const std::span<const float> reals = value->constant()->values<float>();
  return std::ssize(reals) >= kFewestCompactElements &&
         std::ranges::all_of(reals, [](float x) { return std::isfinite(x); });
}

bool accepts_matrices(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  return std::ranges::any_of(node.inputs(), is_large_constant);
}

Value* widened(Converter& converter, Value* value) {
  if (is_real(value)) return value;
  return value->type().is_quantized() ? converter.add(Dequantize{}, {value})
                                      : converter.add(Cast{ElementType::F32}, {value});
}

// For operators whose kernels take only floats: the matrices are widened at run time.
Values build_with_matrices(const Node& node, Converter& converter) {
  Values operands;
  for (const Value* input : node.inputs()) {
    operands.push_back(
        is_large_constant(input)
            ? widened(converter, converter.constant(compacted(*input->constant(), converter, true), input->name()))
            : converter.unchanged(input));
  }
  return converter.rebuild(node, node.attributes(), std::move(operands));
}

// Only the rows that are picked are widened.
Values build_compact_table(const Node& node, Converter& converter) {
  const Value& table = *node.input(0);
  Tensor stored = compacted(*table.constant(), converter, false);
  if (stored.type().is_quantized() && (!stored.type().quantization->per_tensor() || stored.type().highest() <= 7)) {
    Value* reals = widened(converter, converter.constant(std::move(stored), table.name()));
    return converter.rebuild(node, node.attributes(), {reals, converter.unchanged(node.input(1))});
  }
  Value* rows = converter.add(
      node.attributes(), {converter.constant(std::move(stored), table.name()), converter.unchanged(node.input(1))});
  return {widened(converter, rows)};
}

}  // namespace

bool has_constant_weights(const Node& node) {
  const Tensor* weights = node.traits().has_weights ? constant_behind(node.input(1)) : nullptr;
  return weights != nullptr && weights->element_count() > 0 && is_real(node.input(0)) &&
         (node.input(2) == nullptr || constant_behind(node.input(2)) != nullptr);
}

Attributes with_dynamic_range(const Attributes& attributes, DynamicRange range) {
  const auto changed = [range](auto layer) {
    layer.dynamic_range = range;
    return Attributes(layer);
  };
  if (const auto* conv = attributes.get_if<Conv>()) return changed(*conv);
  if (const auto* dense = attributes.get_if<FullyConnected>()) return changed(*dense);
  if (const auto* lstm = attributes.get_if<Lstm>()) return changed(*lstm);
  if (const auto* svdf = attributes.get_if<Svdf>()) return changed(*svdf);
  return attributes;
}

std::vector<Handler> compact_handlers() {
  using enum OptionDeclaration::Kind;
  const std::vector<std::string_view> schemes = schemes_where([](const Scheme& scheme) {
    return scheme.kind == Scheme::Kind::Dynamic || scheme.kind == Scheme::Kind::Weights;
  });
  const OptionDeclaration block_size = {
      "block-size", Integer, "0", "How many weights of a matrix's row share a scale; 0 for the whole row", "", 0, 4096};
  std::vector<Handler> handlers = {
      {"weighted",
       {},
       {{"per-channel", Choice, "auto", "Whether signed weights have a scale for each output channel", "on|off"},
        {"weight-bits", Integer, "auto", "The width of integer weights", "", 4, 16},
        {"equalize", Choice, "auto", "Which ranges are evened out between the channels of a layer's result",
         "activations|weights|off"},
        {"smooth", Real, "auto", "SmoothQuant's strength, such as 0.5, for fully connected layers; off unless given",
         "", 0, 1},
        {"palette", Choice, "auto",
         "For C, the width of indices into a palette of weights; search meets --flash or --min-snr",
         "2|3|4|5|6|7|search|off"}}},
      {"weighted", schemes, {block_size}, accepts_compact_layer, build_compact_layer},
      {"gather", schemes, {block_size}, accepts_matrices, build_compact_table},
  };
  for (const std::string_view name : {"matmul", "lstm", "gru"}) {
    handlers.push_back({name, schemes, {}, accepts_matrices, build_with_matrices});
  }
  return handlers;
}

}  // namespace sprat
