// Groups and dilations that the target's convolutions lack.

#include <algorithm>

#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "passes/constants.h"
#include "passes/legalize/remedy.h"

namespace sprat::legalize {
namespace {

// Beyond this, the zeros of one plain convolution cost less than an operator for each group.
constexpr int64_t kMostTransposedGroups = 8;

// The given indices of one axis of weights or a bias.
Value* picked(Builder& b, Value* weights, int64_t axis, const Ints& indices) {
  if (weights == nullptr) return nullptr;
  const Tensor* constant = weights->constant();
  if (constant == nullptr) return build::gather(b, weights, build::ints(b, indices, ElementType::I32), axis);
  const Tensor whole =
      has_block_scales(constant->type()) ? Tensor::of(weights->shape(), constant->to_reals()) : *constant;
  return b.constant(take_along(whole, axis, indices));
}

template <class Layer>
Values one_layer_for_each_group(const Site& site) {
  Builder& b = site.b;
  Layer layer = site.node.as<Layer>();
  const int64_t groups = std::exchange(layer.groups, 1);
  const int64_t axis = channel_axis(layer.layout);
  const int64_t width = site.node.input(1)->type().size(0) / groups;
  Values parts = build::split(b, site.x(), axis, Shape(groups, site.node.input(1)->shape()[3]));
  for (int64_t group = 0; group < groups; ++group) {
    const Ints rows = axis_range(group * width, (group + 1) * width);
    parts[group] =
        b.add_as(site.result(), layer,
                 {parts[group], picked(b, site.node.input(1), 0, rows), picked(b, site.node.input(2), 0, rows)});
  }
  return {build::concat(b, parts, axis)};
}

// Puts `gap` zeros between the elements of one axis, and after the last.
Value* spread_out(Builder& b, Value* x, int64_t axis, int64_t gap) {
  if (gap == 0) return x;
  const std::span<const Dim> shape = x->shape();
  Shape wider = x->shape();
  wider[axis] = wider[axis] * (gap + 1);
  Value* columns = build::reshape(b, x, {product(shape.first(axis)), shape[axis], 1, product(shape.subspan(axis + 1))});
  return build::reshape(b, b.add(Pad{Ints(4), {0, 0, gap, 0}}, {columns}), wider);
}

// A transposed convolution is a plain one, with flipped weights, over an input with zeros between its elements.
Values transposed_as_plain(const Site& site) {
  Builder& b = site.b;
  const auto& layer = site.node.as<TransposedConv>();
  const Window& window = layer.window;
  Conv conv{.window = {.dilation = window.dilation},
            .groups = layer.groups,
            .layout = layer.layout,
            .activation = layer.activation};
  Value* x = site.x();
  Value* weights = site.node.input(1);
  for (const int64_t side : {0, 1}) {
    const int64_t axis = side + (layer.layout == Layout::ChannelsLast ? 1 : 2);
    const int64_t taps = weights->type().size(side + 1);
    Ints flipped = axis_range(0, taps);
    std::ranges::reverse(flipped);
    if (taps > 1) weights = picked(b, weights, side + 1, flipped);

    const int64_t reach = (taps - 1) * window.dilation[side];
    const int64_t before = reach - window.pad_before[side];
    const int64_t after = reach - window.pad_after[side] - (window.stride[side] - 1);
    conv.window.pad_before[side] = std::max<int64_t>(before, 0);
    conv.window.pad_after[side] = std::max<int64_t>(after, 0);
    x = spread_out(b, x, axis, window.stride[side] - 1);
    x = build::slice(b, x, axis, std::max<int64_t>(-before, 0),
                     x->shape()[axis] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0));
  }
  return rebuilt(site, conv, {x, weights, site.node.input(2)});
}

// The same sums as a 1x1 convolution, whose kernels do take int8 weights with a scale for each channel.
Values fully_connected_as_conv(const Site& site) {
  Builder& b = site.b;
  const Value* weights = site.node.input(1);
  const Dim& depth = weights->shape()[1];
  Value* filters =
      b.constant(weights->constant()->reinterpreted(weights->type().with_shape({weights->shape()[0], 1, 1, depth})),
                 weights->name());
  const Conv conv{.activation = site.node.as<FullyConnected>().activation};
  Value* sums = rebuilt(site, conv, {build::reshape(b, site.x(), {1, -1, 1, depth}), filters, site.node.input(2)})[0];
  return {build::reshape(b, sums, site.result().shape)};
}

// onert has no int8 fully connected layer, and TFLite Micro's takes only one scale for 4-bit weights.
bool needs_convolution(const Node& layer, const Target& target) {
  const Type& weights = layer.input(1)->type();
  if (number_of(layer) != Number::Q8 || layer.input(1)->constant() == nullptr || has_block_scales(weights))
    return false;
  // A convolution's weights have no zero point.
  const Ints& zero_points = weights.quantization->zero_points;
  if (std::ranges::count(zero_points, 0) != std::ssize(zero_points)) return false;
  return !has_kernel(target, "fully_connected", Number::Q8) ||
         (weights.highest() <= 7 && !weights.quantization->per_tensor() &&
          !limits_of(target).has_per_channel_int4_fully_connected);
}

Remedy diagnose_convolution(const Node& node, const Target& target) {
  if (const auto* conv = node.get_if<Conv>()) {
    // The kernels that quantize their input at run time know no groups.
    const bool has_groups = limits_of(target).has_grouped_conv && conv->dynamic_range == DynamicRange::Off;
    return conv->groups > 1 && !is_depthwise(node) && !has_groups ? one_layer_for_each_group<Conv> : nullptr;
  }
  if (const auto* conv = node.get_if<TransposedConv>()) {
    if (conv->window.dilation != Pair{1, 1} || conv->groups > kMostTransposedGroups || lacks_kernel(node, target))
      return transposed_as_plain;
    return conv->groups > 1 ? one_layer_for_each_group<TransposedConv> : nullptr;
  }
  return node.is<FullyConnected>() && needs_convolution(node, target) ? fully_connected_as_conv : nullptr;
}

}  // namespace

extern const LegalizingPass kExpandConvolutions = legalizing_pass<diagnose_convolution>(
    "expand-convolutions",
    "Rebuilds grouped, transposed and per-channel layers from the convolutions that the target has.");

}  // namespace sprat::legalize
