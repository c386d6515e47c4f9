#include "stream/passage.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "ops/sound.h"
#include "ops/spatial.h"

namespace sprat::stream {
namespace {

using Kind = Passage::Kind;

constexpr std::string_view kMixesTime = "it works across all of the time axis";
constexpr std::string_view kPadsWithCopies = "it pads the window with copies of its own items";
constexpr std::string_view kTiedToPlaces = "one of its operands is tied to places in the window";

Passage apart(int64_t axis) { return {Kind::Apart, axis}; }
Passage whole(std::string_view obstacle, int64_t axis = kNoAxis) { return {.axis = axis, .obstacle = obstacle}; }

// 0 for the height, 1 for the width, and something else for the batch and the channels.
int64_t side_of(int64_t axis, Layout layout) { return axis - (layout == Layout::ChannelsLast ? 1 : 2); }

// Whether every operand either has its time at the result's `axis` or is the same all along it.
bool lines_up(const Node& node, const Ints& axes, int64_t axis) {
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t own = axis - node.result()->rank() + node.input(i)->rank();
    if (axes[i] != kNoAxis ? axes[i] != own : own >= 0 && node.input(i)->type().size(own) != 1) return false;
  }
  return true;
}

Passage through_window(const Node& node, int64_t axis, const Pair& kernel, const Window& window, double fill) {
  const int64_t side = side_of(axis, *node.attributes().find<Layout>());
  if (axis == 0) return apart(axis);
  if (side != 0 && side != 1) return whole("it takes time for its channels");
  return {
      Kind::Sliding, axis, {kernel[side], window.dilation[side], window.stride[side], window.pad_before[side], fill}};
}

Passage through_conv(const Node& node, const Conv& conv, int64_t axis) {
  if (conv.dynamic_range != DynamicRange::Off) return whole("it is quantized by the range of the whole window", axis);
  const Type& weights = node.input(1)->type();
  return through_window(node, axis, {weights.size(1), weights.size(2)}, conv.window, 0);
}

Passage through_pool(const Node& node, const Pool& pool, int64_t axis) {
  const Passage passage = through_window(node, axis, pool.kernel, pool.window, -kInfinity);
  if (pool.kind == PoolKind::Max || passage.reach.before == 0) return passage;
  return whole("it averages fewer items at the start of the window", axis);
}

// Pre-emphasis reads one sample more.
int64_t emphasis_reach(const Frames& frames) { return frames.pre_emphasis != 0 ? 1 : 0; }

Passage through_frames(const Node& node, const Frames& frames, int64_t axis) {
  if (axis != node.input(0)->rank() - 1) return apart(axis);
  if (frames.reflect && frames.before > 0) return whole(kPadsWithCopies, axis);
  const int64_t more = emphasis_reach(frames);
  return {Kind::Sliding, axis, {.taps = frames.length + more, .stride = frames.hop, .before = frames.before + more}};
}

// Time stays an axis, or is cut into blocks, or absorbs the axes that follow it.
Passage through_reshape(const Node& node, int64_t axis) {
  const Ints from = node.input(0)->type().sizes(), to = node.result()->type().sizes();
  const int64_t outside = product(std::span(from).first(axis)), length = from[axis];
  for (int64_t place = 0; place < std::ssize(to); ++place) {
    if (to[place] == 1 || product(std::span(to).first(place)) != outside) continue;
    if (to[place] % length == 0) return {.kind = Kind::Apart, .axis = place, .spread = to[place] / length};
    const int64_t block = length / to[place];
    if (length % to[place] == 0) return {Kind::Sliding, place, {.taps = block, .stride = block}};
  }
  return whole("it merges time into another axis");
}

Passage through_matmul(const Node& node, const MatMul& matmul, const Ints& axes) {
  const size_t side = axes[0] != kNoAxis ? 0 : 1;
  const int64_t rank = node.result()->rank(), axis = axes[side] + rank - node.input(side)->rank();
  if (axis < rank - 2) return lines_up(node, axes, axis) ? apart(axis) : whole(kTiedToPlaces, axis);
  const bool is_row = (axis == rank - 2) != (side == 0 ? matmul.transpose_a : matmul.transpose_b);
  if (is_row != (side == 0)) return whole(kMixesTime);
  const int64_t kept = side == 0 ? rank - 2 : rank - 1;
  return axes[1 - side] == kNoAxis ? apart(kept) : whole("it relates every item to every other", kept);
}

Passage through_gather(const Node& node, const Gather& gather, const Ints& axes) {
  if (gather.batch_axes != 0 || (axes[0] != kNoAxis && axes[1] != kNoAxis)) return whole(kMixesTime);
  if (axes[1] != kNoAxis) return apart(gather.axis + axes[1]);
  if (axes[0] == gather.axis) return whole("it picks items by their place in the window");
  return apart(axes[0] < gather.axis ? axes[0] : axes[0] + node.input(1)->rank() - 1);
}

// Causal padding is often written as a concatenation with zeros.
Passage through_concat(const Node& node, const Concat& concat) {
  const Tensor* front = node.inputs().size() == 2 && !concat.rescales ? node.input(0)->constant() : nullptr;
  const std::vector<float> reals = front != nullptr ? front->to_reals() : std::vector<float>();
  if (reals.empty() || std::ranges::count(reals, reals[0]) != std::ssize(reals)) return whole(kMixesTime, concat.axis);
  return {Kind::Padded, concat.axis, {.before = front->type().size(concat.axis), .fill = reals[0]}};
}

// For an operator whose axis rule says that it acts along time.
Passage along_time(const Node& node, int64_t axis) {
  if (const auto* slice = node.get_if<Slice>()) {
    if (slice->steps[axis] < 0) return whole("it runs backwards in time", axis);
    return {Kind::Sliding, axis, {.stride = slice->steps[axis], .before = -slice->starts[axis].number()}};
  }
  if (const auto* pad = node.get_if<Pad>()) {
    if (pad->mode != PadMode::Constant) return whole(kPadsWithCopies, axis);
    return {Kind::Padded, axis, {.before = pad->before[axis], .fill = pad->value}};
  }
  if (const auto* concat = node.get_if<Concat>()) return through_concat(node, *concat);
  // What cannot follow a transpose, such as a Fourier transform, gives the axis another meaning.
  return whole(kMixesTime, node.op().axes ? axis : kNoAxis);
}

Passage by_axis_rule(const Node& node, const Ints& axes, int64_t axis) {
  if (contains(node.op().axes.acts_along(node.attributes(), node), axis)) return along_time(node, axis);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != (i < node.op().data_inputs ? axis : kNoAxis)) return whole(kTiedToPlaces, axis);
  }
  return apart(axis);
}

