#include <algorithm>
#include <cstring>

#include "compose/windows.h"
#include "formats/tflite/conventions.h"
#include "formats/tflite/read/operator_reader.h"
#include "ops/linear.h"
#include "ops/spatial.h"

// Operators with weights, and those on images.

namespace sprat::tflite {
namespace {

Pair option_pair(const OperatorReader& r, const std::string& name) {
  return {r.options.integer(name + "_h"), r.options.integer(name + "_w")};
}

bool pads_same(const OperatorReader& r) { return r.options.integer("padding") == static_cast<int64_t>(Padding::Same); }

Window read_window(const OperatorReader& r, const Pair& kernel, const Pair& dilation) {
  const Shape& image = r.input_of_rank(0, 4)->shape();
  const Window window{option_pair(r, "stride"), dilation};
  window.validate(kernel);
  return pads_same(r) ? window.padded_same(kernel, image[1], image[2]) : window;
}

Pair kernel_of(const Value* weights) { return {weights->type().size(1), weights->type().size(2)}; }

// Integer weights that meet a float input without a DEQUANTIZE between them.
bool is_hybrid(const OperatorReader& r) {
  return is_float(r.input(0)->type().element) && r.input(1)->type().is_quantized();
}

// Early converters labelled the int8 weights of hybrid operators as uint8.
Value* read_weights(const OperatorReader& r, int64_t rank) {
  r.input_of_rank(1, rank);
  Value* weights = r.compact_input(1);
  const Type& type = weights->type();
  if (!is_hybrid(r) || r.input_tensor(1).type != TensorType::U8 || weights->constant() == nullptr) return weights;
  return r.b.constant(weights->constant()->reinterpreted(type.with_quantization(ElementType::I8, type.scale(), 0)));
}

// Kernels take the bias to have the scale of input x weight, whatever the file says.
Value* read_bias(const OperatorReader& r, size_t slot, const Value* x, const Value* weights) {
  Value* bias = r.widened_input(slot);
  if (bias == nullptr || bias->type().element_count() == 0) return nullptr;
  bias = build::reshape(r.b, bias, {-1});
  if (!x->type().is_quantized() || !weights->type().is_quantized() || !is_integer(bias->type().element)) return bias;
  Quantization q{.scales = weights->type().quantization->scales, .axis = weights->type().quantization->axis};
  if (bias->type().is_quantized() && bias->type().quantization->scales.size() == q.scales.size()) return bias;
  for (float& scale : q.scales) scale = std::max(scale * x->type().scale(), std::numeric_limits<float>::denorm_min());
  q.zero_points.resize(q.scales.size());
  return stored_as(r.b, bias, bias->type().with_quantization(bias->type().element, std::move(q)));
}

Value* add_with_weights(const OperatorReader& r, Attributes attributes, Value* x, Value* weights,
                        size_t bias_slot = 2) {
  Values operands = {x, weights};
  if (Value* bias = read_bias(r, bias_slot, x, weights)) operands.push_back(bias);
  return r.add(std::move(attributes), std::move(operands));
}

// [1, H, W, O] as [O, H, W, 1], without widening compact weights.
Value* depthwise_weights(const OperatorReader& r) {
  Value* weights = read_weights(r, 4);
  if (weights->shape()[0] != 1) malformed("its weights have the shape {}", to_string(weights->shape()));
  Value* moved = build::transpose(r.b, weights, {3, 1, 2, 0});
  if (moved->name().empty()) moved->set_name(weights->name());
  return moved;
}

Value* read_conv(const OperatorReader& r) {
  const bool depthwise = r.op.code == Builtin::DEPTHWISE_CONV_2D;
  Value* x = r.input_of_rank(0, 4);
  Value* weights = depthwise ? depthwise_weights(r) : read_weights(r, 4);
  if (weights->type().size(3) == 0) malformed("its weights are empty");
  Conv conv{.window = read_window(r, kernel_of(weights), option_pair(r, "dilation")),
            .groups = x->shape()[3].is_number() ? x->type().size(3) / weights->type().size(3) : 1,
            .activation = r.activation()};
  if (is_hybrid(r)) {
    const std::vector<float>& scales = weights->type().quantization->scales;
    const bool one_scale = std::ranges::count(scales, scales.at(0)) == std::ssize(scales);
    conv.dynamic_range = one_scale && !depthwise ? DynamicRange::Symmetric : DynamicRange::Asymmetric;
  }
  return add_with_weights(r, conv, x, weights);
}

// The pads that turn the full output into one of `size`, as a convolution with that padding would undo it.
void crop_to(Window& window, const Pair& kernel, size_t axis, const Dim& input, const Dim& size, bool same) {
  const int64_t stride = window.stride[axis];
  const Dim excess = (input - 1) * stride + kernel[axis] - size;
  const Dim steps = same ? floor_divide(size + stride - 1, stride) : floor_divide(size - kernel[axis], stride) + 1;
  window.pad_before[axis] = std::max<int64_t>(((steps - 1) * stride + kernel[axis] - size).number(), 0) / 2;
  window.pad_after[axis] = excess.number() - window.pad_before[axis];
}

Value* read_transposed_conv(const OperatorReader& r) {
  Value* x = r.input_of_rank(2, 4);
  if (is_float(x->type().element) && r.input(1)->type().is_quantized())
    unsupported("it quantizes its input at run time");
  r.input_of_rank(1, 4);
  Value* weights = r.compact_input(1);
  const Shape sizes = partly_known(*r.input(0));
  if (sizes.size() != 4) malformed("its output shape has {} sizes", sizes.size());
  TransposedConv conv{.window = {option_pair(r, "stride")}, .activation = r.activation()};
  conv.window.validate(kernel_of(weights));
  for (const size_t axis : {0, 1}) {
    crop_to(conv.window, kernel_of(weights), axis, x->shape()[axis + 1], sizes[axis + 1], pads_same(r));
  }
  return add_with_weights(r, conv, x, weights, 3);
}

// MediaPipe's operator. Its options are three integers: the padding (1 for SAME), then the strides, width first.
Value* read_mediapipe_transposed_conv(const OperatorReader& r) {
  int32_t numbers[3] = {};
  if (r.op.custom_options.size() < sizeof(numbers)) malformed("its options are cut short");
  std::memcpy(numbers, r.op.custom_options.data(), sizeof(numbers));
  const Shape& image = r.input_of_rank(0, 4)->shape();
  Value* weights = read_weights(r, 4);
  const Pair kernel = kernel_of(weights);
  Window window{.stride = {numbers[2], numbers[1]}};
  window.validate(kernel);
  for (size_t axis = 0; axis < 2 && numbers[0] == 1; ++axis) {
    const Dim last = image[axis + 1] - 1;
    const int64_t overhang = (last - floor_divide(last, window.stride[axis]) * window.stride[axis]).number();
    const int64_t pads = std::max<int64_t>(kernel[axis] - overhang - 1, 0);
    window.pad_before[axis] = pads / 2;
    window.pad_after[axis] = pads - pads / 2;
  }
  return add_with_weights(r, TransposedConv{window}, r.float_input(), weights);
}

// Weights are [D, H, W, I, O].
Value* read_conv_3d(const OperatorReader& r) {
  r.input_of_rank(0, 5);
  build::Sliding sliding{.auto_pad = pads_same(r) ? build::AutoPad::SameUpper : build::AutoPad::None};
  for (const std::string axis : {"_d", "_h", "_w"}) {
    sliding.strides.push_back(r.options.integer("stride" + axis));
    sliding.dilations.push_back(r.options.integer("dilation" + axis));
  }
  Value* x = build::transpose(r.b, r.float_input(), {0, 4, 1, 2, 3});
  Value* weights = build::transpose(r.b, r.input_of_rank(1, 5), {4, 3, 0, 1, 2});
  Value* y = build::convolution(r.b, x, weights, r.widened_input(2), sliding, 1);
  return r.activated(r.b, build::transpose(r.b, y, {0, 2, 3, 4, 1}));
}

Value* read_fully_connected(const OperatorReader& r) {
  if (r.options.flag("weights_format") || r.op.outputs.size() > 1) unsupported("its weights are shuffled");
  Value* weights = read_weights(r, 2);
  Value* x = r.input(0);
  if (!r.options.flag("keep_axes")) x = build::reshape(r.b, x, {-1, weights->shape()[1]});
  FullyConnected layer{r.activation()};
  if (is_hybrid(r) && weights->type().quantization->block_size == 0) {
    layer.dynamic_range = r.options.flag("asymmetric") ? DynamicRange::Asymmetric : DynamicRange::Symmetric;
  }
  return add_with_weights(r, layer, x, weights);
}

Value* read_matmul(const OperatorReader& r) {
  const MatMul product{r.options.flag("transpose_a"), r.options.flag("transpose_b")};
  if (!is_hybrid(r)) return r.add(product, {r.input(0), r.input(1)});
  if (r.input(1)->rank() != 2) unsupported("it multiplies floats by a batch of integer matrices");
  Value* x = product.transpose_a ? build::swap_axes(r.b, r.input(0), -1, -2) : r.input(0);
  Value* weights = product.transpose_b ? r.input(1) : build::swap_axes(r.b, r.input(1), 0, 1);
  const DynamicRange range = r.options.flag("asymmetric") ? DynamicRange::Asymmetric : DynamicRange::Symmetric;
  return r.add(FullyConnected{.dynamic_range = range}, {x, weights});
}

Pool read_pool(const OperatorReader& r, PoolKind kind) {
  const Pair kernel = option_pair(r, "kernel");
  return {.kind = kind, .kernel = kernel, .window = read_window(r, kernel, {1, 1}), .activation = r.activation()};
}

Value* read_l2_pool(const OperatorReader& r) {
  Pool mean = read_pool(r, PoolKind::Average);
  mean.activation = {};
  Value* squares = build::unary(r.b, UnaryKind::Square, r.float_input());
  return r.activated(r.b, build::unary(r.b, UnaryKind::Sqrt, r.b.add(mean, {squares})));
}

Value* read_resize(const OperatorReader& r, ResizeKind kind) {
  const Shape sizes = partly_known(*r.input(1));
  if (sizes.size() != 2) malformed("its size has {} elements, not 2", sizes.size());
  if (any_unknown(sizes)) unsupported("its size is computed at run time");
  const bool corners = r.options.flag("align_corners");
  const bool half_pixel = r.options.flag("half_pixel");
  if (corners && half_pixel) unsupported("it both aligns corners and centres pixels");
  const ResizeGrid grid = corners      ? ResizeGrid::AlignCorners
                          : half_pixel ? ResizeGrid::HalfPixel
                                       : ResizeGrid::Asymmetric;
  return r.add(Resize{kind, sizes[0], sizes[1], grid}, {r.copied_input()});
}

// A sequence, which has one spatial axis, is an image of height 1.
template <class Move>
Value* read_batch_move(const OperatorReader& r) {
  Value* x = r.copied_input();
  if (x->rank() == 3) {
    const Ints edges = r.ints(2, 2);
    const Move move{{1, r.ints(1, 1)[0]}, {0, edges[0]}, {0, edges[1]}};
    return build::squeeze(r.b, r.add(move, {build::unsqueeze(r.b, x, {1})}), {1});
  }
  const Ints block = r.ints(1, 2);
  const Ints edges = r.ints(2, 4);
  return r.add(Move{{block[0], block[1]}, {edges[0], edges[2]}, {edges[1], edges[3]}}, {x});
}

Value* read_one_layer(const OperatorReader& r) {
  using enum Builtin;
  switch (r.op.code) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D: return read_conv(r);
    case TRANSPOSE_CONV: return read_transposed_conv(r);
    case CUSTOM: return r.op.custom_name == "Convolution2DTransposeBias" ? read_mediapipe_transposed_conv(r) : nullptr;
    case CONV_3D: return read_conv_3d(r);
    case FULLY_CONNECTED: return read_fully_connected(r);
    case BATCH_MATMUL: return read_matmul(r);
    case MAX_POOL_2D: return r.add(read_pool(r, PoolKind::Max), {r.copied_input()});
    case AVERAGE_POOL_2D: return r.add(read_pool(r, PoolKind::Average), {r.copied_input()});
    case L2_POOL_2D: return read_l2_pool(r);
    case RESIZE_BILINEAR: return read_resize(r, ResizeKind::Bilinear);
    case RESIZE_NEAREST_NEIGHBOR: return read_resize(r, ResizeKind::Nearest);
    case DEPTH_TO_SPACE: return r.add(DepthToSpace{r.options.integer("block")}, {r.copied_input()});
    case SPACE_TO_DEPTH: return r.add(SpaceToDepth{r.options.integer("block")}, {r.copied_input()});
    case SPACE_TO_BATCH_ND: return read_batch_move<SpaceToBatch>(r);
    case BATCH_TO_SPACE_ND: return read_batch_move<BatchToSpace>(r);
    default: return nullptr;
  }
}

}  // namespace

std::optional<Values> read_layer(const OperatorReader& r) { return only_result(read_one_layer(r)); }

}  // namespace sprat::tflite
