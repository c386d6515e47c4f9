#include <algorithm>

#include "formats/tflite/write/pieces.h"
#include "ir/axes.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "targets/padding.h"

// Operators on images that have no weights.

namespace sprat::tflite {
namespace {

bool is_channels_first(const Node& node) { return *node.attributes().find<Layout>() == Layout::ChannelsFirst; }

// Whether the value was clamped at 0 or above.
bool is_never_negative(const Value* value) {
  if (value->type().is_quantized()) return value->type().zero_point() == value->type().lowest();
  const Node* node = value->producer();
  const Activation* activation = node != nullptr ? node->attributes().find<Activation>() : nullptr;
  return activation != nullptr && activation->low >= 0;
}

TensorId write_pool(SubgraphWriter& w, const Node& node, const Pool& pool) {
  if (pool.window.dilation != Pair{1, 1}) unsupported("pooling has no dilation");
  // Accelerators pad only with zeros, which does for values that are never below them.
  std::optional<double> fill;
  if (pool.kind == PoolKind::Max) fill = is_never_negative(node.input(0)) ? 0 : std::numeric_limits<float>::lowest();
  TensorId x = image_input(w, node);
  Options options = window_options(w, x, pool.window, pool.kernel, fill);
  options.set("kernel_h", pool.kernel[0]).set("kernel_w", pool.kernel[1]);
  const Builtin code = pool.kind == PoolKind::Max ? Builtin::MAX_POOL_2D : Builtin::AVERAGE_POOL_2D;
  return restore_layout(w, node, apply_activated(w, code, {x}, image_result(node), options, pool.activation));
}

TensorId write_resize(SubgraphWriter& w, const Node& node, const Resize& resize) {
  Options options;
  options.set("align_corners", resize.grid == ResizeGrid::AlignCorners)
      .set("half_pixel", resize.grid == ResizeGrid::HalfPixel);
  const Builtin code = resize.kind == ResizeKind::Nearest ? Builtin::RESIZE_NEAREST_NEIGHBOR : Builtin::RESIZE_BILINEAR;
  const Ints inputs = {image_input(w, node), w.dims({resize.height, resize.width})};
  return restore_layout(w, node, w.apply(code, inputs, image_result(node), options));
}

// Takes the channels as a matrix with that many rows, and transposes it.
TensorId shuffle_channels(SubgraphWriter& w, TensorId image, int64_t rows) {
  const Shape shape = w.type(image).shape;
  const int64_t columns = shape[3].number() / rows;
  if (rows == 1 || columns == 1) return image;
  const TensorId matrices = w.reshape(image, {shape[0], shape[1] * shape[2], rows, columns});
  return w.reshape(w.transpose(matrices, {0, 1, 3, 2}), shape);
}

TensorId write_depth_to_space(SubgraphWriter& w, const Node& node, const DepthToSpace& move) {
  const Type result = image_result(node);
  TensorId x = image_input(w, node);
  if (move.channel_major) x = shuffle_channels(w, x, result.size(3));
  return restore_layout(w, node, w.apply(Builtin::DEPTH_TO_SPACE, {x}, result, Options().set("block", move.block)));
}

TensorId write_space_to_depth(SubgraphWriter& w, const Node& node, const SpaceToDepth& move) {
  TensorId y =
      w.apply(Builtin::SPACE_TO_DEPTH, {image_input(w, node)}, image_result(node), Options().set("block", move.block));
  if (move.channel_major) y = shuffle_channels(w, y, move.block * move.block);
  return restore_layout(w, node, y);
}

TensorId write_batch_move(SubgraphWriter& w, const Node& node, Builtin code, Pair block, Pair before, Pair after) {
  TensorId x = w.input(node);
  // TFLite Micro pads with a value that it never sets.
  if (code == Builtin::SPACE_TO_BATCH_ND && w.target().is_microcontroller && (before != Pair{} || after != Pair{})) {
    x = write_constant_pad(w, x, {0, before[0], before[1], 0}, {0, after[0], after[1], 0}, 0);
    before = after = {};
  }
  const TensorId edges = w.ints({before[0], after[0], before[1], after[1]}, Shape{2, 2});
  return w.apply(code, {x, w.ints({block[0], block[1]}), edges}, node.result()->type());
}

std::optional<TensorId> write_one_image(SubgraphWriter& w, const Node& node) {
  if (const auto* pool = node.get_if<Pool>()) return write_pool(w, node, *pool);
  if (const auto* resize = node.get_if<Resize>()) return write_resize(w, node, *resize);
  if (const auto* move = node.get_if<DepthToSpace>()) return write_depth_to_space(w, node, *move);
  if (const auto* move = node.get_if<SpaceToDepth>()) return write_space_to_depth(w, node, *move);
  if (const auto* move = node.get_if<SpaceToBatch>()) {
    return write_batch_move(w, node, Builtin::SPACE_TO_BATCH_ND, move->block, move->pad_before, move->pad_after);
  }
  if (const auto* move = node.get_if<BatchToSpace>()) {
    return write_batch_move(w, node, Builtin::BATCH_TO_SPACE_ND, move->block, move->crop_before, move->crop_after);
  }
  return std::nullopt;
}

}  // namespace

TensorId image_input(SubgraphWriter& w, const Node& node) {
  return is_channels_first(node) ? w.transpose(w.input(node), to_channels_last(4)) : w.input(node);
}

Type image_result(const Node& node) {
  const Type& type = node.result()->type();
  return is_channels_first(node) ? type.with_shape(permuted(type.shape, to_channels_last(4))) : type;
}

TensorId restore_layout(SubgraphWriter& w, const Node& node, TensorId image) {
  return is_channels_first(node) ? w.transpose(image, to_channels_first(4)) : image;
}

Options window_options(SubgraphWriter& w, TensorId& image, const Window& window, const Pair& kernel,
                       std::optional<double> fill) {
  const NamedPadding padding = named_padding(window, kernel, ImageShape::of(w.type(image).shape, Layout::ChannelsLast));
  if (padding == NamedPadding::None) {
    if (!fill) unsupported("its padding is neither SAME nor VALID");
    image = write_constant_pad(w, image, {0, window.pad_before[0], window.pad_before[1], 0},
                               {0, window.pad_after[0], window.pad_after[1], 0}, *fill);
  }
  Options options;
  options.set("padding", padding == NamedPadding::Same ? Padding::Same : Padding::Valid);
  return options.set("stride_h", window.stride[0]).set("stride_w", window.stride[1]);
}

bool write_image_operator(SubgraphWriter& w, const Node& node) {
  return bind_result(w, node, write_one_image(w, node));
}

}  // namespace sprat::tflite
