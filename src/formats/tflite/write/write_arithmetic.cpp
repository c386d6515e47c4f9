#include <algorithm>
#include <cmath>

#include "formats/tflite/conventions.h"
#include "formats/tflite/tensors.h"
#include "formats/tflite/write/pieces.h"
#include "ir/axes.h"
#include "ops/conversion.h"
#include "ops/microscale.h"

// Elementwise operators, conversions and reductions.

namespace sprat::tflite {
namespace {

// What a range comes to in the type's own values. Two ranges that differ may clamp integers alike.
std::pair<double, double> stored_range(const Activation& range, const Type& type) {
  if (!type.is_quantized()) return {range.low, range.high};
  const auto stored = [&](float real) {
    return std::clamp<double>(type.zero_point() + std::round(real / type.scale()), type.lowest(), type.highest());
  };
  return {stored(range.low), stored(range.high)};
}

// The builtin with exactly that range, or else one that clamps the type alike.
const ClampBuiltin* find_clamp(const Activation& range, const Type& type) {
  const auto* found = std::ranges::find(kClampBuiltins, range, &ClampBuiltin::range);
  if (found == std::end(kClampBuiltins)) {
    found = std::ranges::find(kClampBuiltins, stored_range(range, type),
                              [&](const ClampBuiltin& clamp) { return stored_range(clamp.range, type); });
  }
  return found == std::end(kClampBuiltins) ? nullptr : found;
}

TensorId write_unary(SubgraphWriter& w, const Node& node, const Unary& unary) {
  if (const std::optional<TensorId> magnitude = write_magnitude(w, node)) return *magnitude;
  const std::optional<Builtin> code = builtin_of(kUnaryBuiltins, unary.kind);
  if (!code || (unary.kind == UnaryKind::Elu && unary.alpha != 1)) unsupported("the format has no such operator");
  Options options;
  if (unary.kind == UnaryKind::LeakyRelu) options.set("alpha", unary.alpha);
  if (unary.kind == UnaryKind::GeluTanh) options.set("approximate", true);
  return w.apply(*code, w.inputs(node), node.result()->type(), options);
}

TensorId write_binary(SubgraphWriter& w, const Node& node, const Binary& binary) {
  const Type& result = node.result()->type();
  const std::optional<Builtin> code = builtin_of(kBinaryBuiltins, binary.kind);
  const bool is_logical = binary.kind == BinaryKind::And || binary.kind == BinaryKind::Or;
  if (!code || (is_logical && result.element != ElementType::Bool)) unsupported("the format has no such operator");
  if (binary.kind == BinaryKind::Prelu && result.element == ElementType::I16) {
    const std::optional<Tensor> slopes = byte_slopes(*node.input(1));
    if (!slopes) unsupported("its slopes do not fit in 8 bits");
    return w.apply(*code, {w.input(node), w.constant(*slopes, node.input(1)->name())}, result);
  }
  Options options;
  if (result.element == ElementType::I16 && (code == Builtin::ADD || code == Builtin::SUB))
    options.set("power_of_two", false);
  return apply_activated(w, *code, w.inputs(node), result, options, binary.activation);
}

TensorId write_microscale(SubgraphWriter& w, const Node& node, const Microscale& rounding) {
  if (w.target().format != Format::Circle) unsupported("only Circle has MX types");
  const TensorId rounded = w.apply(Builtin::QUANTIZE, w.inputs(node), node.result()->type());
  w.stored(rounded).type = rounding.element == MicroscaleElement::Fp4 ? TensorType::MxFp4 : TensorType::MxInt8;
  w.stored(rounded).microscale_axis = rounding.axis;
  return w.apply(Builtin::DEQUANTIZE, {rounded}, node.result()->type());
}

TensorId write_conversion(SubgraphWriter& w, const Node& node) {
  const Value* x = node.input(0);
  const Type& result = node.result()->type();
  const bool is_compact = node.is<Dequantize>() || (is_float(x->type().element) && size_of(x->type().element) == 2);
  if (x->constant() != nullptr && is_compact && result.element == ElementType::F32) {
    return write_widened(w, *x->constant(), x->name());
  }
  if (node.is<Quantize>()) return w.apply(Builtin::QUANTIZE, w.inputs(node), result);
  if (node.is<Dequantize>()) return w.apply(Builtin::DEQUANTIZE, w.inputs(node), result);
  const TensorId converted = w.cast(w.input(node), result.element);
  return same_storage(w.type(converted), result) ? converted : w.copy(converted, result);
}

// The order that exchanges an axis with the last, and undoes itself.
Ints exchanged_with_last(int64_t axis, int64_t rank) {
  Ints order = axis_range(0, rank);
  std::swap(order[axis], order.back());
  return order;
}

// For builtins that work along the last axis only.
TensorId apply_along(SubgraphWriter& w, const Node& node, int64_t axis, Builtin code, Options options = {}) {
  const Ints order = exchanged_with_last(axis, node.input(0)->rank());
  const TensorId x = w.transpose(w.input(node), order);
  return w.transpose(w.apply(code, {x}, w.type(x).with_storage_of(node.result()->type()), std::move(options)), order);
}

TensorId write_softmax(SubgraphWriter& w, const Node& node, const Softmax& softmax) {
  if (!softmax.logarithm)
    return apply_along(w, node, softmax.axis, Builtin::SOFTMAX, Options().set("beta", softmax.beta));
  if (softmax.beta != 1) unsupported("LOG_SOFTMAX has no beta");
  return apply_along(w, node, softmax.axis, Builtin::LOG_SOFTMAX);
}

TensorId write_normalize(SubgraphWriter& w, const Node& node, const Normalize& norm) {
  if (norm.kind == NormKind::L2 && norm.axes.size() == 1)
    return apply_along(w, node, norm.axes[0], Builtin::L2_NORMALIZATION);
  const Type& result = node.result()->type();
  if (norm.kind != NormKind::Rms || norm.axes != Ints{result.rank() - 1} || !w.has(Builtin::RMS_NORM, result)) {
    unsupported("the format has no such operator");
  }
  const TensorId ones = w.constant(Tensor::filled(result.with_shape({result.shape.back()}), 1));
  return w.apply(Builtin::RMS_NORM, {w.input(node), ones}, result, Options().set("epsilon", norm.epsilon));
}

void write_top_k(SubgraphWriter& w, const Node& node, const TopK& top) {
  if (!top.largest) unsupported("TOPK_V2 finds only the largest");
  const Ints order = exchanged_with_last(top.axis, node.input(0)->rank());
  const Type best = node.result()->type().with_shape(permuted(node.result()->shape(), order));
  const TensorId x = w.transpose(w.input(node), order);
  const Ints outputs = {w.add_tensor(best), w.add_tensor(best.with_element(ElementType::I32))};
  w.emit(Builtin::TOPK_V2, {x, w.scalar(top.count)}, outputs);
  w.bind(node.result(0), w.transpose(outputs[0], order));
  w.bind(node.result(1), w.cast(w.transpose(outputs[1], order), top.index_type));
}

std::optional<TensorId> write_one_result(SubgraphWriter& w, const Node& node) {
  if (const auto* unary = node.get_if<Unary>()) return write_unary(w, node, *unary);
  if (const auto* binary = node.get_if<Binary>()) return write_binary(w, node, *binary);
  if (const auto* clamp = node.get_if<Clamp>())
    return write_clamp(w, w.input(node), clamp->range, node.result()->type());
  if (node.is<Select>()) return w.apply(Builtin::SELECT_V2, w.inputs(node), node.result()->type());
  if (const auto* rounding = node.get_if<Microscale>()) return write_microscale(w, node, *rounding);
  if (node.is<Cast>() || node.is<Quantize>() || node.is<Dequantize>()) return write_conversion(w, node);
  if (node.is<Reduce>() || node.is<ArgReduce>()) return write_reduction(w, node, node.result()->shape());
  if (const auto* softmax = node.get_if<Softmax>()) return write_softmax(w, node, *softmax);
  if (const auto* norm = node.get_if<Normalize>()) return write_normalize(w, node, *norm);
  if (const auto* sum = node.get_if<CumSum>()) {
    return w.apply(Builtin::CUMSUM, {w.input(node), w.scalar(sum->axis)}, node.result()->type(),
                   Options().set("exclusive", sum->exclusive).set("reverse", sum->reverse));
  }
  return std::nullopt;
}

}  // namespace

TensorId write_clamp(SubgraphWriter& w, TensorId x, const Activation& range, const Type& result) {
  const bool rescales = !same_storage(w.type(x), result);
  const ClampBuiltin* clamp = find_clamp(range, result);
  // TFLite Micro's RELU6 does not rescale.
  if (clamp != nullptr && w.has(clamp->code, result) &&
      !(rescales && clamp->code == Builtin::RELU6 && w.target().is_microcontroller)) {
    return w.apply(clamp->code, {x}, result);
  }
  if (rescales) x = w.apply(Builtin::QUANTIZE, {x}, result);
  const auto bound = [&](float real) { return w.constant(Tensor::filled(result.with_shape({}), real)); };
  const auto [low, high] = stored_range(range, result);
  const auto [lowest, highest] = stored_range({}, result);
  if (low > lowest) x = w.apply(Builtin::MAXIMUM, {x, bound(range.low)}, result);
  if (high < highest) x = w.apply(Builtin::MINIMUM, {x, bound(range.high)}, result);
  return x;
}

TensorId apply_activated(SubgraphWriter& w, Builtin code, Ints inputs, const Type& result, Options options,
                         const Activation& activation) {
  const ClampBuiltin* clamp = activation.is_none() ? nullptr : find_clamp(activation, result);
  const bool fuses = clamp != nullptr && clamp->fused != FusedActivation::None;
  if (fuses) options.set("activation", clamp->fused);
  const TensorId y = w.apply(code, std::move(inputs), result, std::move(options));
  const bool is_done = fuses || activation.is_none() || stored_range(activation, result) == stored_range({}, result);
  return is_done ? y : write_clamp(w, y, activation, result);
}

TensorId write_reduction(SubgraphWriter& w, const Node& node, const Shape& shape) {
  const auto* arg = node.get_if<ArgReduce>();
  const Ints axes = arg != nullptr ? Ints{arg->axis} : node.as<Reduce>().axes;
  Shape without_axes;
  for (int64_t axis = 0; axis < node.input(0)->rank(); ++axis) {
    if (!contains(axes, axis)) without_axes.push_back(node.input(0)->shape()[axis]);
  }
  // onert cannot drop every choice of axes.
  const bool keeps_axes =
      arg == nullptr && (shape != without_axes || axes.empty() || w.target().format == Format::Circle);
  const Type result = node.result()->type().with_shape(keeps_axes ? node.result()->shape() : without_axes);
  const TensorId y =
      arg != nullptr
          ? w.apply(arg->kind == ArgKind::Max ? Builtin::ARG_MAX : Builtin::ARG_MIN,
                    {w.input(node), w.scalar(arg->axis)}, result, Options().set("type", tensor_type(arg->index_type)))
          : w.apply(*builtin_of(kReduceBuiltins, node.as<Reduce>().kind), {w.input(node), w.ints(axes)}, result,
                    Options().set("keep_axes", keeps_axes));
  return result.shape == shape ? y : w.reshape(y, shape);
}

bool write_arithmetic(SubgraphWriter& w, const Node& node) {
  const auto* top = node.get_if<TopK>();
  if (top != nullptr) write_top_k(w, node, *top);
  return top != nullptr || bind_result(w, node, write_one_result(w, node));
}

}  // namespace sprat::tflite