Passage through_recurrent(bool reverse, int64_t axis) {
  if (axis != 1) return whole("its own steps are not the time axis");
  return reverse ? whole("it runs backwards in time", axis) : Passage{Kind::Recurrent, axis};
}

// For operators whose first input alone has a time axis.
Passage through_layer(const Node& node, int64_t axis) {
  const bool is_last = axis == node.input(0)->rank() - 1;
  if (const auto* conv = node.get_if<Conv>()) return through_conv(node, *conv, axis);
  if (const auto* pool = node.get_if<Pool>()) return through_pool(node, *pool, axis);
  if (const auto* lstm = node.get_if<Lstm>()) return through_recurrent(lstm->reverse, axis);
  if (const auto* gru = node.get_if<Gru>()) return through_recurrent(gru->reverse, axis);
  if (const auto* transpose = node.get_if<Transpose>()) return apart(inverse(transpose->order)[axis]);
  if (node.is<Reshape>()) return through_reshape(node, axis);
  if (node.is<Broadcast>()) return apart(axis + node.result()->rank() - node.input(0)->rank());
  if (node.is<FullyConnected>()) return is_last ? whole(kMixesTime) : apart(axis);
  const bool is_image = node.attributes().find<Layout>() != nullptr;
  return whole("this operator has no form that works in steps", is_image ? axis : kNoAxis);
}

Passage through_any(const Node& node, const Ints& axes) {
  const auto has_time = [](int64_t axis) { return axis != kNoAxis; };
  const size_t first = std::ranges::find_if(axes, has_time) - axes.begin();
  if (node.traits().elementwise) {
    const int64_t axis = axes[first] + node.result()->rank() - node.input(first)->rank();
    return lines_up(node, axes, axis) ? apart(axis) : whole(kTiedToPlaces, axis);
  }
  if (const auto* frames = node.get_if<Frames>()) return through_frames(node, *frames, axes[0]);
  if (node.op().axes.acts_along) return by_axis_rule(node, axes, axes[first]);
  if (const auto* matmul = node.get_if<MatMul>()) return through_matmul(node, *matmul, axes);
  if (const auto* gather = node.get_if<Gather>()) return through_gather(node, *gather, axes);
  if (const auto* gather = node.get_if<GatherNd>(); gather != nullptr && gather->batch_axes == 0 && first == 1) {
    return axes[1] < node.input(1)->rank() - 1 ? apart(axes[1]) : whole(kMixesTime);
  }
  if (first > 0 || std::ranges::count_if(axes, has_time) > 1) return whole(kMixesTime);
  return through_layer(node, axes[0]);
}

template <class T>
T with_unpadded_window(T op, int64_t axis, const Reach& reach) {
  const int64_t side = side_of(axis, op.layout);
  op.window.pad_before[side] = op.window.pad_after[side] = 0;
  op.window.stride[side] = reach.stride;
  op.window.dilation[side] = reach.dilation;
  return op;
}

}  // namespace

Passage passage_through(const Node& node, const Ints& axes) {
  const Passage passage = through_any(node, axes);
  // One item is the window's answer, not a sequence.
  const bool ends_time = passage.axis != kNoAxis && node.result()->type().size(passage.axis) <= 1;
  return ends_time ? whole(kMixesTime) : passage;
}

std::optional<int64_t> only_item_read(const Node& node, int64_t axis) {
  if (!node.is<Slice>() || node.result()->type().size(axis) != 1) return std::nullopt;
  return node.as<Slice>().starts[axis].number();
}

Attributes attributes_for_step(const Node& node, const Passage& passage, int64_t count, const Reach& reach) {
  const int64_t axis = passage.axis;
  Shape shape = node.result()->shape();
  shape[axis] = count;
  if (node.is<Reshape>()) return Reshape{shape};
  if (node.is<Broadcast>()) return Broadcast{shape};
  if (node.is<Slice>()) {
    Slice slice = node.as<Slice>();
    slice.starts[axis] = 0;
    slice.steps[axis] = reach.stride;
    slice.sizes = shape;
    return slice;
  }
  if (node.is<Pad>()) {
    Pad pad = node.as<Pad>();
    pad.before[axis] = pad.after[axis] = 0;
    return pad;
  }
  if (passage.kind != Kind::Sliding) return node.attributes();
  if (const auto* frames = node.get_if<Frames>()) {
    return Frames{frames->length, frames->hop, -emphasis_reach(*frames), 0, false, frames->pre_emphasis};
  }
  if (node.is<Conv>()) return with_unpadded_window(node.as<Conv>(), axis, reach);
  return with_unpadded_window(node.as<Pool>(), axis, reach);
}

}  // namespace sprat::stream
