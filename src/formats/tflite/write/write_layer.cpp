#include <algorithm>

#include "formats/tflite/tensors.h"
#include "formats/tflite/write/narrow_weights.h"
#include "formats/tflite/write/pieces.h"
#include "ops/folding.h"
#include "ops/linear.h"
#include "ops/movement.h"

// Operators with weights.

namespace sprat::tflite {
namespace {

bool has_block_scales(const Type& type) { return type.is_quantized() && type.quantization->block_size != 0; }

// The same values, with a row for each block. Empty unless the blocks are whole and run along the last axis.
std::optional<Tensor> blocks_as_rows(const Tensor& constant) {
  Quantization q = *constant.type().quantization;
  if (q.axis != constant.type().rank() - 1 || constant.type().size(q.axis) % q.block_size != 0) return std::nullopt;
  const Type rows{constant.type().element, {std::ssize(q.scales), q.block_size}};
  q.axis = q.block_size = 0;
  return constant.reinterpreted(rows.with_quantization(rows.element, std::move(q)));
}

// Kernels that quantize their input at run time need symmetric signed weights.
bool runs_hybrid(const SubgraphWriter& w, const Type& weights, DynamicRange range) {
  if (range == DynamicRange::Off || w.target().is_microcontroller || weights.element != ElementType::I8) return false;
  const Ints& zero_points = weights.quantization->zero_points;
  return !has_block_scales(weights) && std::ranges::count(zero_points, 0) == std::ssize(zero_points);
}

// The weights, with their axes in the builtin's order.
TensorId write_weights(SubgraphWriter& w, const Node& node, DynamicRange range, const Ints& order = {}) {
  const Value* weights = node.input(1);
  const bool widens = is_float(node.input(0)->type().element) &&
                      weights->type().element != node.input(0)->type().element &&
                      !runs_hybrid(w, weights->type(), range);
  if (weights->constant() == nullptr) {
    TensorId x = w.tensor(weights);
    if (widens) x = w.apply(Builtin::DEQUANTIZE, {x}, weights->type().with_element(ElementType::F32));
    return order.empty() ? x : w.transpose(x, order);
  }
  Tensor constant = *weights->constant();
  if (!order.empty()) constant = compute(Transpose{order}, {constant});
  if (widens) return write_widened(w, constant, weights->name());
  return order.empty() ? w.tensor(weights) : w.constant(constant, weights->name());
}

// Convolutions must have a bias.
TensorId write_bias(SubgraphWriter& w, const Node& node) {
  if (node.input(2) != nullptr) return w.input(node, 2);
  const Type& x = node.input(0)->type();
  Type bias{x.element, {node.input(1)->shape()[0]}};
  if (x.is_quantized()) {
    const Quantization& weights = *node.input(1)->type().quantization;
    Quantization q{weights.scales, Ints(weights.scales.size()), weights.axis};
    for (float& scale : q.scales) scale *= x.scale();
    bias = bias.with_quantization(x.element == ElementType::I16 ? ElementType::I64 : ElementType::I32, std::move(q));
  }
  return w.constant(Tensor::zeros(bias));
}

// With 16-bit activations, kernels expect an i64 bias unless they are told otherwise.
void set_bias_type(Options& options, const Node& node) {
  const bool is_narrow = node.input(2) != nullptr && node.input(2)->type().element == ElementType::I32;
  if (is_narrow && node.input(0)->type().element == ElementType::I16) options.set("bias_type", TensorType::I32);
}

Pair kernel_size(const Node& node) { return {node.input(1)->type().size(1), node.input(1)->type().size(2)}; }

// The hybrid depthwise kernel reads a scale for each channel.
void spread_scales(FileTensor& weights) {
  Quantization& q = weights.quantization;
  if (q.scales.size() != 1) return;
  q = {std::vector(weights.shape[3], q.scales[0]), Ints(weights.shape[3]), 3};
}

TensorId write_conv(SubgraphWriter& w, const Node& node, const Conv& conv) {
  TensorId x = image_input(w, node);
  const bool depthwise = conv.groups > 1 && w.type(x).shape[3] == conv.groups;
  Options options = window_options(w, x, conv.window, kernel_size(node), 0);
  options.set("dilation_h", conv.window.dilation[0]).set("dilation_w", conv.window.dilation[1]);
  const TensorId weights = write_weights(w, node, conv.dynamic_range, depthwise ? Ints{3, 1, 2, 0} : Ints{});
  if (depthwise) {
    options.set("multiplier", node.input(1)->type().size(0) / conv.groups);
    if (is_float(w.type(x).element)) spread_scales(w.stored(weights));
  } else {
    set_bias_type(options, node);
  }
  const TensorId y = apply_activated(w, depthwise ? Builtin::DEPTHWISE_CONV_2D : Builtin::CONV_2D,
                                     {x, weights, write_bias(w, node)}, image_result(node), options, conv.activation);
  return restore_layout(w, node, y);
}

// The builtin is given its output's size and works out the pads. Others are cut from a larger output.
TensorId write_transposed_conv(SubgraphWriter& w, const Node& node, const TransposedConv& conv) {
  const Window& window = conv.window;
  if (conv.groups != 1 || window.dilation != Pair{1, 1}) unsupported("TRANSPOSE_CONV has no groups and no dilation");
  const TensorId x = image_input(w, node);
  const Type wanted = image_result(node);
  bool same = true;
  Type made = wanted;
  Shape starts(4, 0);
  for (const size_t axis : {0, 1}) {
    const int64_t excess = kernel_size(node)[axis] - window.stride[axis];
    same = same && wanted.shape[axis + 1] == w.type(x).shape[axis + 1] * window.stride[axis] &&
           window.pad_before[axis] == std::max<int64_t>(excess, 0) / 2;
    made.shape[axis + 1] =
        wanted.shape[axis + 1] + window.pad_before[axis] + std::max<int64_t>(window.pad_after[axis], 0);
    starts[axis + 1] = window.pad_before[axis];
  }
  if (same) made = wanted;

  Options options;
  options.set("padding", same ? Padding::Same : Padding::Valid);
  options.set("stride_h", window.stride[0]).set("stride_w", window.stride[1]);
  set_bias_type(options, node);
  Ints inputs = {w.dims(made.shape), write_weights(w, node, DynamicRange::Off), x};
  if (node.input(2) != nullptr || made.is_quantized()) inputs.push_back(write_bias(w, node));
  TensorId y = apply_activated(w, Builtin::TRANSPOSE_CONV, inputs, made, options, conv.activation);
  if (made.shape != wanted.shape) y = write_slice(w, y, starts, wanted.shape, Ints(4, 1));
  return restore_layout(w, node, y);
}

std::optional<TensorId> block_weights(SubgraphWriter& w, const Node& node) {
  const Tensor* constant = node.input(1)->constant();
  const Type& x = node.input(0)->type();
  if (constant == nullptr || x.element != ElementType::F32) return std::nullopt;
  if (w.target().format == Format::Circle && x.rank() != 2 && any_unknown(x.shape)) return std::nullopt;
  return write_block_matrix(w, *constant, node.input(1)->name());
}

// With GGML weights, onert multiplies only a matrix, and has no bias and no activation.
TensorId write_ggml_product(SubgraphWriter& w, const Node& node, TensorId weights, const Activation& activation) {
  const Shape& shape = node.input(0)->shape();
  const Dim rows = product(std::span(shape).first(shape.size() - 1));
  const Type result = {ElementType::F32, {rows, w.type(weights).shape[0]}};
  const TensorId x = shape.size() == 2 ? w.input(node) : w.reshape(w.input(node), {rows, shape.back()});
  TensorId y = w.apply(Builtin::FULLY_CONNECTED, {x, weights, kAbsent}, result);
  if (node.input(2) != nullptr) {
    y = apply_activated(w, Builtin::ADD, {y, w.input(node, 2)}, result, {}, activation);
  } else if (!activation.is_none()) {
    y = write_clamp(w, y, activation, result);
  }
  return shape.size() == 2 ? y : w.reshape(y, node.result()->shape());
}

TensorId write_fully_connected(SubgraphWriter& w, const Node& node, const FullyConnected& layer) {
  const std::optional<TensorId> blocks = block_weights(w, node);
  if (blocks && w.target().format == Format::Circle) return write_ggml_product(w, node, *blocks, layer.activation);
  const TensorId weights = blocks ? *blocks : write_weights(w, node, layer.dynamic_range);
  Type result = node.result()->type();
  // onert always gives a matrix.
  if (w.target().format == Format::Circle && !any_unknown(result.shape)) {
    result.shape = {product(std::span(result.shape).first(result.rank() - 1)), result.shape.back()};
  }
  Options options;
  options.set("asymmetric", layer.dynamic_range == DynamicRange::Asymmetric && w.type(weights).is_quantized());
  options.set("keep_axes", result.rank() != 2);
  set_bias_type(options, node);
  const TensorId bias = result.is_quantized() ? write_bias(w, node) : w.input(node, 2);
  const TensorId y =
      apply_activated(w, Builtin::FULLY_CONNECTED, {w.input(node), weights, bias}, result, options, layer.activation);
  return result.shape == node.result()->shape() ? y : w.reshape(y, node.result()->shape());
}

std::optional<TensorId> write_one_layer(SubgraphWriter& w, const Node& node) {
  if (const auto* conv = node.get_if<Conv>()) return write_conv(w, node, *conv);
  if (const auto* conv = node.get_if<TransposedConv>()) return write_transposed_conv(w, node, *conv);
  if (const auto* layer = node.get_if<FullyConnected>()) return write_fully_connected(w, node, *layer);
  const auto* product = node.get_if<MatMul>();
  if (product == nullptr) return std::nullopt;
  return w.apply(Builtin::BATCH_MATMUL, w.inputs(node), node.result()->type(),
                 Options().set("transpose_a", product->transpose_a).set("transpose_b", product->transpose_b));
}

}  // namespace

TensorId write_widened(SubgraphWriter& w, const Tensor& constant, const std::string& name) {
  const Type& type = constant.type();
  const Type wide = type.with_element(ElementType::F32);
  if (const std::optional<TensorId> reals = write_widened_by_lookup(w, constant, name)) return *reals;
  if (w.target().is_microcontroller) {
    w.writing().notes.note(
        "compact weights of float operators are stored as float32: TFLite Micro would unpack them in RAM");
  } else if (has_block_scales(type)) {
    if (const std::optional<Tensor> rows = blocks_as_rows(constant))
      return w.reshape(write_widened(w, *rows, name), type.shape);
    w.writing().notes.note("weights whose blocks are not whole parts of their rows are stored as float32");
  } else if (type.element == ElementType::BF16) {
    return w.cast(w.constant(constant, name), ElementType::F32);
  } else if (size_of(type.element) == 1 || type.element == ElementType::F16 ||
             (type.element == ElementType::I16 && type.quantization->per_tensor())) {
    return w.apply(Builtin::DEQUANTIZE, {w.constant(constant, name)}, wide);
  }
  return w.constant(Tensor::of(type.shape, constant.to_reals()), name);
}

bool write_layer(SubgraphWriter& w, const Node& node) { return bind_result(w, node, write_one_layer(w, node)); }

}  // namespace sprat::tflite
