#include <algorithm>
#include <cmath>

#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/qdq/rules.h"
#include "targets/kernels.h"

namespace sprat {
namespace {

// y = x * gain + shift, for each output channel of a layer.
struct ChannelLine {
  std::vector<double> gains;
  std::vector<double> shifts;
  int64_t axis = 0;

  // Takes a Reshape or an operation with a constant. False if it is not such a line.
  bool append(const Node& node) {
    if (const auto step = as_constant_operation(&node)) return append(*step);
    axis = axis_after_reshape(node.input(0)->shape(), axis, node.result()->shape()).value_or(-1);
    return axis >= 0;
  }

  bool append(const ConstantOperation& step) {
    using enum BinaryKind;
    const auto values = values_along(*step.constant->constant(), step.x->shape(), axis);
    const bool is_product = step.kind == Mul || (step.kind == Div && !step.constant_is_first);
    if (!values || !step.activation.is_none() || !(is_product || step.kind == Add || step.kind == Sub)) return false;
    for (size_t i = 0; i < gains.size(); ++i) {
      const double value = (*values)[i];
      const bool negates = step.kind == Sub && step.constant_is_first;
      const double gain = step.kind == Mul ? value : step.kind == Div ? 1 / value : negates ? -1 : 1;
      gains[i] *= gain;
      shifts[i] = shifts[i] * gain + (is_product ? 0 : step.kind == Add || negates ? value : -value);
    }
    return true;
  }
};

const Tensor* constant_behind_conversion(const Value* value) {
  const Node* dequantize = value->producer_if<Dequantize>();
  return (dequantize != nullptr ? dequantize->input(0) : value)->constant();
}

// The same integers, whose rows stand for `gains` times as much. A negative gain turns the row's sign.
std::optional<Tensor> with_row_gains(const Tensor& weights, const std::vector<double>& gains) {
  if (std::ranges::all_of(gains, [](double gain) { return gain == 1; })) return weights;
  const Quantization& old = *weights.type().quantization;
  Quantization scaled = {.axis = 0, .bits = old.bits};
  Ints stored = weights.to_ints();
  const size_t depth = stored.size() / gains.size();
  for (size_t row = 0; row < gains.size(); ++row) {
    const size_t own = old.per_tensor() ? 0 : row;
    scaled.scales.push_back(static_cast<float>(old.scales[own] * std::abs(gains[row])));
    scaled.zero_points.push_back(old.zero_points[own]);
    if (!std::isnormal(scaled.scales.back())) return std::nullopt;
    if (gains[row] > 0) continue;
    for (int64_t& weight : std::span(stored).subspan(row * depth, depth)) {
      weight = 2 * old.zero_points[own] - weight;
      if (weight < weights.type().lowest() || weight > weights.type().highest()) return std::nullopt;
    }
  }
  return Tensor::from_ints(weights.type().with_quantization(weights.type().element, std::move(scaled)), stored);
}

// Empty if it does not fit the accumulator.
std::optional<Tensor> integer_bias(const std::vector<double>& bias, const Type& input, const Type& weights) {
  const Quantization& rows = *weights.quantization;
  Quantization scales = {rows.scales, Ints(rows.scales.size()), rows.axis};
  for (float& scale : scales.scales) scale *= input.scale();
  const bool is_wide = input.element == ElementType::I16;
  Ints stored;
  for (size_t i = 0; i < bias.size(); ++i) {
    const float scale = scales.scales[rows.per_tensor() ? 0 : i];
    if (!std::isnormal(scale) || !(std::abs(bias[i] / scale) < (is_wide ? 0x1p46 : 0x1p30))) return std::nullopt;
    stored.push_back(std::llround(bias[i] / scale));
  }
  const Type type = {is_wide ? ElementType::I64 : ElementType::I32, {std::ssize(bias)}};
  return Tensor::from_ints(type.with_quantization(type.element, std::move(scales)), stored);
}

// The quantized type that spans a fixed range, as TFLite wants it.
Type spanning(const ScaleRule& rule, const Type& like) {
  if (like.element == ElementType::I16) return like.with_quantization(like.element, 1.0F / 32768, 0);
  const float step = (rule.high - rule.low) / 256;
  return like.with_quantization(like.element, step,
                                std::min(like.lowest() - std::lround(rule.low / step), like.highest()));
}

// Builds the integer form of what one Quantize node reads. Each function gives null if there is none.
class IntegerForm {
 public:
  IntegerForm(Rewriter& rewriter, const Type& wanted, bool prefers_signed)
      : b_(rewriter), prefers_signed_(prefers_signed), result_(working_type(wanted)) {}

