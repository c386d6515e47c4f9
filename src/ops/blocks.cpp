// Operators that move blocks of pixels to and from the channels or the batch. Each is a transpose between reshapes.

#include "ops/build.h"
#include "ops/define.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

int64_t block_area(const Pair& block) {
  if (block[0] < 1 || block[1] < 1) malformed("a block must be at least 1");
  return checked_multiply(block[0], block[1]);
}

Dim whole_blocks(const Dim& size, int64_t block) {
  if (size.is_number() && size.number() % block != 0) malformed("{} does not divide by {}", size.number(), block);
  return floor_divide(size, Dim(block));
}

void expect_margins(const Pair& before, const Pair& after) {
  for (const int64_t margin : {before[0], before[1], after[0], after[1]}) {
    if (margin < 0 || margin > kMaxElements) malformed("{} is no pad or crop", margin);
  }
}

// Axes are known by letters: batch n, block row h and column w, offsets y and x in a block, and channel c.
Value* rearrange(Builder& b, Value* x, std::string_view from, std::string_view to, const ImageShape& blocks,
                 const Pair& block, Shape result) {
  constexpr std::string_view kLetters = "nhwcyx";
  const Shape sizes = {blocks.batch, blocks.height, blocks.width, blocks.channels, block[0], block[1]};
  Shape split;
  Ints order;
  for (const char letter : from) split.push_back(sizes[kLetters.find(letter)]);
  for (const char letter : to) order.push_back(static_cast<int64_t>(from.find(letter)));
  return build::reshape(b, build::transpose(b, build::reshape(b, x, split), order), std::move(result));
}

std::string_view spread_axes(Layout layout) { return layout == Layout::ChannelsLast ? "nhywxc" : "nchywx"; }

std::string_view deep_axes(Layout layout, bool channel_major) {
  if (layout == Layout::ChannelsLast) return channel_major ? "nhwcyx" : "nhwyxc";
  return channel_major ? "ncyxhw" : "nyxchw";
}

Type infer_depth_to_space(const DepthToSpace& op, const Operands& in) {
  const ImageShape x = ImageShape::of(in[0].shape, op.layout);
  const Dim channels = whole_blocks(x.channels, block_area({op.block, op.block}));
  return in[0].with_shape(ImageShape{x.batch, x.height * op.block, x.width * op.block, channels}.in(op.layout));
}

Values decompose_depth_to_space(const DepthToSpace& op, const Node& node, Builder& b) {
  ImageShape blocks = ImageShape::of(node.input(0)->shape(), op.layout);
  blocks.channels = ImageShape::of(node.result()->shape(), op.layout).channels;
  return {rearrange(b, node.input(0), deep_axes(op.layout, op.channel_major), spread_axes(op.layout), blocks,
                    {op.block, op.block}, node.result()->shape())};
}

Type infer_space_to_depth(const SpaceToDepth& op, const Operands& in) {
  const ImageShape x = ImageShape::of(in[0].shape, op.layout);
  const Dim channels = x.channels * block_area({op.block, op.block});
  return in[0].with_shape(
      ImageShape{x.batch, whole_blocks(x.height, op.block), whole_blocks(x.width, op.block), channels}.in(op.layout));
}

Values decompose_space_to_depth(const SpaceToDepth& op, const Node& node, Builder& b) {
  ImageShape blocks = ImageShape::of(node.result()->shape(), op.layout);
  blocks.channels = ImageShape::of(node.input(0)->shape(), op.layout).channels;
  return {rearrange(b, node.input(0), spread_axes(op.layout), deep_axes(op.layout, op.channel_major), blocks,
                    {op.block, op.block}, node.result()->shape())};
}

Type infer_space_to_batch(const SpaceToBatch& op, const Operands& in) {
  expect_margins(op.pad_before, op.pad_after);
  Shape shape = ImageShape::of(in[0].shape, Layout::ChannelsLast).in(Layout::ChannelsLast);
  shape[0] = shape[0] * block_area(op.block);
  for (const size_t axis : {0, 1}) {
    shape[1 + axis] = whole_blocks(shape[1 + axis] + (op.pad_before[axis] + op.pad_after[axis]), op.block[axis]);
  }
  return in[0].with_shape(shape);
}

Values decompose_space_to_batch(const SpaceToBatch& op, const Node& node, Builder& b) {
  Value* x = node.input(0);
  if (op.pad_before != Pair{} || op.pad_after != Pair{}) {
    x = b.add(Pad{{0, op.pad_before[0], op.pad_before[1], 0}, {0, op.pad_after[0], op.pad_after[1], 0}}, {x});
  }
  ImageShape blocks = ImageShape::of(node.result()->shape(), Layout::ChannelsLast);
  blocks.batch = x->shape()[0];
  return {rearrange(b, x, "nhywxc", "yxnhwc", blocks, op.block, node.result()->shape())};
}

Type infer_batch_to_space(const BatchToSpace& op, const Operands& in) {
  expect_margins(op.crop_before, op.crop_after);
  Shape shape = ImageShape::of(in[0].shape, Layout::ChannelsLast).in(Layout::ChannelsLast);
  shape[0] = whole_blocks(shape[0], block_area(op.block));
  for (const size_t axis : {0, 1}) {
    shape[1 + axis] = shape[1 + axis] * op.block[axis] - (op.crop_before[axis] + op.crop_after[axis]);
  }
  return in[0].with_shape(shape);
}

Values decompose_batch_to_space(const BatchToSpace& op, const Node& node, Builder& b) {
  const Shape& result = node.result()->shape();
  ImageShape blocks = ImageShape::of(node.input(0)->shape(), Layout::ChannelsLast);
  blocks.batch = result[0];
  Value* y = rearrange(b, node.input(0), "yxnhwc", "nhywxc", blocks, op.block,
                       {blocks.batch, blocks.height * op.block[0], blocks.width * op.block[1], blocks.channels});
  if (op.crop_before == Pair{} && op.crop_after == Pair{}) return {y};
  return {b.add(Slice{{0, op.crop_before[0], op.crop_before[1], 0}, result, {1, 1, 1, 1}}, {y})};
}

}  // namespace

const Operator DepthToSpace::kOperator = define<DepthToSpace>({
    .name = "depth_to_space",
    .summary = "Spreads channels over square blocks of pixels.",
    .infer = infer_depth_to_space,
    .traits = kMovesData,
    .scales = kSameScale,
    .decompose = decompose_depth_to_space,
});

const Operator SpaceToDepth::kOperator = define<SpaceToDepth>({
    .name = "space_to_depth",
    .summary = "Gathers square blocks of pixels into channels.",
    .infer = infer_space_to_depth,
    .traits = kMovesData,
    .scales = kSameScale,
    .decompose = decompose_space_to_depth,
});

const Operator SpaceToBatch::kOperator = define<SpaceToBatch>({
    .name = "space_to_batch",
    .summary = "Pads images, and gives each offset in a block of pixels a batch of its own.",
    .infer = infer_space_to_batch,
    // Padding is no copy of the input.
    .traits =
        +[](const SpaceToBatch& op) {
          return op.pad_before == Pair{} && op.pad_after == Pair{} ? kMovesData : Traits{};
        },
    .scales = kSameScale,
    .decompose = decompose_space_to_batch,
});

const Operator BatchToSpace::kOperator = define<BatchToSpace>({
    .name = "batch_to_space",
    .summary = "Interleaves batches into blocks of pixels, and crops the images.",
    .infer = infer_batch_to_space,
    .traits = kMovesData,
    .scales = kSameScale,
    .decompose = decompose_batch_to_space,
});

}  // namespace sprat
