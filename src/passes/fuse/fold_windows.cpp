#include <algorithm>

#include "ops/build.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: an average pool never takes a Pad, since it does not count its own padding.

namespace sprat {
namespace {

int64_t height_axis(Layout layout) { return layout == Layout::ChannelsLast ? 1 : 2; }

// A constant Pad that feeds an image, perhaps through a transpose or the reshape that makes a 1-D signal one.
struct ImagePadding {
  const Node* pad;
  const Node* view;
  Pair before = {0, 0};
  Pair after = {0, 0};
};

std::optional<ImagePadding> padding_of(const Value* image, Layout layout) {
  const Node* view = sole_producer(image);
  if (view == nullptr) return std::nullopt;
  const std::optional<Ints> sources = view->is<Pad>() ? axis_range(0, 4) : source_axes(*view);
  if (!sources) return std::nullopt;
  ImagePadding padding = {view->is<Pad>() ? view : sole_producer_if<Pad>(view->input(0)),
                          view->is<Pad>() ? nullptr : view};
  if (padding.pad == nullptr || padding.pad->as<Pad>().mode != PadMode::Constant) return std::nullopt;

  Pad rest = padding.pad->as<Pad>();
  for (size_t side = 0; side < 2; ++side) {
    const int64_t axis = (*sources)[height_axis(layout) + side];
    if (axis < 0) continue;
    padding.before[side] = std::exchange(rest.before[axis], 0);
    padding.after[side] = std::exchange(rest.after[axis], 0);
  }
  const Ints none(rest.before.size(), 0);
  return rest.before == none && rest.after == none ? std::optional(padding) : std::nullopt;
}

Value* without_padding(Builder& builder, const ImagePadding& padding, Layout layout) {
  Value* x = padding.pad->input(0);
  if (padding.view == nullptr) return x;
  if (padding.view->is<Transpose>()) return add_like(builder, *padding.view, {x});
  Shape shape = padding.view->result()->shape();
  for (size_t side = 0; side < 2; ++side) {
    Dim& size = shape[height_axis(layout) + side];
    size = size - padding.before[side] - padding.after[side];
  }
  return builder.add(Reshape{shape}, {x});
}

void add_padding(Window& window, const ImagePadding& padding) {
  for (size_t side = 0; side < 2; ++side) {
    window.pad_before[side] += padding.before[side];
    window.pad_after[side] += padding.after[side];
  }
}

bool fold_pad_into_conv(Node& node, Rewriter& rewriter) {
  if (!node.is<Conv>()) return false;
  Conv conv = node.as<Conv>();
  const auto padding = padding_of(node.input(0), conv.layout);
  if (!padding || padding->pad->as<Pad>().value != 0 || conv.window.same_padding) return false;
  add_padding(conv.window, *padding);
  rewriter.replace(node, conv, with_first_input(node, without_padding(rewriter, *padding, conv.layout)));
  return true;
}

// Only padding that can never win, and only while every window still holds a real element.
bool fold_pad_into_max_pool(Node& node, Rewriter& rewriter) {
  if (!node.is<Pool>() || node.as<Pool>().kind != PoolKind::Max) return false;
  Pool pool = node.as<Pool>();
  const auto padding = padding_of(node.input(0), pool.layout);
  if (!padding || padding->pad->as<Pad>().value > std::numeric_limits<float>::lowest()) return false;
  if (pool.window.same_padding || pool.window.dilation != Pair{1, 1}) return false;
  add_padding(pool.window, *padding);
  for (size_t side = 0; side < 2; ++side) {
    if (std::max(pool.window.pad_before[side], pool.window.pad_after[side]) >= pool.kernel[side]) return false;
  }
  rewriter.replace(node, pool, {without_padding(rewriter, *padding, pool.layout)});
  return true;
}

// batch_to_space(conv(space_to_batch(x)))  ->  conv(x), dilated
bool fold_space_to_batch(Node& node, Rewriter& rewriter) {
  Node* layer = node.is<BatchToSpace>() ? sole_producer_if<Conv>(node.input(0)) : nullptr;
  const Node* spread = layer != nullptr ? layer->input(0)->producer_if<SpaceToBatch>() : nullptr;
  if (spread == nullptr) return false;
  const auto& before = spread->as<SpaceToBatch>();
  const auto& after = node.as<BatchToSpace>();
  Conv conv = layer->as<Conv>();
  Window& window = conv.window;
  // A dynamic range is measured for each image of the batch.
  if (before.block != after.block || conv.dynamic_range != DynamicRange::Off) return false;
  if (window.stride != Pair{1, 1} || window.same_padding || conv.layout != Layout::ChannelsLast) return false;
  for (size_t side = 0; side < 2; ++side) {
    const int64_t block = before.block[side];
    window.dilation[side] *= block;
    window.pad_before[side] = window.pad_before[side] * block + before.pad_before[side] - after.crop_before[side];
    window.pad_after[side] = window.pad_after[side] * block + before.pad_after[side] - after.crop_after[side];
    if (window.pad_before[side] < 0 || window.pad_after[side] < 0) return false;
  }
  rewriter.move_to(*layer);
  rewriter.replace(node, conv, with_first_input(*layer, spread->input(0)));
  return true;
}

// slice(transposed_conv(x))  ->  transposed_conv(x), whose pads crop
bool fold_crop(Node& node, Rewriter& rewriter) {
  Node* layer = node.is<Slice>() ? sole_producer_if<TransposedConv>(node.input(0)) : nullptr;
  if (layer == nullptr || layer->as<TransposedConv>().window.same_padding) return false;
  TransposedConv conv = layer->as<TransposedConv>();
  const auto& slice = node.as<Slice>();
  for (int64_t axis = 0; axis < 4; ++axis) {
    const Dim& full = node.input(0)->shape()[axis];
    if (slice.steps[axis] != 1) return false;
    if (slice.starts[axis] == 0 && slice.sizes[axis] == full) continue;
    const int64_t side = axis - height_axis(conv.layout);
    const Dim rest = full - slice.starts[axis] - slice.sizes[axis];
    if (side < 0 || side > 1 || !slice.starts[axis].is_number() || !rest.is_number() || slice.sizes[axis] == 0)
      return false;
    conv.window.pad_before[side] += slice.starts[axis].number();
    conv.window.pad_after[side] += rest.number();
  }
  rewriter.move_to(*layer);
  rewriter.replace(node, conv, layer->inputs());
  return true;
}

}  // namespace

extern const Pass kFoldWindows = {
    .name = "fold-windows",
    .summary = "Folds pads, crops and space-to-batch pairs into the windows of convolutions and pools.",
    .groups = {Group::Fuse},
    .after = {"fold-scale-and-shift"},
    .rules = {fold_pad_into_conv, fold_pad_into_max_pool, fold_space_to_batch, fold_crop},
};

}  // namespace sprat
