// Operators that move elements, by places known when compiling or by indices and sizes that are values.

#include <algorithm>

#include "compose/positions.h"
#include "formats/onnx/write/node_writers.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace sprat::onnx {
namespace {

Name as_int64(const Site& s, size_t index) { return s.e.name(build::cast(s.e.b, s.input(index), ElementType::I64)); }

Name write_reshape(const Site& s, const Reshape& reshape) {
  Shape shape = reshape.shape;
  if (std::ranges::count(shape, Dim(0)) > 0)
    return s.e.op("Reshape", {s.name(0), s.e.sizes(shape)}, {{"allowzero", 1}});
  const bool one_is_open = std::ranges::count(shape, false, &Dim::is_number) == 1;
  std::ranges::replace_if(
      shape, [&](const Dim& size) { return size.is_unknown() || (one_is_open && !size.is_number()); }, Dim(-1));
  return s.e.op("Reshape", {s.name(0), s.e.sizes(shape)});
}

Name write_transpose(const Site& s, const Transpose& transpose) {
  return transpose.order.empty() ? s.name(0) : s.e.op("Transpose", {s.name(0)}, {{"perm", transpose.order}});
}

Dim slice_end(const Dim& start, const Dim& size, int64_t step, const Dim& whole) {
  if (size.is_unknown()) return step > 0 ? INT64_MAX : INT64_MIN;
  if (size == 0) return start;
  const Dim end = start + (size - 1) * step + (step > 0 ? 1 : -1);
  if (step > 0) return end == whole && !end.is_number() ? INT64_MAX : end;
  // An end of -1 would mean the last element.
  if (end.is_number()) return end.number() < 0 ? INT64_MIN : end;
  return end - whole;
}

Name write_slice(const Site& s, const Slice& slice) {
  Shape starts;
  Shape ends;
  Ints axes;
  Ints steps;
  for (int64_t axis = 0; axis < s.input(0)->rank(); ++axis) {
    const Dim& whole = s.input(0)->shape()[axis];
    if (slice.starts[axis] == 0 && slice.steps[axis] == 1 && slice.sizes[axis] == whole) continue;
    starts.push_back(slice.starts[axis]);
    ends.push_back(slice_end(slice.starts[axis], slice.sizes[axis], slice.steps[axis], whole));
    axes.push_back(axis);
    steps.push_back(slice.steps[axis]);
  }
  if (axes.empty()) return s.name(0);
  return s.e.op("Slice", {s.name(0), s.e.sizes(starts), s.e.sizes(ends), s.e.ints(axes), s.e.ints(steps)});
}

Names write_split(const Site& s, const Split& split) {
  return s.e.op("Split", {s.name(0), s.e.sizes(split.sizes)}, {{"axis", split.axis}}, split.sizes.size());
}

Name write_concat(const Site& s, const Concat& concat) { return s.e.op("Concat", s.names(), {{"axis", concat.axis}}); }

Value* mirror_with_edges(Builder& b, Value* x, const Pad& pad) {
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    Values parts = {x};
    if (pad.before[axis] > 0)
      parts.insert(parts.begin(), build::slice(b, x, axis, pad.before[axis] - 1, pad.before[axis], -1));
    if (pad.after[axis] > 0) parts.push_back(build::slice(b, x, axis, x->shape()[axis] - 1, pad.after[axis], -1));
    x = build::concat(b, parts, axis);
  }
  return x;
}

Name write_pad(const Site& s, const Pad& pad) {
  constexpr const char* kModes[] = {"constant", "reflect", nullptr, "edge", "wrap"};
  if (pad.mode == PadMode::Symmetric) return s.e.name(mirror_with_edges(s.e.b, s.input(0), pad));
  if (pad.mode == PadMode::Wrap) s.e.writing().require_opset(19);
  Ints pads = pad.before;
  pads.insert(pads.end(), pad.after.begin(), pad.after.end());
  return s.e.op("Pad", {s.name(0), s.e.ints(pads), pad.value != 0 ? s.e.scalar(s.element(), pad.value) : Name()},
                {{"mode", kModes[static_cast<size_t>(pad.mode)]}});
}

Name write_broadcast(const Site& s, const Broadcast& broadcast) {
  Shape shape = broadcast.shape;
  const Shape given = raised_to_rank(s.input(0)->shape(), std::ssize(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is_number() && shape[axis] == given[axis]) shape[axis] = 1;
  }
  return s.e.op("Expand", {s.name(0), s.e.sizes(shape)});
}

Name write_tile(const Site& s, const Tile& tile) { return s.e.op("Tile", {s.name(0), s.e.ints(tile.repeats)}); }

// `count` axes from `from` go to `to`, which is not earlier.
Ints moving_axes(int64_t rank, int64_t from, int64_t count, int64_t to) {
  Ints order = axis_range(0, rank);
  std::rotate(order.begin() + from, order.begin() + from + count, order.begin() + to + count);
  return order;
}

