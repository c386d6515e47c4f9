#include <algorithm>

#include "formats/tflite/tensors.h"
#include "formats/tflite/write/narrow_weights.h"
#include "formats/tflite/write/pieces.h"
#include "ir/axes.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "targets/limits.h"

// Operators that move elements, and those that work with sizes.

namespace sprat::tflite {
namespace {

TensorId write_reshape(SubgraphWriter& w, const Node& node) {
  const Node* source = node.input(0)->producer();
  if (source != nullptr && (source->is<Reduce>() || source->is<ArgReduce>()) && node.input(0)->only_user() != nullptr) {
    return write_reduction(w, *source, node.result()->shape());
  }
  return w.reshape(w.input(node), node.result()->shape());
}

TensorId pad_list(SubgraphWriter& w, const Ints& before, const Ints& after) {
  Ints pads;
  for (size_t axis = 0; axis < before.size(); ++axis) pads.insert(pads.end(), {before[axis], after[axis]});
  return w.ints(pads, Shape{std::ssize(before), 2});
}

TensorId write_pad(SubgraphWriter& w, const Node& node, const Pad& pad) {
  if (pad.mode == PadMode::Constant) return write_constant_pad(w, w.input(node), pad.before, pad.after, pad.value);
  if (pad.mode != PadMode::Reflect && pad.mode != PadMode::Symmetric) unsupported("the format has no such padding");
  return w.apply(Builtin::MIRROR_PAD, {w.input(node), pad_list(w, pad.before, pad.after)}, node.result()->type(),
                 Options().set("mode", pad.mode == PadMode::Symmetric));
}

// A position as STRIDED_SLICE takes it: counted from the end, if that makes it a number.
Dim slice_position(const Dim& position, const Dim& size) {
  const Dim from_end = position - size;
  return !position.is_number() && from_end.is_number() && from_end.number() < 0 ? from_end : position;
}

TensorId write_strided_slice(SubgraphWriter& w, TensorId x, const Shape& starts, const Shape& sizes,
                             const Ints& steps) {
  Shape begins;
  Shape ends;
  int64_t end_mask = 0;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const Dim& whole = w.type(x).shape[axis];
    const Dim end = starts[axis] + (sizes[axis] - 1) * steps[axis] + (steps[axis] > 0 ? 1 : -1);
    const bool is_empty = sizes[axis] == 0;
    const bool to_the_end = !is_empty && (sizes[axis].is_unknown() || end == (steps[axis] > 0 ? whole : -1));
    end_mask |= static_cast<int64_t>(to_the_end) << axis;
    begins.push_back(is_empty ? 0 : slice_position(starts[axis], whole));
    // Going backwards, a computed end may come to -1, which would mean the last element. So it counts from the back.
    const bool from_the_back = steps[axis] < 0 && !end.is_number();
    ends.push_back(is_empty || to_the_end ? 0 : from_the_back ? end - whole : slice_position(end, whole));
  }
  return w.apply(Builtin::STRIDED_SLICE, {x, w.dims(begins), w.dims(ends), w.ints(steps)}, w.type(x).with_shape(sizes),
                 Options().set("end_mask", end_mask));
}

void write_split(SubgraphWriter& w, const Node& node, const Split& split) {
  const Options options = Options().set("count", split.sizes.size());
  if (!any_unknown(split.sizes) && std::ranges::count(split.sizes, split.sizes[0]) == std::ssize(split.sizes)) {
    w.emit_for(node, Builtin::SPLIT, {w.scalar(split.axis), w.input(node)}, options);
    return;
  }
  if (w.target().format == Format::Circle && !any_unknown(split.sizes)) {
    // onert's SPLIT_V gives wrong values.
    Shape starts(node.input(0)->rank(), 0);
    for (const Value* part : node.results()) {
      w.bind(part, write_slice(w, w.input(node), starts, part->shape(), Ints(starts.size(), 1)));
      starts[split.axis] = starts[split.axis] + part->shape()[split.axis];
    }
    return;
  }
  Shape sizes = split.sizes;
  if (const auto open = std::ranges::find_if_not(sizes, &Dim::is_number); open != sizes.end()) *open = -1;
  w.emit_for(node, Builtin::SPLIT_V, {w.input(node), w.dims(sizes), w.scalar(split.axis)}, options);
}

// Where the runtime limits the count of inputs, the first ones are joined and queue up again.
TensorId write_concat(SubgraphWriter& w, const Node& node, int64_t axis) {
  const Options options = Options().set("axis", axis);
  const size_t most = limits_of(w.target()).concat_inputs;
  Ints parts = w.inputs(node);
  for (size_t first = 0; parts.size() > most; first = first + 1 + most <= parts.size() ? first + 1 : 0) {
    const Ints group(parts.begin() + first, parts.begin() + first + most);
    Type joined = node.result()->type();
    joined.shape[axis] = 0;
    for (const TensorId part : group) joined.shape[axis] = joined.shape[axis] + w.type(part).shape[axis];
    parts.erase(parts.begin() + first + 1, parts.begin() + first + most);
    parts[first] = w.apply(Builtin::CONCATENATION, group, joined, options);
  }
  return w.apply(Builtin::CONCATENATION, parts, node.result()->type(), options);
}

TensorId write_indices(SubgraphWriter& w, const Value* indices) {
  if (indices->constant() != nullptr) return w.ints(indices->constant()->to_ints(), indices->shape());
  return limits_of(w.target()).has_int64 ? w.tensor(indices) : w.cast(w.tensor(indices), ElementType::I32);
}

// Rows of a compact table are widened as they are looked up.
std::optional<TensorId> write_lookup(SubgraphWriter& w, const Node& node) {
  const Node* widen = node.input(0)->producer_if<Dequantize>();
  if (widen == nullptr || node.as<Gather>().axis != 0 || widen->input(0)->constant() == nullptr) return std::nullopt;
  const Type& table = widen->input(0)->type();
  const Quantization& q = *table.quantization;
  const bool is_plain = table.element == ElementType::I8 && table.rank() == 2 && q.axis <= 0 && q.block_size == 0 &&
                        std::ranges::count(q.zero_points, 0) == std::ssize(q.zero_points) &&
                        w.has(Builtin::EMBEDDING_LOOKUP, table);
  const std::optional<TensorId> blocks = write_block_matrix(w, *widen->input(0)->constant(), widen->input(0)->name());
  const bool is_circle = w.target().format == Format::Circle;
  if (!blocks && (!is_plain || (is_circle && q.bits == 4))) return std::nullopt;
  const Dim count = product(node.input(1)->shape());
  const TensorId rows = w.reshape(w.cast(write_indices(w, node.input(1)), ElementType::I32), {count});
  const Type reals = {ElementType::F32, {count, table.shape[1]}};
  const TensorId found = blocks && is_circle
                             ? w.apply(Builtin::GATHER, {*blocks, rows}, reals)
                             : w.apply(Builtin::EMBEDDING_LOOKUP, {rows, blocks ? *blocks : w.input(*widen)}, reals);
  return w.reshape(found, node.result()->shape());
}

std::optional<TensorId> write_indexing(SubgraphWriter& w, const Node& node) {
  const Type& result = node.result()->type();
  if (const auto* gather = node.get_if<Gather>(); gather != nullptr && !gather->wraps) {
    if (const std::optional<TensorId> rows = write_lookup(w, node)) return rows;
    return w.apply(Builtin::GATHER, {w.input(node), write_indices(w, node.input(1))}, result,
                   Options().set("axis", gather->axis).set("batch_axes", gather->batch_axes));
  }
  if (const auto* gather = node.get_if<GatherNd>(); gather != nullptr && !gather->wraps && gather->batch_axes == 0) {
    return w.apply(Builtin::GATHER_ND, {w.input(node), write_indices(w, node.input(1))}, result);
  }
  if (node.is<ScatterNd>() && is_builtin_scatter(node)) {
    const TensorId indices = w.cast(write_indices(w, node.input(1)), ElementType::I32);
    return w.apply(Builtin::SCATTER_ND, {indices, w.input(node, 2), w.dims(result.shape)}, result);
  }
  if (!node.is<UpdateSlice>()) return std::nullopt;
  return w.apply(Builtin::DYNAMIC_UPDATE_SLICE, {w.input(node, 0), w.input(node, 1), write_indices(w, node.input(2))},
                 result);
}

// Bounds such as the largest i64 mean the end, and must not wrap when they are narrowed.
TensorId write_bounds(SubgraphWriter& w, const Value* bounds) {
  if (bounds->constant() != nullptr) {
    Ints values = bounds->constant()->to_ints();
    for (int64_t& value : values) value = std::clamp<int64_t>(value, -INT32_MAX, INT32_MAX);
    return w.ints(values);
  }
  TensorId x = w.tensor(bounds);
  if (bounds->type().element != ElementType::I64) return x;
  const auto limit = [&](int64_t value) { return w.constant(Tensor::of<int64_t>({}, {value})); };
  x = w.apply(Builtin::MAXIMUM, {x, limit(-INT32_MAX)}, bounds->type());
  return w.cast(w.apply(Builtin::MINIMUM, {x, limit(INT32_MAX)}, bounds->type()), ElementType::I32);
}

std::optional<TensorId> write_dynamic(SubgraphWriter& w, const Node& node) {
  const Type& result = node.result()->type();
  const auto sizes = [&] { return w.cast(w.input(node, 1), ElementType::I32); };
  if (const auto* sized = node.get_if<DimValues>())
    return w.cast(w.reshape(w.dims(sized->values), result.shape), result.element);
  if (node.is<ShapeOf>())
    return w.apply(Builtin::SHAPE, w.inputs(node), result, Options().set("type", tensor_type(result.element)));
  if (node.is<DynamicReshape>()) return w.apply(Builtin::RESHAPE, {w.input(node), sizes()}, result);
  if (node.is<DynamicBroadcast>()) return w.apply(Builtin::BROADCAST_TO, {w.input(node), sizes()}, result);
  if (node.is<Range>()) return w.apply(Builtin::RANGE, w.inputs(node), result);
  if (node.is<NonZero>()) return w.apply(Builtin::WHERE, w.inputs(node), result);
  const auto* slice = node.get_if<DynamicSlice>();
  if (slice == nullptr) return std::nullopt;
  const Ints inputs = {w.input(node), write_bounds(w, node.input(1)), write_bounds(w, node.input(2)),
                       w.ints(slice->steps)};
  return w.apply(Builtin::STRIDED_SLICE, inputs, result);
}

std::optional<TensorId> write_one_move(SubgraphWriter& w, const Node& node) {
  if (node.results().size() != 1) return std::nullopt;
  const Type& result = node.result()->type();
  if (node.is<Reshape>()) return write_reshape(w, node);
  if (const auto* transpose = node.get_if<Transpose>()) return w.transpose(w.input(node), transpose->order);
  if (const auto* slice = node.get_if<Slice>())
    return write_slice(w, w.input(node), slice->starts, slice->sizes, slice->steps);
  if (const auto* concat = node.get_if<Concat>()) return write_concat(w, node, concat->axis);
  if (const auto* pad = node.get_if<Pad>()) return write_pad(w, node, *pad);
  if (const auto* tile = node.get_if<Tile>())
    return w.apply(Builtin::TILE, {w.input(node), w.ints(tile->repeats)}, result);
  if (node.is<Broadcast>()) return w.apply(Builtin::BROADCAST_TO, {w.input(node), w.dims(result.shape)}, result);
  const std::optional<TensorId> indexed = write_indexing(w, node);
  return indexed ? indexed : write_dynamic(w, node);
}

}  // namespace

