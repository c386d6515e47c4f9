// Convolution, pooling and resampling.

#include <algorithm>
#include <cmath>

#include "compose/grid_sample.h"
#include "compose/positions.h"
#include "compose/resample.h"
#include "compose/window_axes.h"
#include "formats/onnx/read/operators.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "support/checked_math.h"

namespace sprat::onnx {
namespace {

build::Sliding sliding_of(Call& c) {
  using build::AutoPad;
  const Ints pads = c.integers("pads");
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  build::Sliding sliding = {c.integers("strides"), c.integers("dilations")};
  sliding.auto_pad = c.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::None},
                                                    {"VALID", AutoPad::None},
                                                    {"SAME_UPPER", AutoPad::SameUpper},
                                                    {"SAME_LOWER", AutoPad::SameLower}});
  if (c.text("auto_pad", "NOTSET") == "NOTSET") {
    sliding.pads_before.assign(pads.begin(), middle);
    sliding.pads_after.assign(middle, pads.end());
  }
  return sliding;
}

build::Pooling pooling_of(Call& c) {
  return {c.integers("kernel_shape"), sliding_of(c), c.flag("ceil_mode"), c.flag("count_include_pad")};
}

}  // namespace

Value* convolve(Call& c, Value* x, Value* weights, Value* bias) {
  c.ignore({"kernel_shape"});  // the weights say the same
  return build::convolution(c.b, x, weights, bias, sliding_of(c), c.integer("group", 1));
}

Value* pool_average(Call& c, Value* x) { return build::average_pool(c.b, x, pooling_of(c)); }

namespace {

Value* read_conv(Call& c) { return convolve(c, c.input(0), c.input(1), c.optional_input(2)); }

// With output_shape, the pads are whatever crops or extends the full output to it.
void pad_to_output_shape(const Type& x, const Type& weights, const Ints& shape, build::Sliding& sliding, Ints& extra) {
  const int64_t count = x.rank() - 2;
  if (count < 1 || weights.rank() != x.rank() || std::ssize(shape) < count) malformed("its output_shape is too short");
  const auto setting = [](const Ints& list, int64_t i, int64_t otherwise) -> int64_t {
    return i < std::ssize(list) ? checked_int32(list[i]) : otherwise;
  };
  const bool odd_one_last = sliding.auto_pad == build::AutoPad::SameUpper;
  sliding = {sliding.strides, sliding.dilations};
  extra.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t full = (x.size(i + 2) - 1) * setting(sliding.strides, i, 1) +
                         (weights.size(i + 2) - 1) * setting(sliding.dilations, i, 1) + 1 + setting(extra, i, 0);
    const int64_t excess = full - setting(shape, std::ssize(shape) - count + i, 0);
    const int64_t cropped = std::max<int64_t>(excess, 0);
    sliding.pads_before.push_back(odd_one_last ? cropped / 2 : cropped - cropped / 2);
    sliding.pads_after.push_back(cropped - sliding.pads_before.back());
    extra[i] += cropped - excess;
  }
}

Value* read_conv_transpose(Call& c) {
  c.ignore({"kernel_shape"});
  build::Sliding sliding = sliding_of(c);
  Ints extra = c.integers("output_padding");
  if (const Ints shape = c.integers("output_shape"); !shape.empty()) {
    pad_to_output_shape(c.input(0)->type(), c.input(1)->type(), shape, sliding, extra);
  }
  return build::transposed_convolution(c.b, c.input(0), c.input(1), c.optional_input(2), sliding, c.integer("group", 1),
                                       extra);
}

Value* read_columns_to_image(Call& c) {
  return build::columns_to_image(c.b, c.input(0), to_ints(c.dims(1)), to_ints(c.dims(2)), sliding_of(c));
}

Value* read_average_pool(Call& c) { return pool_average(c, c.input(0)); }

Values read_max_pool(Call& c) {
  Value* x = c.data();
  if (const Type& type = x->type(); is_integer(type.element) && !type.is_quantized()) {
    x = c.b.add_as(type.with_quantization(type.element, 1, 0), Cast{type.element}, {x});
  }
  const build::Pooling pooling = pooling_of(c);
  const bool column_major = c.flag("storage_order");
  Value* y = build::max_pool(c.b, x, pooling);
  if (!c.wants_output(1)) return {y};
  if (column_major) unsupported("with column-major indices");

  // ONNX's indices count through the batch and the channels too.
  Shape planes(x->rank(), 1);
  std::copy_n(x->shape().begin(), 2, planes.begin());
  Value* starts =
      build::mul(c.b, build::iota(c.b, product(planes)), build::dims(c.b, {product(std::span(x->shape()).subspan(2))}));
  return {y, build::add(c.b, build::max_pool_indices(c.b, x, pooling), build::reshape(c.b, starts, planes))};
}

