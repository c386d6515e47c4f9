#include <algorithm>

#include "compose/positions.h"
#include "compose/resample_open.h"
#include "compose/taps.h"
#include "compose/window_axes.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "support/checked_math.h"

namespace sprat::build {
namespace {

// The padding that ceil mode adds at the end. No window may start in it.
int64_t ceil_overhang(const WindowAxis& axis) {
  const int64_t most = std::clamp<int64_t>(axis.extent() - 1 - axis.after, 0, axis.stride - 1);
  if (!axis.input.is_number()) return most;
  const int64_t room = axis.input.number() + axis.before + axis.after - axis.extent();
  const int64_t needed = round_up(room, axis.stride) - room;
  return needed <= most ? needed : 0;
}

WindowAxes pooled_axes(const Value* x, const Pooling& pooling) {
  WindowAxes axes = window_axes(x, pooling.kernel, pooling.sliding);
  if (pooling.ceil_mode && pooling.sliding.auto_pad == AutoPad::None) {
    for (WindowAxis& axis : axes) axis.after += ceil_overhang(axis);
  }
  return axes;
}

// Moves the pads of `counted` out of `axes` and into the input, as zeros.
Value* pad_with_counted_zeros(Builder& b, Value* x, WindowAxes& axes, const WindowAxes& counted) {
  Pad pad = {Ints(x->rank()), Ints(x->rank())};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (counted[i].pads_at_run_time) unsupported("counted SAME padding needs a fixed input size");
    pad.before[i + 2] = counted[i].before;
    pad.after[i + 2] = counted[i].after;
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].before -= pad.before[i + 2];
    axes[i].after -= pad.after[i + 2];
  }
  return pad.before == Ints(x->rank()) && pad.after == pad.before ? x : b.add(pad, {x});
}

Value* pool_image(Builder& b, Value* x, PoolKind kind, std::span<const WindowAxis> axes) {
  const Pair kernel = {axes.size() == 2 ? axes.front().kernel : 1, axes.back().kernel};
  return b.add(Pool{kind, kernel, to_window(axes), Layout::ChannelsFirst}, {x});
}

Value* pool_axes(Builder& b, Value* x, PoolKind kind, const WindowAxes& axes) {
  if (axes.size() == 2) return pool_image(b, x, kind, axes);
  if (axes.size() == 1) return squeeze(b, pool_image(b, unsqueeze(b, x, {2}), kind, axes), {2});

  // Maxima and averages can be taken one axis after another.
  const Shape in = x->shape();
  x = pool_image(b, reshape(b, x, {in[0], in[1] * in[2], in[3], in[4]}), kind, std::span(axes).subspan(1));
  const Shape flat = x->shape();
  x = pool_image(b, reshape(b, x, {in[0], in[1], in[2], flat[2] * flat[3]}), kind, WindowAxes{axes[0], WindowAxis{}});
  return reshape(b, x, {in[0], in[1], x->shape()[2], flat[2], flat[3]});
}

// For each window, the row-major places that it reads. A tap in the padding repeats the window's first place.
std::vector<Ints> window_places(const WindowAxes& axes) {
  std::vector<Ints> windows = {{0}};
  for (const WindowAxis& axis : axes) {
    const int64_t size = axis.input.number();
    expect_small_table(checked_multiply(std::ssize(windows) * std::ssize(windows[0]), axis.output() * axis.kernel));
    std::vector<Ints> longer;
    for (const Ints& window : windows) {
      for (int64_t output = 0; output < axis.output(); ++output) {
        Ints inside;
        for (int64_t tap = 0; tap < axis.kernel; ++tap) {
          const int64_t position = axis.position(output, tap);
          if (position >= 0 && position < size) inside.push_back(position);
        }
        if (inside.empty()) unsupported("a window lies wholly in the padding");
        inside.resize(axis.kernel, inside[0]);
        Ints& places = longer.emplace_back();
        for (const int64_t outer : window) {
          for (const int64_t position : inside) places.push_back(outer * size + position);
        }
      }
    }
    windows = std::move(longer);
  }
  return windows;
}

Taps adaptive_taps(int64_t inputs, int64_t outputs) {
  if (inputs < 1 || outputs < 1) malformed("adaptive pooling cannot take {} elements to {}", inputs, outputs);
  expect_few_positions(inputs, outputs);
  Taps taps(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    const int64_t start = i * inputs / outputs;
    const int64_t end = ceil_divide((i + 1) * inputs, outputs);
    for (int64_t k = start; k < end; ++k) taps[i].push_back({k, 1.0 / static_cast<double>(end - start)});
  }
  return taps;
}

// The stride, if the taps are those of an ordinary pool; else 0.
int64_t even_stride(const Taps& taps) {
  const int64_t stride = taps.size() > 1 ? taps[1][0].index : 1;
  for (int64_t i = 0; i < std::ssize(taps); ++i) {
    if (taps[i].size() != taps[0].size() || taps[i][0].index != i * stride) return 0;
  }
  return stride;
}

