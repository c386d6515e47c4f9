// TFLite's pools have no dilation, and an average leaves out only the padding that SAME would add.

#include <algorithm>

#include "ops/conversion.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "passes/legalize/remedy.h"
#include "passes/match.h"
#include "targets/padding.h"

namespace sprat::legalize {
namespace {

int64_t image_axis(const Pool& pool, int64_t side) { return side + (pool.layout == Layout::ChannelsLast ? 1 : 2); }

Value* with_pads_written_out(Builder& b, Value* x, const Pool& pool) {
  if (pool.window.same_padding) unsupported("its padding depends on an open size; fix that with --input-shape");
  Pad pad{Ints(4), Ints(4), PadMode::Constant, pool.kind == PoolKind::Max ? std::numeric_limits<float>::lowest() : 0};
  for (const int64_t side : {0, 1}) {
    pad.before[image_axis(pool, side)] = pool.window.pad_before[side];
    pad.after[image_axis(pool, side)] = pool.window.pad_after[side];
  }
  return pool.window.is_padded() ? b.add(pad, {x}) : x;
}

// For each window along one side, the share of its taps that are inside the image. Open sizes find it at run time.
Value* share_inside(const Site& site, const Pool& pool, int64_t side) {
  const int64_t axis = image_axis(pool, side);
  Shape line(4, 1);
  line[axis] = site.x()->shape()[axis];
  Pool along{.kind = PoolKind::Average, .layout = pool.layout};
  along.kernel[side] = pool.kernel[side];
  along.window.stride[side] = pool.window.stride[side];
  along.window.dilation[side] = pool.window.dilation[side];
  Pad pad{Ints(4), Ints(4)};
  pad.before[axis] = pool.window.pad_before[side];
  pad.after[axis] = pool.window.pad_after[side];
  return site.b.add(along, {site.b.add(pad, {build::filled(site.b, {ElementType::F32, line}, 1)})});
}

// Integers go through floats, since they would be rounded twice.
Values average_then_correct(const Site& site) {
  Builder& b = site.b;
  const auto& pool = site.node.as<Pool>();
  const bool is_quantized = site.result().is_quantized();
  Value* x = with_pads_written_out(b, is_quantized ? b.add(Dequantize{}, {site.x()}) : site.x(), pool);
  x = b.add(Pool{pool.kind, pool.kernel, {pool.window.stride, pool.window.dilation}, pool.layout}, {x});
  Value* share = build::mul(b, share_inside(site, pool, 0), share_inside(site, pool, 1));
  x = activated(b, build::mul(b, x, build::div(b, build::scalar(b, x, 1), share)), pool.activation);
  return {is_quantized ? b.add_as(site.result(), Quantize{}, {x}) : x};
}

// SAME at stride 1 has every window that this pool has, if its pads are no wider.
bool lies_within_same(const Pool& pool) {
  const auto fits = [&](size_t side) {
    return pool.window.pad_before[side] <= (pool.kernel[side] - 1) / 2 &&
           pool.window.pad_after[side] <= pool.kernel[side] / 2;
  };
  return fits(0) && fits(1);
}

Values average_everywhere_then_pick(const Site& site) {
  const auto& pool = site.node.as<Pool>();
  const ImageShape image = ImageShape::of(site.x()->shape(), pool.layout);
  Pool dense = pool;
  dense.window = Window{}.padded_same(pool.kernel, image.height, image.width);
  Slice picks{Shape(4, 0), site.result().shape, Ints(4, 1)};
  for (const int64_t side : {0, 1}) {
    picks.starts[image_axis(pool, side)] = dense.window.pad_before[side] - pool.window.pad_before[side];
    picks.steps[image_axis(pool, side)] = pool.window.stride[side];
  }
  return {site.b.add(picks, rebuilt(site, dense, {site.x()}))};
}

// One side after the other, from a slice for each tap.
Values dilated_from_slices(const Site& site) {
  Builder& b = site.b;
  const auto& pool = site.node.as<Pool>();
  const bool averages = pool.kind == PoolKind::Average;
  const bool needs_floats = averages && site.result().is_quantized();
  Value* x = with_pads_written_out(b, needs_floats ? b.add(Dequantize{}, {site.x()}) : site.x(), pool);
  for (const int64_t side : {0, 1}) {
    const int64_t axis = image_axis(pool, side);
    Value* combined = nullptr;
    for (int64_t tap = 0; tap < pool.kernel[side]; ++tap) {
      Value* part = build::slice(b, x, axis, tap * pool.window.dilation[side], site.result().shape[axis],
                                 pool.window.stride[side]);
      combined = tap == 0 ? part : build::binary(b, averages ? BinaryKind::Add : BinaryKind::Maximum, combined, part);
    }
    x = combined;
  }
  if (averages) x = build::binary(b, BinaryKind::Mul, x, 1.0 / static_cast<double>(pool.kernel[0] * pool.kernel[1]));
  x = activated(b, x, pool.activation);
  return {needs_floats ? b.add_as(site.result(), Quantize{}, {x}) : x};
}

Remedy diagnose_pool(const Node& node, const Target& /*target*/) {
  const auto* pool = node.get_if<Pool>();
  if (pool == nullptr) return nullptr;
  const bool averages = pool->kind == PoolKind::Average;
  if (pool->window.dilation != Pair{1, 1})
    return averages && pool->window.is_padded() ? average_then_correct : dilated_from_slices;
  const ImageShape image = ImageShape::of(node.input(0)->shape(), pool->layout);
  if (!averages || named_padding(pool->window, pool->kernel, image) != NamedPadding::None) return nullptr;
  return node.input(0)->type().is_quantized() && lies_within_same(*pool) ? average_everywhere_then_pick
                                                                         : average_then_correct;
}

}  // namespace

extern const LegalizingPass kExpandPooling = legalizing_pass<diagnose_pool>(
    "expand-pooling", "Rebuilds dilated pools, and averages whose padding TFLite has no name for.");

}  // namespace sprat::legalize