// The indices count through the whole result, as MaxPool gives them.
Value* read_max_unpool(Call& c) {
  Value* x = c.input(0);
  const build::WindowAxes axes = build::explicit_window_axes(x, c.integers("kernel_shape"), sliding_of(c));
  Shape shape = {x->shape()[0], x->shape()[1]};
  for (const build::WindowAxis& axis : axes) {
    shape.push_back((axis.input - 1) * axis.stride + axis.kernel - axis.before - axis.after);
  }
  // ONNX's reference and ONNX Runtime count the indices differently in a larger result.
  if (c.has_input(2) && c.dims(2) != shape) unsupported("with an output shape other than the windows cover");
  const Values flat = {build::filled(c.b, x->type().with_shape({product(shape)}), 0),
                       build::reshape(c.b, c.input(1), {-1, 1}), build::reshape(c.b, x, {-1})};
  return build::reshape(c.b, c.b.add(ScatterNd{}, flat), shape);
}

template <bool kGlobal>
Value* read_lp_pool(Call& c) {
  Value* x = c.wide_input(0);
  const auto p = static_cast<double>(c.integer("p", 2));
  Value* powers = build::binary(c.b, BinaryKind::Pow, build::unary(c.b, UnaryKind::Abs, x), p);
  Value* sums = kGlobal ? build::reduce(c.b, ReduceKind::Sum, powers, axis_range(2, std::max<int64_t>(x->rank(), 2)))
                        : build::sum_pool(c.b, powers, pooling_of(c));
  return c.like_input(build::binary(c.b, BinaryKind::Pow, sums, 1 / p));
}

build::Resampling resampling_of(Call& c) {
  using build::Coordinates;
  using build::Interpolation;
  using build::NearestRounding;
  build::Resampling how = {.divides_by_scale = true};
  how.interpolation = c.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                                       {"linear", Interpolation::Linear},
                                                       {"bilinear", Interpolation::Linear},
                                                       {"cubic", Interpolation::Cubic}});
  if (c.opset() < 11) return how;
  how.coordinates = c.choice<Coordinates>("coordinate_transformation_mode",
                                          {{"half_pixel", Coordinates::HalfPixel},
                                           {"pytorch_half_pixel", Coordinates::HalfPixelOrFirst},
                                           {"half_pixel_symmetric", Coordinates::HalfPixelSymmetric},
                                           {"tf_half_pixel_for_nn", Coordinates::HalfPixelUnshifted},
                                           {"asymmetric", Coordinates::Asymmetric},
                                           {"align_corners", Coordinates::AlignCorners},
                                           {"tf_crop_and_resize", Coordinates::Region}});
  how.rounding = c.choice<NearestRounding>("nearest_mode", {{"round_prefer_floor", NearestRounding::HalfDown},
                                                            {"round_prefer_ceil", NearestRounding::HalfUp},
                                                            {"floor", NearestRounding::Floor},
                                                            {"ceil", NearestRounding::Ceil}});
  how.cubic_coefficient = c.real("cubic_coeff_a", -0.75F);
  how.antialias = c.flag("antialias");
  how.exclude_outside = c.flag("exclude_outside");
  how.outside_value = c.real("extrapolation_value", 0);
  return how;
}

using ResampledAxes = std::vector<build::ResampledAxis>;

Dim scaled_size(const Dim& size, float scale) {
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  // For a few 64ths, the product in floats is exact at any real size.
  const float parts = scale * 64;
  if (!size.is_number() && parts == std::floor(parts)) return floor_divide(size * static_cast<int64_t>(parts), 64);
  return static_cast<int64_t>(scale * static_cast<float>(size.number()));
}

void resize_by_scales(const Type& x, const std::vector<float>& scales, ResampledAxes& axes) {
  if (scales.size() != axes.size()) malformed("it has {} scales for {} axes", scales.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const float scale = scales[i];
    if (!(scale > 0 && scale < 1e9F)) malformed("{} cannot be a scale", scale);
    const Dim& size = x.shape[axes[i].axis];
    axes[i].scale = scale;
    axes[i].size = scaled_size(size, scale);
  }
}