  // Batch norm and biases after the layer go into its scales and its bias.
  Value* of_layer(const Value* value) {
    const Node* layer = sole_producer(value);
    std::vector<const Node*> steps;
    while (layer != nullptr && (layer->is<Reshape>() || as_constant_operation(layer))) {
      steps.push_back(layer);
      layer = sole_producer(layer->is<Reshape>() ? layer->input(0) : as_constant_operation(layer)->x);
    }
    if (layer == nullptr || !layer->traits().has_weights || integers_behind(layer->input(0)) == nullptr) return nullptr;
    const Tensor* given = constant_behind_conversion(layer->input(1));
    if (given == nullptr || !suits_as_weights(given->type())) return nullptr;
    if (!steps.empty() && !layer->attributes().find<Activation>()->is_none()) return nullptr;

    const int64_t channels = given->type().size(0);
    ChannelLine line = {std::vector<double>(channels, 1), std::vector<double>(channels), channel_axis(*layer)};
    if (layer->input(2) != nullptr) {
      const Tensor* bias = constant_behind_conversion(layer->input(2));
      if (bias == nullptr) return nullptr;
      for (int64_t i = 0; i < channels; ++i) line.shifts[i] = bias->real_at(i);
    }
    for (; !steps.empty(); steps.pop_back()) {
      if (!line.append(*steps.back())) return nullptr;
    }
    b_.set_origin(layer->shared_origin());
    Value* x = operand(layer->input(0));
    const std::optional<Tensor> weights = with_row_gains(working_constant(*given), line.gains);
    const auto bias = x != nullptr && weights ? integer_bias(line.shifts, x->type(), weights->type()) : std::nullopt;
    if (!bias) return nullptr;
    const Values inputs = {x, b_.constant(*weights, layer->input(1)->name()), b_.constant(*bias)};
    return build::reshape(b_, b_.add_as(result_, layer->attributes(), inputs), value->shape());
  }

  Value* of_operator(const Node& node, const Target& target) {
    const ScaleRule rule = node.op().scales(node.attributes());
    if (rule.kind == ScaleRule::Kind::FloatOnly || node.traits().has_weights || node.results().size() != 1 ||
        node.is<Dequantize>() || node.is<Cast>() || std::ranges::none_of(node.inputs(), is_dequantized) ||
        has_unsafe_integer_kernel(target, node)) {
      return nullptr;
    }
    b_.set_origin(node.shared_origin());
    Values inputs = node.inputs();
    const Value* first = nullptr;
    for (Value*& input : inputs) {
      if (input == nullptr || !is_f32(input)) continue;
      input = operand(input);
      if (input == nullptr) return nullptr;
      if (first == nullptr) first = input;
      if (rule.kind == ScaleRule::Kind::Same && !same_storage(input->type(), first->type())) return nullptr;
    }
    if (rule.kind == ScaleRule::Kind::Same) {
      Value* average = node.is<Pool>() ? rescaling_average(node, inputs[0]) : nullptr;
      return average != nullptr ? average : b_.add(node.attributes(), inputs);
    }
    // A function of one byte can be a table, which keeps a finer scale than the fixed one.
    const bool is_finer = rule.kind == ScaleRule::Kind::Fixed && result_.scale() < spanning(rule, result_).scale() / 2;
    const bool is_table = node.is<Unary>() && size_of(result_.element) == 1 && (target.format == Format::C || is_finer);
    const bool keeps_scale = rule.kind == ScaleRule::Kind::Free || is_table;
    return b_.add_as(keeps_scale ? result_ : spanning(rule, result_), node.attributes(), inputs);
  }