// For symbolic sizes. Input i is in window o of n if the span i to i + 1 overlaps o * size / n to (o + 1) * size / n.
Value* adaptive_pool_on_open_axis(Builder& b, Value* x, PoolKind kind, int64_t axis, const Dim& windows) {
  using enum BinaryKind;
  const Dim size = x->shape()[axis];
  if (size.is_unknown() || windows.is_unknown()) unsupported("its windows depend on the data");
  const auto number = [&](const Dim& dim) { return dims(b, {dim}, ElementType::I32, true); };
  Value* inputs = unsqueeze(b, mul(b, iota(b, size, ElementType::I32), number(windows)), {1});
  Value* lead = sub(b, inputs, mul(b, iota(b, windows, ElementType::I32), number(size)));
  Value* inside = binary(b, And, binary(b, Less, lead, number(size)), binary(b, Greater, lead, number(windows * -1)));
  if (kind == PoolKind::Average) return mixed_along(b, x, axis, cast(b, inside, ElementType::F32));
  Value* spread = select(b, inside, unsqueeze(b, swap_axes(b, x, axis, -1), {x->rank()}), scalar(b, x, -kInfinity));
  return swap_axes(b, reduce(b, ReduceKind::Max, spread, {-2}, false), axis, -1);
}

Value* adaptive_pool(Builder& b, Value* x, PoolKind kind, const Shape& sizes) {
  if (x->rank() != std::ssize(sizes) + 2) malformed("{} sizes do not suit {}", sizes.size(), x->type().to_string());
  Ints whole;
  Pooling even = {Ints(sizes.size(), 1), {.strides = Ints(sizes.size(), 1)}};
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const int64_t axis = i + 2;
    if (sizes[i] == x->shape()[axis]) continue;
    if (sizes[i] == 1) {
      whole.push_back(axis);
      continue;
    }
    if (!x->shape()[axis].is_number() || !sizes[i].is_number()) {
      x = adaptive_pool_on_open_axis(b, x, kind, axis, sizes[i]);
      continue;
    }
    const Taps taps = adaptive_taps(x->type().size(axis), sizes[i].number());
    if (const int64_t stride = even_stride(taps)) {
      even.kernel[i] = std::ssize(taps[0]);
      even.sliding.strides[i] = stride;
    } else {
      x = kind == PoolKind::Max ? max_of_taps(b, x, axis, taps) : sum_of_taps(b, x, axis, taps);
    }
  }
  if (product(even.kernel) > 1) x = pool_axes(b, x, kind, pooled_axes(x, even));
  return whole.empty() ? x : reduce(b, kind == PoolKind::Max ? ReduceKind::Max : ReduceKind::Mean, x, whole);
}

}  // namespace

Value* max_pool(Builder& b, Value* x, const Pooling& pooling) {
  return pool_axes(b, x, PoolKind::Max, pooled_axes(x, pooling));
}

Value* average_pool(Builder& b, Value* x, const Pooling& pooling) {
  WindowAxes axes = pooled_axes(x, pooling);
  if (pooling.count_padding) x = pad_with_counted_zeros(b, x, axes, window_axes(x, pooling.kernel, pooling.sliding));
  return pool_axes(b, x, PoolKind::Average, axes);
}

Value* sum_pool(Builder& b, Value* x, const Pooling& pooling) {
  WindowAxes axes = pooled_axes(x, pooling);
  x = pad_with_counted_zeros(b, x, axes, pooled_axes(x, pooling));
  return binary(b, BinaryKind::Mul, pool_axes(b, x, PoolKind::Average, axes),
                static_cast<double>(product(pooling.kernel)));
}

Value* max_pool_indices(Builder& b, Value* x, const Pooling& pooling) {
  const WindowAxes axes = pooled_axes(x, pooling);
  const std::vector<Ints> windows = window_places(axes);
  Ints places;
  Ints starts;
  for (const Ints& window : windows) {
    starts.push_back(std::ssize(places));
    places.insert(places.end(), window.begin(), window.end());
  }
  Shape shape = {x->shape()[0], x->shape()[1]};
  Value* table = ints(b, places);
  Value* taps = gather(b, reshape(b, x, {shape[0], shape[1], product(std::span(x->shape()).subspan(2))}), table, 2);
  taps = reshape(b, taps, {shape[0], shape[1], std::ssize(windows), std::ssize(windows[0])});
  Value* best = squeeze(b, b.add(ArgReduce{ArgKind::Max, 3}, {taps}), {3});
  for (const WindowAxis& axis : axes) shape.emplace_back(axis.output());
  return reshape(b, gather(b, table, add(b, best, ints(b, starts)), 0), shape);
}

Value* adaptive_max_pool(Builder& b, Value* x, const Shape& sizes) { return adaptive_pool(b, x, PoolKind::Max, sizes); }

Value* adaptive_average_pool(Builder& b, Value* x, const Shape& sizes) {
  return adaptive_pool(b, x, PoolKind::Average, sizes);
}

}  // namespace sprat::build