void resize_to_sizes(const Type& x, const Shape& sizes, std::string_view policy, ResampledAxes& axes) {
  if (sizes.size() != axes.size()) malformed("it has {} sizes for {} axes", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) axes[i].size = sizes[i];
  if (policy == "stretch" || axes.empty()) return;
  if (policy != "not_larger" && policy != "not_smaller") unsupported("with the policy '{}'", policy);
  std::vector<double> ratios;
  for (const build::ResampledAxis& axis : axes) {
    ratios.push_back(checked_int32(axis.size.number()) / std::max(static_cast<double>(x.size(axis.axis)), 1.0));
  }
  const double scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (build::ResampledAxis& axis : axes) {
    axis.scale = scale;
    axis.size = std::llround(scale * static_cast<double>(x.size(axis.axis)));
  }
}

Value* read_resize(Call& c) {
  build::Resampling how = resampling_of(c);
  Value* x = how.interpolation == build::Interpolation::Nearest && how.coordinates != build::Coordinates::Region
                 ? c.data()
                 : c.input(0);
  ResampledAxes axes;
  for (const int64_t axis : c.has("axes") ? c.integers("axes") : axis_range(0, x->rank())) {
    axes.push_back({normalize_axis(axis, x->rank())});
  }
  const std::string policy = c.text("keep_aspect_ratio_policy", "stretch");
  if (c.has_input(3) && c.input(3)->shape() != Shape{0}) {
    resize_to_sizes(x->type(), c.dims(3), policy, axes);
  } else {
    resize_by_scales(x->type(), c.has("scales") ? c.reals("scales") : c.constant(c.opset() < 11 ? 1 : 2).to_reals(),
                     axes);
  }
  if (how.coordinates == build::Coordinates::Region) {
    const std::vector<float> region = c.constant(1).to_reals();
    if (region.size() != 2 * axes.size())
      malformed("its region has {} numbers for {} axes", region.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].region_start = region[i];
      axes[i].region_end = region[axes.size() + i];
    }
  }
  if (c.opset() >= 11) return build::resample(c.b, x, axes, how);

  // Opset 10 does not say how to round. ONNX Runtime rounds up along the axes that shrink.
  const auto shrinking = std::ranges::stable_partition(axes, [](const auto& axis) { return axis.scale >= 1; });
  x = build::resample(c.b, x, {axes.begin(), shrinking.begin()}, how);
  how.rounding = build::NearestRounding::Ceil;
  return build::resample(c.b, x, {shrinking.begin(), shrinking.end()}, how);
}

Value* read_grid_sample(Call& c) {
  using Mode = build::GridSampling::Mode;
  using Outside = build::GridSampling::Outside;
  const auto mode = c.choice<Mode>("mode", {{"linear", Mode::Linear},
                                            {"bilinear", Mode::Linear},
                                            {"nearest", Mode::Nearest},
                                            {"cubic", Mode::Cubic},
                                            {"bicubic", Mode::Cubic}});
  const auto outside = c.choice<Outside>(
      "padding_mode", {{"zeros", Outside::Zeros}, {"border", Outside::Border}, {"reflection", Outside::Reflection}});
  return build::grid_sample(c.b, c.input(0), c.input(1), {mode, outside, c.flag("align_corners")});
}

Value* read_affine_grid(Call& c) {
  const Shape sizes = c.dims(1);
  if (sizes.size() < 3) malformed("its sizes have no spatial axes");
  return build::affine_grid(c.b, c.input(0), to_ints(std::span(sizes).subspan(2)), c.flag("align_corners"));
}

}  // namespace

Readers spatial_readers() {
  return {
      {"Conv", read_conv},
      {"ConvTranspose", read_conv_transpose},
      {"Col2Im", read_columns_to_image},
      {"AveragePool", read_average_pool},
      {"MaxPool", read_max_pool},
      {"MaxUnpool", read_max_unpool},
      {"LpPool", read_lp_pool<false>},
      {"GlobalLpPool", read_lp_pool<true>},
      {"Resize", read_resize},
      {"Upsample", read_resize},
      {"GridSample", read_grid_sample},
      {"AffineGrid", read_affine_grid},
  };
}

}  // namespace sprat::onnx
