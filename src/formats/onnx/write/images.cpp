// Operators with weights, and those that work on images.

#include "compose/resample.h"
#include "formats/onnx/write/node_writers.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/movement.h"

namespace sprat::onnx {
namespace {

// Compact constants are transposed as they are stored, and widened afterwards.
Value* transposed_weights(Builder& b, Value* weights, const Ints& order) {
  const Node* widening = weights->producer();
  if (widening == nullptr || !(widening->is<Dequantize>() || widening->is<Cast>())) {
    return build::transpose(b, weights, order);
  }
  return b.add(widening->attributes(), {transposed_weights(b, widening->input(0), order)});
}

Ints listed(const Pair& pair) { return {pair[0], pair[1]}; }

Settings window_settings(const Window& window, const Pair& kernel) {
  Settings settings = {{"kernel_shape", listed(kernel)}, {"strides", listed(window.stride)}};
  if (window.dilation != Pair{1, 1}) settings.emplace_back("dilations", listed(window.dilation));
  if (window.same_padding) {
    settings.emplace_back("auto_pad", "SAME_UPPER");
  } else {
    settings.emplace_back("pads",
                          Ints{window.pad_before[0], window.pad_before[1], window.pad_after[0], window.pad_after[1]});
  }
  return settings;
}

Pair kernel_size(const Site& s) { return {s.input(1)->type().size(1), s.input(1)->type().size(2)}; }

void note_dynamic_range(const Site& s, DynamicRange range) {
  if (range == DynamicRange::Off) return;
  s.e.writing().notes.note("dynamic-range layers keep their int8 weights in ONNX, but compute in floats");
}

Name write_conv(const Site& s, const Conv& conv) {
  note_dynamic_range(s, conv.dynamic_range);
  Settings settings = window_settings(conv.window, kernel_size(s));
  settings.emplace_back("group", conv.groups);
  return s.e.op("Conv",
                s.e.names({s.input(0), transposed_weights(s.e.b, s.widened(1), to_channels_first(4)), s.widened(2)}),
                settings);
}

// From [O, KH, KW, I / groups] to [I, O / groups, KH, KW].
Value* inputs_first(Builder& b, Value* weights, int64_t groups) {
  const Ints w = weights->type().sizes();
  if (groups == 1) return transposed_weights(b, weights, {3, 0, 1, 2});
  weights = build::swap_axes(b, build::reshape(b, weights, {groups, -1, w[3]}), 1, 2);
  return build::reshape(b, weights, {groups * w[3], w[0] / groups, w[1], w[2]});
}

Name write_transposed_conv(const Site& s, const TransposedConv& conv) {
  Emitter& e = s.e;
  Window window = conv.window;
  Ints extra(2);
  for (size_t axis = 0; axis < 2; ++axis) {
    extra[axis] = std::max<int64_t>(-window.pad_after[axis], 0);
    window.pad_after[axis] += extra[axis];
  }
  Settings settings = window_settings(window, kernel_size(s));
  settings.emplace_back("group", conv.groups);
  Names inputs = e.names({s.input(0), inputs_first(e.b, s.widened(1), conv.groups)});
  if (extra[0] < window.stride[0] && extra[1] < window.stride[1]) {
    settings.emplace_back("output_padding", extra);
    inputs.push_back(e.name(s.widened(2)));
    return e.op("ConvTranspose", inputs, settings);
  }
  // output_padding must stay below the stride.
  const Name y = e.op("Pad", {e.op("ConvTranspose", inputs, settings), e.ints({0, 0, 0, 0, 0, 0, extra[0], extra[1]})});
  return s.input(2) != nullptr ? e.op("Add", {y, e.name(build::unsqueeze(e.b, s.widened(2), {1, 2}))}) : y;
}

Name write_fully_connected(const Site& s, const FullyConnected& layer) {
  note_dynamic_range(s, layer.dynamic_range);
  Emitter& e = s.e;
  if (s.input(0)->rank() == 2 && is_float(s.element())) {
    return e.op("Gemm", e.names({s.input(0), s.widened(1), s.widened(2)}), {{"transB", 1}});
  }
  const Name y = e.op("MatMul", e.names({s.input(0), transposed_weights(e.b, s.widened(1), {1, 0})}));
  return s.input(2) != nullptr ? e.op("Add", {y, e.name(s.widened(2))}) : y;
}

Name write_mat_mul(const Site& s, const MatMul& product) {
  const auto operand = [&](size_t index, bool transposed) {
    return transposed ? build::swap_axes(s.e.b, s.widened(index), -1, -2) : s.widened(index);
  };
  return s.e.op("MatMul", s.e.names({operand(0, product.transpose_a), operand(1, product.transpose_b)}));
}

Name write_pool(const Site& s, const Pool& pool) {
  Value* x = s.input(0);
  Window window = pool.window;
  // ONNX Runtime wants pads smaller than the kernel, however far dilation spreads it.
  const auto is_too_wide = [&](size_t axis) {
    return std::max(window.pad_before[axis], window.pad_after[axis]) >= pool.kernel[axis];
  };
  if (is_too_wide(0) || is_too_wide(1)) {
    if (pool.kind == PoolKind::Average) unsupported("its padding is as wide as its kernel");
    x = s.e.b.add(Pad{{0, 0, window.pad_before[0], window.pad_before[1]},
                      {0, 0, window.pad_after[0], window.pad_after[1]},
                      PadMode::Constant,
                      -kInfinity},
                  {x});
    window.pad_before = window.pad_after = {};
  }
  if (pool.kind == PoolKind::Average && window.dilation != Pair{1, 1}) s.e.writing().require_opset(19);
  return s.e.op(pool.kind == PoolKind::Max ? "MaxPool" : "AveragePool", {s.e.name(x)},
                window_settings(window, pool.kernel));
}

// Where a place falls on a tie, ONNX Runtime's float arithmetic may pick the other neighbour.
bool picks_the_same_neighbours(const Shape& input, const Resize& resize) {
  using build::Coordinates;
  constexpr Coordinates kCoordinates[] = {Coordinates::Asymmetric, Coordinates::HalfPixel, Coordinates::AlignCorners};
  const build::Resampling how = {.coordinates = kCoordinates[static_cast<size_t>(resize.grid)],
                                 .rounding = resize.grid == ResizeGrid::Asymmetric ? build::NearestRounding::Floor
                                                                                   : build::NearestRounding::HalfUp,
                                 .divides_by_scale = true};
  return build::samples_like_resize(input[2], {2, resize.height}, how, resize.grid) &&
         build::samples_like_resize(input[3], {3, resize.width}, how, resize.grid);
}

Name write_resize(const Site& s, const Resize& resize) {
  Emitter& e = s.e;
  Value* x = s.input(0);
  const Shape from = {x->shape()[2], x->shape()[3]};
  const Shape to = {resize.height, resize.width};
  const bool is_nearest = resize.kind == ResizeKind::Nearest;
  if (is_nearest && all_numbers(from) && all_numbers(to) && !picks_the_same_neighbours(x->shape(), resize)) {
    for (int64_t i = 0; i < 2; ++i) {
      x = build::gather(e.b, x,
                        build::ints(e.b, build::nearest_resize_indices(from[i].number(), to[i].number(), resize.grid)),
                        i + 2);
    }
    return e.name(x);
  }
  constexpr const char* kCoordinates[] = {"asymmetric", "half_pixel", "align_corners"};
  Settings settings = {{"mode", is_nearest ? "nearest" : "linear"},
                       {"coordinate_transformation_mode", kCoordinates[static_cast<size_t>(resize.grid)]},
                       {"nearest_mode", resize.grid == ResizeGrid::Asymmetric ? "floor" : "round_prefer_ceil"}};
  Shape sizes = {x->shape()[0], x->shape()[1], to[0], to[1]};
  if (!all_numbers(sizes)) {
    settings.emplace_back("axes", Ints{2, 3});
    sizes = to;
  }
  return e.op("Resize", {e.name(x), {}, {}, e.sizes(sizes)}, settings);
}

// ONNX Runtime has these two operators only for floats.
Name write_depth_to_space(const Site& s, const DepthToSpace& shuffle) {
  const int64_t block = shuffle.block;
  if (is_float(s.element())) {
    return s.e.op("DepthToSpace", {s.name(0)}, {{"blocksize", block}, {"mode", shuffle.channel_major ? "CRD" : "DCR"}});
  }
  Builder& b = s.e.b;
  const Shape& in = s.input(0)->shape();
  const Dim channels = floor_divide(in[1], block * block);
  Shape parts = {in[0], block, block, in[2], in[3]};
  parts.insert(parts.begin() + (shuffle.channel_major ? 1 : 3), channels);
  Value* blocks = build::transpose(b, build::reshape(b, s.input(0), parts),
                                   shuffle.channel_major ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 3, 4, 1, 5, 2});
  return s.e.name(build::reshape(b, blocks, {in[0], channels, in[2] * block, in[3] * block}));
}

Name write_space_to_depth(const Site& s, const SpaceToDepth& shuffle) {
  if (!shuffle.channel_major && is_float(s.element())) {
    return s.e.op("SpaceToDepth", {s.name(0)}, {{"blocksize", shuffle.block}});
  }
  Builder& b = s.e.b;
  const Shape& in = s.input(0)->shape();
  const int64_t block = shuffle.block;
  const Dim height = floor_divide(in[2], block);
  const Dim width = floor_divide(in[3], block);
  Value* blocks = build::transpose(b, build::reshape(b, s.input(0), {in[0], in[1], height, block, width, block}),
                                   shuffle.channel_major ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4});
  return s.e.name(build::reshape(b, blocks, {in[0], in[1] * block * block, height, width}));
}

