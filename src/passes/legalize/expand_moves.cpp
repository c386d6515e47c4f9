// Moves that the target lacks, from slices, concatenations, transposes and gathers.

#include <algorithm>

#include "compose/positions.h"
#include "compose/resample.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "passes/legalize/remedy.h"
#include "passes/legalize/term.h"
#include "support/error.h"

namespace sprat::legalize {
namespace {

// The index inside an axis of that size that padding repeats at `place`.
int64_t padded_from(int64_t place, int64_t size, PadMode mode) {
  if (mode == PadMode::Edge || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  const int64_t period = mode == PadMode::Wrap ? size : mode == PadMode::Symmetric ? 2 * size : 2 * size - 2;
  place = (place % period + period) % period;
  return place < size ? place : period - place - (mode == PadMode::Symmetric ? 1 : 0);
}

// The pads are single slices, at places counted from the nearer end, so the axis may be open.
Value* padded_along(Builder& b, Value* x, int64_t axis, const Pad& pad) {
  constexpr int64_t kLongAxis = int64_t{1} << 40;
  const Dim size = x->shape()[axis];
  const int64_t length = size.is_number() ? size.number() : kLongAxis;
  const auto row = [&](int64_t place) {
    const int64_t source = padded_from(place, length, pad.mode);
    return build::slice(b, x, axis, source > length / 2 ? size + (source - length) : Dim(source), 1);
  };
  constexpr int64_t kMostRows = 8, kLongestTable = 1 << 24, kMostSlices = 1 << 14;
  const int64_t added = pad.before[axis] + pad.after[axis];
  if (added > kMostRows && (size.is_number() ? length + added > kLongestTable : added > kMostSlices)) {
    unsupported("padding an axis of {} by {} is over the limit for this mode", to_string(Shape{size}), added);
  }
  if (size.is_number() && added > kMostRows) {
    Ints sources = axis_range(-pad.before[axis], length + pad.after[axis]);
    for (int64_t& source : sources) source = padded_from(source, length, pad.mode);
    return build::gather(b, x, build::ints(b, sources, ElementType::I32), axis);
  }
  Values parts;
  for (int64_t place = -pad.before[axis]; place < 0; ++place) parts.push_back(row(place));
  parts.push_back(x);
  for (int64_t place = 0; place < pad.after[axis]; ++place) parts.push_back(row(length + place));
  return build::concat(b, parts, axis);
}

Values pad_from_slices(const Site& site) {
  Value* x = site.x();
  for (int64_t axis = 0; axis < x->rank(); ++axis) x = padded_along(site.b, x, axis, site.node.as<Pad>());
  return {x};
}

bool has_pad_kernel(const Node& node, const Pad& pad, const Target& target) {
  if (pad.mode == PadMode::Constant) return true;
  if (pad.mode == PadMode::Edge || pad.mode == PadMode::Wrap || lacks_kernel(node, target)) return false;
  for (int64_t axis = 0; axis < node.input(0)->rank(); ++axis) {
    const Dim& size = node.input(0)->shape()[axis];
    const int64_t needed = std::max(pad.before[axis], pad.after[axis]) + (pad.mode == PadMode::Reflect ? 1 : 0);
    if (size.is_number() && size.number() < needed) return false;
  }
  return pad.mode == PadMode::Reflect || target.name != "litert-gpu";
}

// Doubling keeps the count of operators low.
Value* repeated(Builder& b, Value* x, int64_t axis, int64_t times) {
  constexpr int64_t kMostCopies = 8;
  if (times == 0) return build::slice(b, x, axis, 0, 0);
  if (times <= kMostCopies) return build::concat(b, Values(times, x), axis);
  Values parts(2, repeated(b, x, axis, times / 2));
  if (times % 2 == 1) parts.push_back(x);
  return build::concat(b, parts, axis);
}

Values tile_from_concats(const Site& site) {
  Value* x = site.x();
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis)
    x = repeated(site.b, x, axis, site.node.as<Tile>().repeats[axis]);
  return {x};
}

Values broadcast_as_tile(const Site& site) {
  Value* x = build::raise_rank(site.b, site.x(), site.result().rank());
  Ints repeats = site.result().sizes();
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (x->shape()[axis] != 1) repeats[axis] = 1;
  }
  return {site.b.add(Tile{repeats}, {x})};
}

Values nearest_from_gathers(const Site& site) {
  const auto& resize = site.node.as<Resize>();
  const int64_t first = resize.layout == Layout::ChannelsLast ? 1 : 2;
  Value* x = site.x();
  for (const int64_t axis : {first, first + 1}) {
    const Ints indices = build::nearest_resize_indices(x->type().size(axis), site.result().size(axis), resize.grid);
    x = build::gather(site.b, x, build::ints(site.b, indices, ElementType::I32), axis);
  }
  return {x};
}

// Along each axis, the update is stretched over the data and a mask says where it lies.
Values update_by_selecting(const Site& site) {
  Builder& b = site.b;
  Value* update = site.node.input(1);
  Value* starts = build::cast(b, site.node.input(2), ElementType::I32);
  Value* mask = nullptr;
  for (int64_t axis = 0; axis < update->rank(); ++axis) {
    const int64_t size = site.result().size(axis);
    const int64_t width = update->type().size(axis);
    if (width == size) continue;
    // Floats, since the runtimes that need this compare and clamp little else.
    const Term start{b, build::cast(b, build::slice(b, starts, 0, axis, 1), ElementType::F32)};
    const Term offsets =
        Term{b, build::iota(b, size, ElementType::F32)} - start.clamped(0, static_cast<double>(size - width));
    const Term inside = offsets.clamped(0, static_cast<double>(width - 1));
    if (width > 1) update = build::gather(b, update, build::cast(b, inside.value, ElementType::I32), axis);
    Shape column(update->rank() - axis, 1);
    column[0] = size;
    Value* here = build::reshape(b, inside(BinaryKind::Equal, offsets).value, column);
    mask = mask == nullptr ? here : build::binary(b, BinaryKind::And, mask, here);
  }
  return {mask == nullptr ? update : build::select(b, mask, update, site.x())};
}

Remedy diagnose_move(const Node& node, const Target& target) {
  if (node.is<UpdateSlice>()) {
    const bool is_small = node.input(0)->type().is_static() && node.input(0)->type().element_count() <= 1 << 24;
    const bool suits = is_small && node.input(1)->type().is_static() && node.input(1)->type().element_count() > 0;
    return suits && target.format == Format::Circle && lacks_kernel(node, target) ? update_by_selecting : nullptr;
  }
  if (const auto* pad = node.get_if<Pad>()) return has_pad_kernel(node, *pad, target) ? nullptr : pad_from_slices;
  if (node.is<Tile>()) return lacks_kernel(node, target) ? tile_from_concats : nullptr;
  const bool is_nearest = node.is<Resize>() && node.as<Resize>().kind == ResizeKind::Nearest;
  if (!node.is<Broadcast>() && !is_nearest) return nullptr;
  if (!lacks_kernel(node, target) || !node.input(0)->type().is_static() || !node.result()->type().is_static())
    return nullptr;
  if (is_nearest) return nearest_from_gathers;
  // The zeros under a scatter are never written.
  return node.input(0)->constant() != nullptr ? nullptr : broadcast_as_tile;
}

}  // namespace

extern const LegalizingPass kExpandMoves = legalizing_pass<diagnose_move>(
    "expand-moves",
    "Builds the pads, tiles, broadcasts, updates and nearest resizes that the target lacks from simpler moves.");

}  // namespace sprat::legalize