TensorId write_constant_pad(SubgraphWriter& w, TensorId x, const Ints& before, const Ints& after, double value) {
  Type result = w.type(x);
  for (size_t axis = 0; axis < before.size(); ++axis)
    result.shape[axis] = result.shape[axis] + before[axis] + after[axis];
  const TensorId pads = pad_list(w, before, after);
  const Tensor fill = Tensor::filled(result.with_shape({1}), value);
  if (fill.real_at(0) == 0) return w.apply(Builtin::PAD, {x, pads}, result);
  return w.apply(Builtin::PADV2, {x, pads, w.constant(fill)}, result);
}

TensorId write_slice(SubgraphWriter& w, TensorId x, const Shape& starts, const Shape& sizes, const Ints& steps) {
  const Type& whole = w.type(x);
  const auto plain_steps = std::ranges::count(steps, 1);
  if (plain_steps == whole.rank() - 1 && sizes == whole.shape && whole.is_static() &&
      w.has(Builtin::REVERSE_V2, whole)) {
    const int64_t axis = std::ranges::find(steps, -1) - steps.begin();
    if (axis < whole.rank()) return write_reverse(w, x, axis);
  }
  Shape counts = sizes;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    const bool to_the_end = counts[axis].is_unknown() || starts[axis] + counts[axis] == whole.shape[axis];
    if (to_the_end && !counts[axis].is_number()) counts[axis] = -1;
  }
  if (plain_steps != whole.rank() || !all_numbers(starts) || !all_numbers(counts) || !w.has(Builtin::SLICE, whole)) {
    return write_strided_slice(w, x, starts, sizes, steps);
  }
  return w.apply(Builtin::SLICE, {x, w.dims(starts), w.dims(counts)}, whole.with_shape(sizes));
}

TensorId write_reverse(SubgraphWriter& w, TensorId x, int64_t axis) {
  return w.apply(Builtin::REVERSE_V2, {x, w.ints({axis})}, w.type(x));
}

bool write_movement(SubgraphWriter& w, const Node& node) {
  const auto* split = node.get_if<Split>();
  if (split != nullptr) write_split(w, node, *split);
  return split != nullptr || bind_result(w, node, write_one_move(w, node));
}

}  // namespace sprat::tflite
