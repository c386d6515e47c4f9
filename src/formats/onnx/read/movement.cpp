#include "ops/movement.h"

#include <algorithm>

#include "compose/run_time_sizes.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "ops/spatial.h"
#include "support/checked_math.h"

namespace sprat::onnx {
namespace {

constexpr int64_t kMostParts = 1 << 16;

Value* read_transpose(Call& c) {
  Ints order = c.integers("perm");
  if (order.empty()) {
    order = axis_range(0, c.data()->rank());
    std::ranges::reverse(order);
  }
  if (!is_permutation(order) || std::ssize(order) != c.data()->rank()) {
    malformed("{} is not an order of the axes of {}", to_string(to_shape(order)), c.data()->type().to_string());
  }
  return build::transpose(c.b, c.data(), order);
}

Value* read_concat(Call& c) {
  Values parts = c.inputs();
  const int64_t axis = c.axis(c.input(0)->rank());
  // PyTorch lets a tensor of shape [0] join any others.
  const auto is_placeholder = [](const Value* part) { return part->shape() == Shape{0}; };
  if (!std::ranges::all_of(parts, is_placeholder)) std::erase_if(parts, is_placeholder);
  return build::concat(c.b, parts, axis);
}

// Parts of `size`, and a smaller last one for the rest.
Shape parts_of_size(const Dim& total, const Dim& size, int64_t count) {
  if (count < 1 || count > kMostParts) unsupported("a split into {} parts", count);
  Shape sizes(count, size);
  sizes.back() = total - size * (count - 1);
  return sizes;
}

Values read_split(Call& c) {
  Value* x = c.data();
  const int64_t axis = c.axis(x->rank(), 0);
  const int64_t count = c.integer("num_outputs", std::ssize(c.node().outputs));
  Shape sizes = c.has_input(1) ? c.dims(1) : to_shape(c.integers("split"));
  if (sizes.empty()) {
    const Dim& total = x->shape()[axis];
    sizes = parts_of_size(total, floor_divide(total + count - 1, count), count);
  }
  return build::split(c.b, x, axis, sizes);
}

Value* slice_at_run_time(Call& c, const Ints& axes, const Ints& steps) {
  Value* x = c.data();
  Values starts(x->rank(), build::ints(c.b, {0}));
  Values ends(x->rank(), build::ints(c.b, {INT32_MAX}));
  DynamicSlice slice = {Ints(x->rank(), 1), x->shape()};
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = normalize_axis(axes[i], x->rank());
    starts[axis] = build::slice(c.b, build::cast(c.b, c.input(1), ElementType::I64), 0, i, 1);
    ends[axis] = build::slice(c.b, build::cast(c.b, c.input(2), ElementType::I64), 0, i, 1);
    slice.steps[axis] = steps[i];
    slice.shape[axis] = Dim::unknown();
  }
  return c.b.add(slice, {x, build::concat(c.b, starts, 0), build::concat(c.b, ends, 0)});
}

Value* read_slice(Call& c) {
  const Shape starts = c.has("starts") ? to_shape(c.integers("starts")) : build::size_list(*c.input(1));
  const Shape ends = c.has("ends") ? to_shape(c.integers("ends")) : build::size_list(*c.input(2));
  const Ints axes = c.list("axes", 3).value_or(axis_range(0, std::ssize(starts)));
  Ints steps = c.list("steps", 4).value_or(Ints(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    malformed("its starts, ends, axes and steps differ in number");
  }
  if (contains(steps, 0)) malformed("a step is 0");
  for (int64_t& step : steps) step = std::clamp<int64_t>(step, -kMaxElements, kMaxElements);
  if (any_unknown(starts) || any_unknown(ends)) return slice_at_run_time(c, axes, steps);

  Value* x = c.data();
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x->shape()[normalize_axis(axes[i], x->rank())];
    // Going backwards from before the first element, ONNX takes that element and Python takes none.
    const bool too_early = size.is_number() && starts[i].is_number() && starts[i].number() < -size.number();
    x = build::python_slice(c.b, x, axes[i], too_early ? Dim(0) : starts[i], ends[i], steps[i]);
  }
  return x;
}

// Negative pads crop. A constant border goes on first, since the crop may reach into it.
Value* pad_or_crop(Builder& b, Value* x, Pad pad) {
  Ints front(x->rank()), back(x->rank());
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    front[axis] = std::max(-int64_t{checked_int32(pad.before[axis])}, int64_t{0});
    back[axis] = std::max(-int64_t{checked_int32(pad.after[axis])}, int64_t{0});
    pad.before[axis] += front[axis];
    pad.after[axis] += back[axis];
  }
  const auto padded = [&](Value* y) {
    return pad.before == Ints(y->rank()) && pad.after == pad.before ? y : b.add(pad, {y});
  };
  if (pad.mode == PadMode::Constant) x = padded(x);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (front[axis] + back[axis] == 0) continue;
    x = build::slice(b, x, axis, front[axis], x->shape()[axis] - front[axis] - back[axis]);
  }
  return pad.mode == PadMode::Constant ? x : padded(x);
}

