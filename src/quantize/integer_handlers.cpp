#include <algorithm>
#include <cmath>

#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/program.h"
#include "ops/queries.h"
#include "quantize/converter.h"
#include "support/error.h"
#include "targets/kernels.h"

namespace sprat {
namespace {

// Tries the operator's own lowering, on harmless scales.
bool has_integer_form(const Node& node, const Scheme& scheme, const ScaleRule& rule) {
  const Type common = activation_storage(scheme, {-4, 4});
  const Type own = rule.kind == ScaleRule::Kind::Fixed ? fixed_storage(scheme, {rule.low, rule.high}) : common;
  std::vector<Type> inputs, results;
  for (const Value* input : node.inputs()) {
    inputs.push_back(is_real(input) ? input->type().with_storage_of(common) : input ? input->type() : Type{});
  }
  for (const Value* result : node.results()) {
    results.push_back(is_real(result) ? result->type().with_storage_of(own) : result->type());
  }
  const auto is_static = [](const Type& type) { return type.is_static(); };
  if (!node.op().lower || !std::ranges::all_of(inputs, is_static) || !std::ranges::all_of(results, is_static))
    return true;
  std::vector<Program::Source> sources;
  for (size_t i = 0; i < inputs.size(); ++i) sources.push_back({node.input(i) != nullptr ? &inputs[i] : nullptr});
  try {
    const Program program(node.attributes(), sources, results);
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
    return false;
  }
}

bool compares_with_infinity(const Node& node) {
  const auto has_infinity = [](const Value* input) {
    const Tensor* constant = constant_behind(input);
    return constant != nullptr && std::ranges::any_of(constant->to_reals(), [](float x) { return std::isinf(x); });
  };
  return node.is<Binary>() && is_comparison(node.as<Binary>().kind) && std::ranges::any_of(node.inputs(), has_infinity);
}

bool accepts_by_rule(const Node& node, const Scheme& scheme, const Target& target) {
  const ScaleRule rule = node.op().scales(node.attributes());
  if (rule.kind == ScaleRule::Kind::FloatOnly || std::ranges::none_of(node.inputs(), is_real)) return false;
  if (compares_with_infinity(node)) return false;
  return runs_as_integers(node, scheme, target) && (node.traits().moves_data || has_integer_form(node, scheme, rule));
}

Values build_by_rule(const Node& node, Converter& converter) {
  const bool shares = node.op().scales(node.attributes()).kind == ScaleRule::Kind::Same && is_real(node.result());
  Values operands;
  for (const Value* input : node.inputs()) {
    operands.push_back(!is_real(input) ? converter.unchanged(input)
                       : shares        ? converter.stored_as(input, converter.planned_storage(*node.result()))
                                       : converter.quantized(input));
  }
  return converter.rebuild(node, node.attributes(), std::move(operands));
}

// The runtimes' 16-bit PRELU takes its slopes as bytes.
Values build_prelu(const Node& node, Converter& converter) {
  const Tensor* slopes = constant_behind(node.input(1));
  const bool needs_bytes = converter.scheme().activations == ElementType::I16 && uses_builtins(*converter.job().target);
  if (!needs_bytes || slopes == nullptr) return build_by_rule(node, converter);
  Interval range = {0, 0};
  for (const float slope : slopes->to_reals()) range = range.joined({slope, slope});
  const Type bytes = activation_storage(find_scheme("int8"), range);
  return converter.rebuild(node, node.attributes(),
                           {converter.quantized(node.input(0)), converter.stored_as(node.input(1), bytes)});
}

bool accepts_never(const Node& /*node*/, const Scheme& /*scheme*/, const Target& /*target*/) { return false; }

bool accepts_quantize(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  return is_real(node.input(0)) && node.result()->type().quantization->per_tensor();
}

// The source's own Quantize vanishes once its input is made in that type.
Values build_quantize(const Node& node, Converter& converter) {
  const Value* twin = converter.twin_of(*node.input(0));
  if (twin != nullptr && twin->type().is_quantized())
    return {converter.stored_as(node.input(0), node.result()->type())};
  return converter.rebuild(node, node.attributes(), {converter.unchanged(node.input(0))});
}

bool accepts_layer(const Node& node, const Scheme& scheme, const Target& target) {
  return has_constant_weights(node) && runs_as_integers(node, scheme, target);
}

// Weights that were trained on an integer grid stay on it.
bool keeps_own_grid(const Type& weights, const Scheme& scheme) {
  if (!weights.is_quantized() || weights.element != scheme.weights || scheme.power_of_two) return false;
  const Quantization& grid = *weights.quantization;
  const bool is_centred = std::ranges::count(grid.zero_points, 0) == std::ssize(grid.zero_points);
  return grid.block_size == 0 &&
         (weights.element == ElementType::U8 ? grid.per_tensor() : is_centred && grid.axis <= 0);
}

std::vector<float> input_means(const Node& node, const Converter& converter) {
  const Value& input = *node.input(0);
  const ValueStatistics& seen = converter.statistics(input);
  std::vector<float> means;
  if (statistics_axis(input, converter.job().target->layout) != channel_axis(node)) return means;
  for (const ChannelStatistics& channel : seen.channels) {
    means.push_back(static_cast<float>(channel.sum_of_means / static_cast<double>(seen.samples)));
  }
  return means;
}

Values build_layer(const Node& node, Converter& converter) {
  const Settings& settings = converter.settings();
  const bool is_careful = converter.job().effort != Effort::Fast;
  const WeightFormat format = WeightFormat::of(converter.scheme(), settings, true);
  Value* input = converter.quantized(node.input(0));
  const Tensor& given = *constant_behind(node.input(1));
  RealLayer layer = RealLayer::of(given, constant_behind(node.input(2)));
  const std::vector<float> least = least_scales(layer, input->type(), converter.planned_storage(*node.result()));

  bool is_trained = keeps_own_grid(given.type(), converter.scheme()) && given.type().highest() <= format.range.high;
  for (size_t c = 0; is_trained && c < least.size(); ++c) {
    const std::vector<float>& scales = given.type().quantization->scales;
    is_trained = scales[c % scales.size()] >= least[c];
  }
  const Tensor weights = is_trained ? given : round_weights(layer, weight_type(layer, format, least), format);
  const bool corrects_bias = !is_trained && settings.is_on("bias-correction", is_careful);
  const bool compensates =
      !is_trained && settings.choice("rounding", is_careful ? "compensated" : "nearest") != "nearest";
  if (corrects_bias && !converter.will_fit()) {
    if (const std::vector<float> means = input_means(node, converter); !means.empty())
      correct_bias(layer, weights, means);
  }

  const Attributes attributes = with_dynamic_range(node.attributes(), DynamicRange::Off);
  Value* bias = converter.constant(quantize_bias(layer.bias, input->type(), weights.type()),
                                   node.input(2) ? node.input(2)->name() : "");
  Values results =
      converter.rebuild(node, attributes, {input, converter.constant(weights, node.input(1)->name()), bias});
  if (compensates || corrects_bias)
    converter.fit_later({&node, results[0]->producer(), format, compensates, corrects_bias});
  return results;
}

}  // namespace

bool runs_as_integers(const Node& node, const Scheme& scheme, const Target& target) {
  if (has_unsafe_integer_kernel(target, node)) return false;
  const Number number = number_of(activation_storage(scheme, {-1, 1}));
  return can_run(target, kernel_name(node), number) || runs_as_table(target, node, number);
}

std::vector<Handler> integer_handlers() {
  using enum OptionDeclaration::Kind;
  const std::vector<std::string_view> schemes = schemes_where([](const Scheme& scheme) { return scheme.is_integer(); });
  return {
      {"",
       schemes,
       {{"observer", Choice, "auto", "How a range is chosen; auto is minmax at fast effort, else mse",
         "minmax|moving-average|percentile|kl|mse"},
        {"percentile", Real, "99.99", "The share of values that the percentile observer keeps at each end", "", 50,
         100},
        {"range", Interval, "auto", "The real range of a layer's result, in place of what was observed", "", 0, 0,
         true},
        {"bits", Choice, "auto", "The width of activations", "8|16", 0, 0, true}},
       accepts_by_rule,
       build_by_rule},
      {"weighted",
       schemes,
       {{"rounding", Choice, "auto", "Whether later weights make up for the rounding of earlier ones",
         "nearest|compensated"},
        {"bias-correction", Choice, "auto", "Whether the bias cancels the mean error of each channel", "on|off"}},
       accepts_layer,
       build_layer},
      {"prelu", schemes, {}, nullptr, build_prelu},
      {"quantize", schemes, {}, accepts_quantize, build_quantize},
      {"dequantize", schemes, {}, accepts_never},
      {"cast", schemes, {}, accepts_never},
      {"svdf", schemes, {}, accepts_never},
  };
}

}  // namespace sprat
