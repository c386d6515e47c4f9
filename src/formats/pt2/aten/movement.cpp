// Operators that copy elements to places known when compiling.

#include "ops/movement.h"

#include "compose/positions.h"
#include "compose/run_time_sizes.h"
#include "formats/pt2/aten/common.h"

namespace sprat::pt2 {
namespace {

Values promoted_parts(Call& c) {
  Values parts = c.tensors(0);
  for (Value*& part : parts) part = build::cast(c.b, part, c.result_element());
  return parts;
}

Value* concatenation(Call& c) {
  const int64_t axis = c.integer("dim", 0);
  Values parts = promoted_parts(c);
  // PyTorch lets an empty vector join tensors of any rank.
  Value* first = parts[0];
  std::erase_if(parts, [](const Value* part) { return part->shape() == Shape{0}; });
  return parts.empty() ? first : build::concat(c.b, parts, axis);
}

template <int64_t LeastRank>
Value* side_by_side(Call& c) {
  Values parts = promoted_parts(c);
  for (Value*& part : parts) part = build::raise_rank(c.b, part, std::max(part->rank(), LeastRank));
  return build::concat(c.b, parts, LeastRank == 1 && parts[0]->rank() > 1 ? 1 : 0);
}

Value* repetition(Call& c) {
  const int64_t rank = std::max(c.self()->rank(), std::ssize(c.shape(1)));
  const Shape repeats = raised_to_rank(c.shape(1), rank);
  Value* x = build::raise_rank(c.b, c.self(), rank);
  Ints fixed(rank, 1);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (repeats[axis].is_number() && x->shape()[axis] != Dim(1)) {
      fixed[axis] = repeats[axis].number();
    } else if (repeats[axis].is_unknown()) {
      unsupported("the number of repeats depends on the data");
    } else if (x->shape()[axis] != Dim(1)) {
      Shape shape = x->shape();
      shape[axis] = shape[axis] * repeats[axis];
      x = build::reshape(c.b, build::repeat_each(c.b, build::unsqueeze(c.b, x, {axis}), axis, repeats[axis]), shape);
    }
  }
  if (fixed != Ints(rank, 1)) x = c.b.add(Tile{fixed}, {x});
  Shape shape = x->shape();
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] == Dim(1)) shape[axis] = repeats[axis];
  }
  return build::broadcast(c.b, x, shape);
}

// Each index i, counts[i] times.
Value* repeated_indices(Builder& b, const Value* counts) {
  constexpr int64_t kMostIndices = 1 << 24;
  if (counts->constant() == nullptr) unsupported("the repeats must be fixed when compiling");
  Ints indices;
  int64_t index = 0;
  for (const int64_t count : counts->constant()->to_ints()) {
    if (count < 0 || count > kMostIndices - std::ssize(indices)) unsupported("with {} repeats", count);
    indices.insert(indices.end(), count, index++);
  }
  return build::ints(b, indices, counts->type().element);
}

Value* interleaved_repetition(Call& c) {
  c.ignore({"output_size"});
  if (c.node().arguments.at(0).first == "repeats") return repeated_indices(c.b, c.self());
  Value* x = c.has("dim") ? c.self() : flattened(c.b, c.self());
  const int64_t axis = c.axis("dim", x->rank(), 0);
  const Value* repeats = c.tensor("repeats");
  if (product(repeats->shape()) != Dim(1)) return build::gather(c.b, x, repeated_indices(c.b, repeats), axis);
  if (c.dim("repeats").is_unknown()) unsupported("the repeats must be fixed when compiling");
  return build::repeat_each(c.b, x, axis, c.dim("repeats"));
}

Value* flipped(Builder& b, Value* x, const Ints& axes) {
  if (x->rank() == 0) return x;
  for (const int64_t axis : axes) x = build::reverse(b, x, axis);
  return x;
}

Value* rolled_along(Builder& b, Value* x, int64_t axis, const Dim& shift) {
  const Dim size = x->shape()[normalize_axis(axis, x->rank())];
  if (size == Dim(0)) return x;
  const Dim tail = shift - floor_divide(shift, size) * size;
  if (tail == Dim(0)) return x;
  if (tail.is_unknown()) unsupported("along an axis whose size depends on the data");
  return build::concat(b, {build::slice(b, x, axis, size - tail, tail), build::slice(b, x, axis, 0, size - tail)},
                       axis);
}

Value* roll(Call& c) {
  const Shape shifts = c.shape("shifts");
  const Ints axes = c.ints("dims");
  Value* x = c.self();
  if (shifts.size() != std::max<size_t>(axes.size(), 1)) malformed("shifts and axes differ in number");
  if (axes.empty()) return reshape_like(c.b, rolled_along(c.b, flattened(c.b, x), 0, shifts[0]), x);
  for (size_t i = 0; i < axes.size(); ++i) x = rolled_along(c.b, x, axes[i], shifts[i]);
  return x;
}

Value* quarter_turns(Call& c) {
  const Ints axes = c.has("dims") ? c.ints("dims") : Ints{0, 1};
  if (axes.size() != 2) malformed("a rotation needs two axes");
  const int64_t turns = c.integer("k", 1) & 3;
  if (turns % 2 == 0) return flipped(c.b, c.self(), turns == 0 ? Ints{} : axes);
  return build::swap_axes(c.b, flipped(c.b, c.self(), {axes[turns == 1 ? 1 : 0]}), axes[0], axes[1]);
}