Value* read_pad(Call& c) {
  Value* x = c.data();
  const Shape pads = c.has("pads") ? to_shape(c.integers("pads")) : build::size_list(*c.input(1));
  const Ints axes = c.list("axes", 3).value_or(axis_range(0, x->rank()));
  if (pads.size() != 2 * axes.size()) malformed("it has {} pads for {} axes", pads.size(), axes.size());
  Pad pad = {Ints(x->rank()), Ints(x->rank())};
  pad.mode = c.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                        {"reflect", PadMode::Reflect},
                                        {"edge", PadMode::Edge},
                                        {"wrap", PadMode::Wrap}});
  const double value = c.has_input(2) && pad.mode == PadMode::Constant ? c.number(2) : c.real("value", 0);
  if (pad.mode == PadMode::Constant) {
    pad.value = x->type().is_quantized() ? (value - x->type().zero_point()) * x->type().scale() : value;
  }
  const auto given = [&](int64_t i) { return build::take(c.b, build::cast(c.b, c.input(1), ElementType::I64), 0, i); };
  for (int64_t i = 0, count = std::ssize(axes); i < count; ++i) {
    const int64_t axis = normalize_axis(axes[i], x->rank());
    if (pads[i].is_number() && pads[count + i].is_number()) {
      pad.before[axis] = pads[i].number();
      pad.after[axis] = pads[count + i].number();
    } else {
      Value* before = given(i);
      x = build::pad_axis_at_run_time(c.b, x, axis, before, given(count + i), pad.mode, pad.value);
    }
  }
  return pad_or_crop(c.b, x, pad);
}

Value* read_center_crop_pad(Call& c) {
  Value* x = c.input(0);
  const Ints sizes = to_ints(c.dims(1));
  const Ints axes = c.has("axes") ? c.integers("axes") : axis_range(0, x->rank());
  if (sizes.size() != axes.size()) malformed("it has {} sizes for {} axes", sizes.size(), axes.size());
  Pad pad = {Ints(x->rank()), Ints(x->rank())};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], x->rank());
    const int64_t growth = checked_int32(sizes[i]) - x->type().size(axis);
    pad.before[axis] = growth / 2;
    pad.after[axis] = growth - growth / 2;
  }
  return pad_or_crop(c.b, x, pad);
}

Value* read_tile(Call& c) {
  Value* x = c.data();
  const Shape repeats = build::size_list(*c.input(1));
  if (std::ssize(repeats) != x->rank()) malformed("it has {} repeats for {}", repeats.size(), x->type().to_string());
  if (all_numbers(repeats)) return c.b.add(Tile{to_ints(repeats)}, {x});
  if (any_unknown(repeats) || any_unknown(x->shape())) return build::tile_at_run_time(c.b, x, c.input(1));
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape spread = x->shape();
    Shape tiled = x->shape();
    spread.insert(spread.begin() + axis, repeats[axis]);
    tiled[axis] = tiled[axis] * repeats[axis];
    x = build::reshape(c.b, build::broadcast(c.b, build::unsqueeze(c.b, x, {axis}), spread), tiled);
  }
  return x;
}

template <class Shuffle>
Value* read_block_shuffle(Call& c) {
  const bool channel_major = c.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  return c.b.add(Shuffle{c.integer("blocksize"), channel_major, Layout::ChannelsFirst}, {c.data()});
}

// Sequences exist only while reading, so their lengths and the positions in them must be known.

Items read_sequence_construct(Call& c) {
  c.ignore({"dtype"});
  return {{.sequence = c.inputs()}};
}

Items read_split_to_sequence(Call& c) {
  Value* x = c.input(0);
  const int64_t axis = c.axis(x->rank(), 0);
  const bool drops_axis = !c.flag("keepdims", true) && !c.has_input(1);
  Shape sizes = c.has_input(1) ? c.dims(1) : Shape{1};
  if (!c.has_input(1) || c.input(1)->rank() == 0) {
    sizes = parts_of_size(x->shape()[axis], sizes[0], ceil_divide(x->type().size(axis), sizes[0].number()));
  }
  Values parts = build::split(c.b, x, axis, sizes);
  for (Value*& part : parts) part = drops_axis ? build::squeeze(c.b, part, {axis}) : part;
  return {{.sequence = parts}};
}

int64_t sequence_position(int64_t given, int64_t length, int64_t last) {
  if (given < -length || given > last) malformed("position {} is outside a sequence of {}", given, length);
  return given < 0 ? given + length : given;
}

Value* read_sequence_at(Call& c) {
  const Values parts = c.sequence(0);
  return parts[sequence_position(c.dim(1).number(), std::ssize(parts), std::ssize(parts) - 1)];
}

Items read_sequence_insert(Call& c) {
  Values parts = c.sequence(0);
  const int64_t length = std::ssize(parts);
  parts.insert(parts.begin() + sequence_position(c.has_input(2) ? c.dim(2).number() : length, length, length),
               c.input(1));
  return {{.sequence = parts}};
}

Value* read_sequence_length(Call& c) { return build::dims(c.b, {std::ssize(c.sequence(0))}, ElementType::I64, true); }

Value* read_concat_from_sequence(Call& c) {
  const Values parts = c.sequence(0);
  if (parts.empty()) malformed("its sequence is empty");
  return c.flag("new_axis") ? build::stack(c.b, parts, c.integer("axis"))
                            : build::concat(c.b, parts, c.integer("axis"));
}

}  // namespace

Readers movement_readers() {
  return {
      {"Transpose", read_transpose},
      {"Concat", read_concat},
      {"Split", read_split},
      {"Slice", read_slice},
      {"Pad", read_pad},
      {"CenterCropPad", read_center_crop_pad},
      {"Tile", read_tile},
      {"DepthToSpace", read_block_shuffle<DepthToSpace>},
      {"SpaceToDepth", read_block_shuffle<SpaceToDepth>},
      {"SequenceEmpty", read_sequence_construct},
      {"SequenceConstruct", read_sequence_construct},
      {"SplitToSequence", read_split_to_sequence},
      {"SequenceAt", read_sequence_at},
      {"SequenceInsert", read_sequence_insert},
      {"SequenceLength", read_sequence_length},
      {"ConcatFromSequence", read_concat_from_sequence},
  };
}

}  // namespace sprat::onnx
