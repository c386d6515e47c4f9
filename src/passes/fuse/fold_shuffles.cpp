#include "ops/indexing.h"
#include "ops/queries.h"
#include "ops/spatial.h"
#include "passes/fuse/channel_orders.h"
#include "passes/fuse/layer.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/simplify/axis_selection.h"

namespace sprat {
namespace {

bool is_dense_layer(const Node* node) { return is_editable_layer(node) && groups_of(*node) == 1; }

// What the producer of the layer's input does to channels: its own input, and the order that it gathers.
struct ChannelShuffle {
  Value* source;
  Ints order;
};

std::optional<ChannelShuffle> shuffle_before(const Node& layer, Builder& builder) {
  const Node* producer = layer.input(0)->producer();
  if (producer == nullptr) return std::nullopt;
  if (const auto* fold = sole_producer(layer.input(0)) != nullptr ? producer->get_if<SpaceToDepth>() : nullptr) {
    if (!fold->channel_major || channel_axis(fold->layout) != channel_axis(layer)) return std::nullopt;
    const int64_t channels = layer.input(1)->shape().back().number() * groups_of(layer);
    return ChannelShuffle{builder.add(SpaceToDepth{fold->block, false, fold->layout}, producer->inputs()),
                          inverse(block_major_channels(channels, fold->block))};
  }
  const auto selection = producer->is<Gather>() ? as_axis_selection(*producer) : std::nullopt;
  if (!selection || selection->axis != channel_axis(layer) || !is_permutation(selection->indices)) return std::nullopt;
  if (producer->input(0)->shape()[selection->axis] != std::ssize(selection->indices)) return std::nullopt;
  return ChannelShuffle{producer->input(0), selection->indices};
}

// conv(shuffle(x), w)  ->  conv(x, w with its columns unshuffled), also with a depthwise convolution between
bool fold_shuffle_before(Node& layer, Rewriter& rewriter) {
  if (!is_dense_layer(&layer)) return false;
  const Node* between = sole_producer(layer.input(0));
  if (!is_editable_layer(between) || !is_channelwise_layer(*between) || channel_axis(*between) != channel_axis(layer)) {
    between = nullptr;
  }
  const auto shuffle = shuffle_before(between != nullptr ? *between : layer, rewriter);
  if (!shuffle) return false;
  const Ints order = inverse(shuffle->order);
  Value* x = shuffle->source;
  if (between != nullptr) x = add_like(rewriter, *between, with_rows(rewriter, with_first_input(*between, x), order));
  rewriter.replace(layer, layer.attributes(), with_columns(rewriter, with_first_input(layer, x), order));
  return true;
}

// gather(conv(x, w))  ->  conv(x, those rows of w), and likewise for a slice
bool fold_selection_after(Node& node, Rewriter& rewriter) {
  Node* layer = node.input(0) != nullptr ? sole_producer(node.input(0)) : nullptr;
  const auto selection = is_dense_layer(layer) ? as_axis_selection(node) : std::nullopt;
  if (!selection || selection->axis != channel_axis(*layer)) return false;
  // Runtimes take a single scale for a per-tensor one, which they round differently.
  const int64_t fewest = has_scale_for_each_index(layer->input(1)) ? 2 : 1;
  if (std::ssize(selection->indices) < fewest || std::ssize(selection->indices) > layer->input(1)->type().size(0))
    return false;
  rewriter.move_to(*layer);
  rewriter.replace(node, layer->attributes(), with_rows(rewriter, layer->inputs(), selection->indices));
  return true;
}

// pixel_shuffle(conv(x, w))  ->  depth_to_space(conv(x, w with its rows reordered))
bool fold_channel_major_order(Node& node, Rewriter& rewriter) {
  const auto* spread = node.get_if<DepthToSpace>();
  const Node* layer = spread != nullptr && spread->channel_major ? sole_producer(node.input(0)) : nullptr;
  if (!is_dense_layer(layer) || channel_axis(*layer) != channel_axis(spread->layout)) return false;
  const Ints rows = block_major_channels(layer->input(1)->type().size(0), spread->block);
  rewriter.replace(node, DepthToSpace{spread->block, false, spread->layout},
                   {add_like(rewriter, *layer, with_rows(rewriter, layer->inputs(), rows))});
  return true;
}

}  // namespace

extern const Pass kFoldShuffles = {
    .name = "fold-shuffles",
    .summary = "Folds shuffles and selections of channels into the weights of the layer before or after them.",
    .groups = {Group::Fuse},
    .after = {"fuse-activations"},
    .rules = {fold_selection_after, fold_shuffle_before, fold_channel_major_order},
};

}  // namespace sprat