template <build::Band Side>
Value* triangle(Call& c) {
  Value* diagonal =
      c.has("diagonal") ? c.operand("diagonal", ElementType::I32) : build::dims(c.b, {0}, ElementType::I32, true);
  return build::keep_band(c.b, c.self(), Side, diagonal);
}

Value* embedded_diagonal(Call& c, int64_t offset, int64_t first_axis, int64_t second_axis) {
  const Type type = c.result_type();
  return diagonal_view(type, offset, first_axis, second_axis).written(c.b, build::filled(c.b, type, 0), c.self());
}

Value* to_or_from_diagonal(Call& c) {
  const int64_t offset = c.integer("diagonal", 0);
  if (c.self()->rank() == 1) return embedded_diagonal(c, offset, 0, 1);
  return diagonal_view(c.self()->type(), offset, 0, 1).read(c.b, c.self());
}

Value* channel_shuffle(Call& c) {
  Shape grouped = c.self()->shape();
  if (grouped.size() < 2) malformed("its input has no channels");
  const int64_t groups = c.integer("groups");
  grouped[1] = floor_divide(grouped[1], groups);
  grouped.insert(grouped.begin() + 1, groups);
  return reshape_like(c.b, build::swap_axes(c.b, build::reshape(c.b, c.self(), grouped), 1, 2), c.self());
}

// Pads that depend on open sizes, as when an image is filled up to whole windows, are concatenated.
Value* padded_by_open_sizes(Call& c, const Shape& pads) {
  Value* x = c.self();
  if (any_unknown(pads) || any_unknown(x->shape())) unsupported("by or on sizes that depend on the data");
  for (int64_t i = 0; i < std::ssize(pads); ++i) {
    if (pads[i] == Dim(0)) continue;
    const int64_t axis = normalize_axis(-1 - i / 2, x->rank());
    const bool is_before = i % 2 == 0;
    Type block = x->type();
    block.shape[axis] = pads[i];
    if (c.scope().session.symbols.example_of(pads[i]).value_or(0) < 0) {
      x = build::slice(c.b, x, axis, is_before ? pads[i] * -1 : 0, x->shape()[axis] + pads[i]);
    } else {
      Value* filling = build::filled(c.b, block, c.real("value", 0));
      x = build::concat(c.b, is_before ? Values{filling, x} : Values{x, filling}, axis);
    }
  }
  return x;
}

Value* extended_by_open_sizes(Call& c, const Shape& pads, PadMode mode) {
  if (any_unknown(pads) || pads.size() % 2 != 0) unsupported("by sizes that depend on the data");
  const auto amount = [&](size_t i) { return build::dims(c.b, {pads[i]}, ElementType::I64, true); };
  Value* x = c.self();
  for (size_t i = 0; i < pads.size(); i += 2) {
    if (pads[i] == Dim(0) && pads[i + 1] == Dim(0)) continue;
    const int64_t axis = normalize_axis(-1 - static_cast<int64_t>(i / 2), x->rank());
    x = build::pad_axis_at_run_time(c.b, x, axis, amount(i), amount(i + 1), mode, 0);
  }
  return x;
}

Value* general_pad(Call& c) {
  if (const Shape pads = c.shape("pad"); !all_numbers(pads)) {
    const PadMode mode = pad_mode_named(c.text("mode", "constant"));
    return mode == PadMode::Constant ? padded_by_open_sizes(c, pads) : extended_by_open_sizes(c, pads, mode);
  }
  return padded(c.b, c.self(), c.ints("pad"), c.text("mode", "constant"), c.real("value", 0));
}

}  // namespace

Translations movement_translations() {
  return {
      {"cat concat concatenate", concatenation},
      {"stack", [](Call& c) { return build::stack(c.b, promoted_parts(c), c.integer("dim", 0)); }},
      {"hstack", side_by_side<1>},
      {"vstack", side_by_side<2>},
      {"repeat tile", repetition},
      {"repeat_interleave", interleaved_repetition},
      {"flip", [](Call& c) { return flipped(c.b, c.self(), c.ints("dims")); }},
      {"flipud", [](Call& c) { return flipped(c.b, c.self(), {0}); }},
      {"fliplr", [](Call& c) { return flipped(c.b, c.self(), {1}); }},
      {"roll", roll},
      {"rot90", quarter_turns},
      {"tril", triangle<build::Band::Lower>},
      {"triu", triangle<build::Band::Upper>},
      {"diag", to_or_from_diagonal},
      {"diag_embed",
       [](Call& c) {
         return embedded_diagonal(c, c.integer("offset", 0), c.integer("dim1", -2), c.integer("dim2", -1));
       }},
      {"channel_shuffle native_channel_shuffle", channel_shuffle},
      {"pad constant_pad_nd", general_pad},
      {"reflection_pad1d reflection_pad2d reflection_pad3d",
       [](Call& c) { return padded(c.b, c.self(), c.ints("padding"), "reflect"); }},
      {"replication_pad1d replication_pad2d replication_pad3d",
       [](Call& c) { return padded(c.b, c.self(), c.ints("padding"), "replicate"); }},
  };
}

}  // namespace sprat::pt2