 private:
  static bool is_dequantized(const Value* value) { return value != nullptr && integers_behind(value) != nullptr; }

  static bool suits_as_weights(const Type& type) {
    return type.is_quantized() && size_of(type.element) == 1 && !has_block_scales(type) &&
           type.quantization->axis <= 0 && type.element_count() > 0;
  }

  Type working_type(const Type& type) const { return prefers_signed_ ? as_signed_bytes(type) : type; }

  Tensor working_constant(const Tensor& tensor) const {
    const Type type = working_type(tensor.type());
    if (type.element == tensor.type().element) return tensor;
    Ints stored = tensor.to_ints();
    for (int64_t& value : stored) value -= 128;
    return Tensor::from_ints(type, stored);
  }

  Value* operand(const Value* real) {
    Value* stored = integers_behind(real);
    if (stored == nullptr) return exact_constant(real);
    const Type type = working_type(stored->type());
    if (type.element != result_.element) return nullptr;
    if (type == stored->type()) return stored;
    if (stored->constant() != nullptr) return b_.constant(working_constant(*stored->constant()), stored->name());
    return b_.add_as(type, Quantize{}, {stored});
  }

  // Only one number can be quantized without adding an error that the model was not trained for.
  Value* exact_constant(const Value* real) {
    const std::optional<double> number = uniform_value(real);
    const auto scale = static_cast<float>(std::abs(number.value_or(0)) / 127);
    if (!std::isnormal(scale)) return nullptr;
    const int64_t zero_point = result_.element == ElementType::U8 ? 128 : 0;
    return b_.constant(Tensor::filled(real->type().with_quantization(result_.element, scale, zero_point), *number));
  }

  // Pooling keeps its input's scale, and so would round away what a finer result can hold.
  Value* rescaling_average(const Node& node, Value* x) {
    const auto& pool = node.as<Pool>();
    const ImageShape image = ImageShape::of(x->shape(), pool.layout);
    if (pool.kind != PoolKind::Average || same_storage(x->type(), result_) || pool.window.is_padded() ||
        !pool.activation.is_none() || !image.channels.is_number()) {
      return nullptr;
    }
    if (image.height == pool.kernel[0] && image.width == pool.kernel[1]) {
      const Ints axes = pool.layout == Layout::ChannelsLast ? Ints{1, 2} : Ints{2, 3};
      return b_.add_as(result_, Reduce{ReduceKind::Mean, axes}, {x});
    }
    const int64_t channels = image.channels.number();
    const float share = 1.0F / static_cast<float>(pool.kernel[0] * pool.kernel[1]);
    const Type filters = {ElementType::F32, {channels, pool.kernel[0], pool.kernel[1], 1}};
    const ElementType bytes = result_.element == ElementType::U8 ? ElementType::U8 : ElementType::I8;
    const Tensor weights = Tensor::filled(filters.with_quantization(bytes, share, 0), share);
    const std::optional<Tensor> bias = integer_bias(std::vector<double>(channels), x->type(), weights.type());
    if (!bias) return nullptr;
    return b_.add_as(result_, Conv{pool.window, channels, pool.layout}, {x, b_.constant(weights), b_.constant(*bias)});
  }

  Rewriter& b_;
  bool prefers_signed_;
  Type result_;
};

}  // namespace

bool fuse_between_conversions(Node& quantize, Rewriter& rewriter, const Target& target, bool prefers_signed) {
  const Node* producer = quantizes_floats(quantize) ? sole_producer(quantize.input(0)) : nullptr;
  if (producer == nullptr) return false;
  const Type wanted = quantize.result()->type();
  IntegerForm form(rewriter, wanted, prefers_signed);
  Value* result = form.of_layer(quantize.input(0));
  if (result == nullptr) result = form.of_operator(*producer, target);
  if (result == nullptr) return false;
  rewriter.replace(quantize,
                   same_storage(result->type(), wanted) ? result : rewriter.add_as(wanted, Quantize{}, {result}));
  return true;
}

}  // namespace sprat