Name write_gather(const Site& s, const Gather& gather) {
  if (gather.batch_axes == 0) return s.e.op("Gather", s.names(), {{"axis", gather.axis}});
  Builder& b = s.e.b;
  const int64_t batch = gather.batch_axes;
  Value* x = build::transpose(b, s.input(0), inverse(moving_axes(s.input(0)->rank(), batch, 1, gather.axis)));
  Value* y = b.add(GatherNd{batch, gather.wraps}, {x, build::unsqueeze(b, s.input(1), {-1})});
  return s.e.name(build::transpose(b, y, moving_axes(y->rank(), batch, s.input(1)->rank() - batch, gather.axis)));
}

Name write_gather_elements(const Site& s, const GatherElements& gather) {
  return s.e.op("GatherElements", s.names(), {{"axis", gather.axis}});
}

Name write_gather_nd(const Site& s, const GatherNd& gather) {
  return s.e.op("GatherND", {s.name(0), as_int64(s, 1)}, {{"batch_dims", gather.batch_axes}});
}

// Bools are combined as integers.
Name scatter_node(const Site& s, std::string_view op, ScatterMode mode, Settings settings) {
  constexpr const char* kNames[] = {"none", "add", "mul", "max", "min"};
  settings.emplace_back("reduction", kNames[static_cast<size_t>(mode)]);
  const bool widens = s.element() == ElementType::Bool && mode != ScatterMode::Replace;
  const ElementType working = widens ? ElementType::I32 : s.element();
  const Names inputs = {s.e.cast(s.name(0), s.element(), working), as_int64(s, 1),
                        s.e.cast(s.name(2), s.element(), working)};
  return s.e.cast(s.e.op(op, inputs, settings), working, s.element());
}

Name write_scatter_elements(const Site& s, const ScatterElements& scatter) {
  return scatter_node(s, "ScatterElements", scatter.mode, {{"axis", scatter.axis}});
}

Name write_scatter_nd(const Site& s, const ScatterNd& scatter) {
  return scatter_node(s, "ScatterND", scatter.mode, {});
}

// A scatter over the leading axes, up to the last one that the block does not fill.
Name write_update_slice(const Site& s, const UpdateSlice& /*update*/) {
  Builder& b = s.e.b;
  const Shape& whole = s.input(0)->shape();
  Shape block = s.input(1)->shape();
  while (!block.empty() && block.back() == whole[block.size() - 1] && !block.back().is_unknown()) block.pop_back();
  if (block.empty()) return s.name(1);

  const int64_t rank = std::ssize(block);
  Values places;
  Shape room;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Shape line(rank, 1);
    line[axis] = block[axis];
    places.push_back(build::broadcast(b, build::reshape(b, build::iota(b, block[axis]), line), block));
    room.push_back(whole[axis] - block[axis]);
  }
  Value* starts = build::slice(b, build::cast(b, s.input(2), ElementType::I64), 0, 0, rank);
  starts = build::binary(b, BinaryKind::Minimum, build::clamp(b, starts, 0, kInfinity), build::dims(b, room));
  return s.e.op("ScatterND", s.e.names({s.input(0), build::add(b, build::stack(b, places, rank), starts), s.input(1)}));
}

Name write_dim_values(const Site& s, const DimValues& dims) {
  Name values = s.e.sizes(dims.values);
  if (dims.shape.size() != 1) values = s.e.op("Reshape", {values, s.e.ints(dims.shape)});
  return s.e.cast(values, ElementType::I64, dims.element);
}

Name write_shape_of(const Site& s, const ShapeOf& shape) {
  return s.e.cast(s.e.op("Shape", {s.name(0)}), ElementType::I64, shape.element);
}

Name write_dynamic_reshape(const Site& s, const DynamicReshape& /*reshape*/) {
  return s.e.op("Reshape", {s.name(0), as_int64(s, 1)}, {{"allowzero", 1}});
}

Name write_dynamic_broadcast(const Site& s, const DynamicBroadcast& /*broadcast*/) {
  return s.e.op("Expand", {s.name(0), as_int64(s, 1)});
}

Name write_dynamic_slice(const Site& s, const DynamicSlice& slice) {
  return s.e.op("Slice", {s.name(0), as_int64(s, 1), as_int64(s, 2), s.e.ints(axis_range(0, s.input(0)->rank())),
                          s.e.ints(slice.steps)});
}

Name write_range(const Site& s, const Range& /*range*/) { return s.e.op("Range", s.names()); }

Name write_non_zero(const Site& s, const NonZero& /*places*/) {
  return s.e.op("Transpose", {s.e.op("NonZero", {s.e.cast(s.name(0), s.element(), ElementType::Bool)})},
                {{"perm", Ints{1, 0}}});
}

}  // namespace

NodeWriters movement_writers() {
  return {write_reshape,         write_transpose,
          write_slice,           write_split,
          write_concat,          write_pad,
          write_broadcast,       write_tile,
          write_gather,          write_gather_elements,
          write_gather_nd,       write_scatter_elements,
          write_scatter_nd,      write_update_slice,
          write_dim_values,      write_shape_of,
          write_dynamic_reshape, write_dynamic_broadcast,
          write_dynamic_slice,   write_range,
          write_non_zero};
}

}  // namespace sprat::onnx