Name write_space_to_batch(const Site& s, const SpaceToBatch& move) {
  Builder& b = s.e.b;
  Value* x = b.add(Pad{{0, move.pad_before[0], move.pad_before[1], 0}, {0, move.pad_after[0], move.pad_after[1], 0}},
                   {s.input(0)});
  const Shape& out = s.node.result()->shape();
  x = build::reshape(b, x, {x->shape()[0], out[1], move.block[0], out[2], move.block[1], out[3]});
  return s.e.name(build::reshape(b, build::transpose(b, x, {2, 4, 0, 1, 3, 5}), out));
}

Name write_batch_to_space(const Site& s, const BatchToSpace& move) {
  Builder& b = s.e.b;
  const Shape& in = s.input(0)->shape();
  const Shape& out = s.node.result()->shape();
  Value* x = build::reshape(b, s.input(0), {move.block[0], move.block[1], out[0], in[1], in[2], in[3]});
  x = build::reshape(b, build::transpose(b, x, {2, 3, 0, 4, 1, 5}),
                     {out[0], in[1] * move.block[0], in[2] * move.block[1], in[3]});
  return s.e.name(b.add(Slice{{0, move.crop_before[0], move.crop_before[1], 0}, out, {1, 1, 1, 1}}, {x}));
}

}  // namespace

NodeWriters layer_writers() {
  return {write_conv,   write_transposed_conv, write_fully_connected, write_mat_mul,        write_pool,
          write_resize, write_depth_to_space,  write_space_to_depth,  write_space_to_batch, write_batch_to_space};
}

}  // namespace sprat::onnx
