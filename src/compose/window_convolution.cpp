#include "compose/positions.h"
#include "compose/taps.h"
#include "compose/window_axes.h"
#include "ops/build.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat::build {
namespace {

Ints kernel_of_weights(const Value* weights) {
  if (weights->rank() < 3) malformed("{} cannot be a convolution's weights", weights->type().to_string());
  return to_ints(std::span(weights->shape()).subspan(2));
}

Value* add_with_weights(Builder& b, const Attributes& attributes, Value* x, Value* weights, Value* bias) {
  return b.add(attributes, bias != nullptr ? Values{x, weights, bias} : Values{x, weights});
}

// Turns a 3-D convolution into a 2-D one: [N, C, D, H, W] becomes [N * outputs, C * taps, H, W].
// `slice_at(output, tap)` is the depth that a tap reads; any outside the input reads zeros.
template <class SliceAt>
Value* fold_depth(Builder& b, Value* x, int64_t outputs, int64_t taps, const SliceAt& slice_at) {
  const Shape s = x->shape();
  const int64_t depth = s[2].number();
  expect_small_table(checked_multiply(outputs, taps));
  Ints slices;
  for (int64_t i = 0; i < outputs * taps; ++i) {
    const int64_t slice = slice_at(i / taps, i % taps);
    slices.push_back(slice >= 0 && slice < depth ? slice : depth);
  }
  x = b.add(Pad{{0, 0, 0, 0}, {0, 0, 1, 0}}, {reshape(b, x, {s[0], s[1], s[2], s[3] * s[4]})});
  x = reshape(b, gather(b, x, ints(b, slices, ElementType::I32), 2), {s[0], s[1], outputs, s[3] * s[4] * taps});
  return reshape(b, swap_axes(b, x, 1, 2), {s[0] * outputs, s[1] * taps, s[3], s[4]});
}

Value* unfold_depth(Builder& b, Value* y, const Dim& batch, int64_t outputs) {
  const Shape s = y->shape();
  y = swap_axes(b, reshape(b, y, {batch, outputs, s[1], s[2] * s[3]}), 1, 2);
  return reshape(b, y, {batch, s[1], outputs, s[2], s[3]});
}

Value* convolve_image(Builder& b, Value* x, Value* weights, Value* bias, const Window& window, int64_t groups) {
  return add_with_weights(b, Conv{window, groups, Layout::ChannelsFirst}, x, transpose(b, weights, {0, 2, 3, 1}), bias);
}

Value* spread_image(Builder& b, Value* x, Value* weights, Value* bias, const Window& window, int64_t groups) {
  const Ints w = weights->type().sizes();
  if (groups < 1 || w[0] % groups != 0) malformed("{} input channels do not make {} groups", w[0], groups);
  if (groups == 1) {
    weights = transpose(b, weights, {1, 2, 3, 0});
  } else {
    weights = swap_axes(b, reshape(b, weights, {groups, w[0] / groups, w[1] * w[2] * w[3]}), 1, 2);
    weights = reshape(b, weights, {groups * w[1], w[2], w[3], w[0] / groups});
  }
  return add_with_weights(b, TransposedConv{window, groups, Layout::ChannelsFirst}, x, weights, bias);
}

WindowAxes transposed_axes(const Value* x, const Value* weights, const Sliding& sliding, const Ints& output_padding) {
  WindowAxes axes = explicit_window_axes(x, kernel_of_weights(weights), sliding);
  if (!output_padding.empty() && output_padding.size() != axes.size()) {
    malformed("it has {} output pads for {} spatial axes", output_padding.size(), axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    const int64_t extra = output_padding.empty() ? 0 : checked_int32(output_padding[i]);
    if (sliding.auto_pad != AutoPad::None) {
      axis.share_padding(std::max<int64_t>(axis.extent() + extra - axis.stride, 0), sliding.auto_pad);
    }
    axis.after -= extra;
  }
  return axes;
}

}  // namespace

Value* convolution(Builder& b, Value* x, Value* weights, Value* bias, const Sliding& sliding, int64_t groups) {
  const WindowAxes axes = window_axes(x, kernel_of_weights(weights), sliding);
  if (axes.size() == 2) return convolve_image(b, x, weights, bias, to_window(axes), groups);
  if (axes.size() == 1) {
    Value* y = convolve_image(b, unsqueeze(b, x, {2}), unsqueeze(b, weights, {2}), bias, to_window(axes), groups);
    return squeeze(b, y, {2});
  }
  const WindowAxis& depth = axes[0];
  const Shape& w = weights->shape();
  Value* slices = fold_depth(b, x, depth.output(), depth.kernel,
                             [&](int64_t output, int64_t tap) { return depth.position(output, tap); });
  Value* y = convolve_image(b, slices, reshape(b, weights, {w[0], w[1] * w[2], w[3], w[4]}), bias,
                            to_window(std::span(axes).subspan(1)), groups);
  return unfold_depth(b, y, x->shape()[0], depth.output());
}

Value* transposed_convolution(Builder& b, Value* x, Value* weights, Value* bias, const Sliding& sliding, int64_t groups,
                              const Ints& output_padding) {
  const WindowAxes axes = transposed_axes(x, weights, sliding, output_padding);
  if (axes.size() == 2) return spread_image(b, x, weights, bias, to_window(axes), groups);
  if (axes.size() == 1) {
    Value* y = spread_image(b, unsqueeze(b, x, {2}), unsqueeze(b, weights, {2}), bias, to_window(axes), groups);
    return squeeze(b, y, {2});
  }
  const WindowAxis& depth = axes[0];
  const Shape& w = weights->shape();
  const int64_t outputs = (depth.input.number() - 1) * depth.stride + depth.extent() - depth.before - depth.after;
  if (outputs < 1) malformed("the pads leave no output");
  Value* slices = fold_depth(b, x, outputs, depth.kernel, [&](int64_t output, int64_t tap) {
    const int64_t place = output + depth.before - tap * depth.dilation;
    return place % depth.stride == 0 ? place / depth.stride : -1;
  });
  Value* y = spread_image(b, slices, reshape(b, swap_axes(b, weights, 1, 2), {w[0] * w[2], w[1], w[3], w[4]}), bias,
                          to_window(std::span(axes).subspan(1)), groups);
  return unfold_depth(b, y, x->shape()[0], outputs);
}

// A transposed convolution, in which each tap has a filter that holds one 1.
Value* columns_to_image(Builder& b, Value* x, const Ints& sizes, const Ints& kernel, const Sliding& sliding) {
  if (x->rank() != 3) malformed("{} is not a batch of columns", x->type().to_string());
  Shape image = {x->shape()[0], x->shape()[1]};
  Shape filters = {x->shape()[1], 1};
  Ints extra;
  for (const WindowAxis& axis : explicit_window_axes(to_shape(sizes), kernel, sliding)) {
    image.emplace_back(axis.output());
    filters.emplace_back(axis.kernel);
    extra.push_back((axis.input.number() + axis.before + axis.after - axis.extent()) % axis.stride);
  }
  const int64_t taps = product(kernel);
  const int64_t channels = x->type().size(1) / taps;
  Value* own_tap = cast(b, one_hot(b, iota(b, taps), taps), x->type().element);
  Value* weights = reshape(b, broadcast(b, own_tap, {channels, taps, taps}), filters);
  return transposed_convolution(b, reshape(b, x, image), weights, nullptr, sliding, channels, extra);
}

}  // namespace sprat::build
