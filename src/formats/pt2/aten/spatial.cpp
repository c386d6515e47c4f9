// Convolution, pooling and resampling, on [N, C, spatial axes...] or on one image without the N.

#include "ops/spatial.h"

#include <cmath>

#include "compose/grid_sample.h"
#include "compose/resample.h"
#include "compose/windows.h"
#include "formats/pt2/aten/common.h"
#include "ops/indexing.h"
#include "ops/size_bounds.h"
#include "support/checked_math.h"

namespace sprat::pt2 {
namespace {

// An entry for each spatial axis: a lone number serves them all, and none gives `fallback`.
Ints per_axis(Call& c, const char* name, int64_t axes, int64_t fallback) {
  Ints given = c.ints(name);
  if (given.size() <= 1) return Ints(axes, given.empty() ? fallback : given[0]);
  if (std::ssize(given) != axes) malformed("'{}' has {} numbers for {} axes", name, given.size(), axes);
  return given;
}

template <class Function>
Value* on_batch(Call& c, int64_t axes, Function function) {
  if (!is_float(c.self()->type().element)) unsupported("on integers");
  if (c.self()->rank() != axes + 1) return function(c.self());
  return build::squeeze(c.b, function(build::unsqueeze(c.b, c.self(), {0})), {0});
}

build::Sliding sliding_of(Call& c, int64_t axes) {
  build::Sliding sliding = {per_axis(c, "stride", axes, 1), per_axis(c, "dilation", axes, 1)};
  if (c.has("padding") && c.argument("padding").kind == ExportedArgument::Kind::Text) {
    if (c.text("padding") == "same") sliding.auto_pad = build::AutoPad::SameUpper;
  } else {
    sliding.pads_before = sliding.pads_after = per_axis(c, "padding", axes, 0);
  }
  return sliding;
}

template <bool Transposed>
Value* convolution(Call& c) {
  c.ignore({"benchmark", "deterministic", "allow_tf32"});
  Value* weights = c.tensor("weight");
  const int64_t axes = weights->rank() - 2;
  if (axes < 1) malformed("its weights have rank {}", weights->rank());
  const build::Sliding sliding = sliding_of(c, axes);
  const Ints extra = per_axis(c, "output_padding", axes, 0);
  return on_batch(c, axes, [&](Value* x) {
    Value* bias = c.optional_tensor("bias");
    const int64_t groups = c.integer("groups", 1);
    return c.flag("transposed", Transposed)
               ? build::transposed_convolution(c.b, x, weights, bias, sliding, groups, extra)
               : build::convolution(c.b, x, weights, bias, sliding, groups);
  });
}

build::Pooling pooling_of(Call& c, int64_t axes) {
  build::Pooling pooling = {per_axis(c, "kernel_size", axes, 0), sliding_of(c, axes), c.flag("ceil_mode")};
  if (c.ints("stride").empty()) pooling.sliding.strides = pooling.kernel;
  return pooling;
}

template <int64_t Axes>
Values max_pooling(Call& c) {
  const build::Pooling pooling = pooling_of(c, Axes);
  Values results = {on_batch(c, Axes, [&](Value* x) { return build::max_pool(c.b, x, pooling); })};
  if (c.is_result_used(1)) {
    results.push_back(on_batch(c, Axes, [&](Value* x) { return build::max_pool_indices(c.b, x, pooling); }));
  }
  return results;
}

template <int64_t Axes>
Value* average_pooling(Call& c) {
  build::Pooling pooling = pooling_of(c, Axes);
  pooling.count_padding = c.flag("count_include_pad", true);
  return on_batch(c, Axes, [&](Value* x) {
    if (!c.has("divisor_override")) return build::average_pool(c.b, x, pooling);
    return build::binary(c.b, BinaryKind::Div, build::sum_pool(c.b, x, pooling), c.real("divisor_override"));
  });
}

template <int64_t Axes, Value* (*Pool)(Builder&, Value*, const Shape&)>
Value* adaptive_pooling(Call& c) {
  Shape sizes = c.shape("output_size");
  if (sizes.size() == 1) sizes.resize(Axes, Dim(sizes[0]));
  return on_batch(c, Axes, [&](Value* x) { return Pool(c.b, x, sizes); });
}

// Each element goes back to its index among the places of its channel, and the rest are zero.
template <int64_t Axes>
Value* max_unpooling(Call& c) {
  c.ignore({"output_size", "stride", "padding"});
  const Type type = c.result_type();
  if (type.rank() <= Axes || type.rank() != c.self()->rank()) malformed("its input has rank {}", c.self()->rank());
  const auto as_rows = [&](Value* x) {
    const std::span<const Dim> shape = x->shape();
    return build::reshape(c.b, x, {product(shape.first(shape.size() - Axes)), product(shape.last(Axes))});
  };
  Value* indices = reshape_like(c.b, c.tensor("indices"), c.self());
  Value* rows =
      c.b.add(ScatterElements{1}, {as_rows(build::filled(c.b, type, 0)), as_rows(indices), as_rows(c.self())});
  return build::reshape(c.b, rows, type.shape);
}

// The forms of one operator give the factors as a list, or one by one.
std::vector<double> scale_factors(Call& c) {
  std::vector<double> factors = c.reals("scale_factors");
  for (const char* name : {"scales", "scales_d", "scales_h", "scales_w"}) {
    if (c.has(name)) factors.push_back(c.real(name));
  }
  return factors;
}

// Where PyTorch's kernels go by the sizes, even though a factor is given.
bool ignores_factor(const build::Resampling& how, std::span<const build::ResampledAxis> axes, const Dim& from,
                    const Dim& to) {
  if (how.coordinates == build::Coordinates::AlignCorners) return true;
  if (how.interpolation == build::Interpolation::Linear) return to == from && !how.antialias;
  constexpr int64_t kSmallImage = 128;
  const bool is_small = axes.size() == 2 && is_at_least(kSmallImage, axes[0].size + axes[1].size);
  return how.coordinates == build::Coordinates::Asymmetric && is_small && (to == from || to == from * 2);
}

// Empty unless the factor is a short binary fraction, such as 2, 0.5 or 1.25, by which no product is rounded.
std::optional<Dim> scaled_size(const Dim& size, double factor) {
  for (int64_t parts = 1; parts <= 1024; parts *= 2) {
    const double whole = factor * static_cast<double>(parts);
    if (whole == std::floor(whole)) return floor_divide(size * static_cast<int64_t>(whole), Dim(parts));
  }
  return std::nullopt;
}

Value* resampled(Call& c, build::Resampling how) {
  const Shape& shape = c.self()->shape();
  const Shape recorded = c.result_type().shape;
  const Shape sizes = c.shape("output_size");
  const std::vector<double> factors = scale_factors(c);
  const size_t count = std::max(sizes.size(), factors.size());
  if (count + 2 != shape.size() || recorded.size() != shape.size() || (!sizes.empty() && sizes.size() != count)) {
    malformed("it needs a size or a factor for each spatial axis");
  }
  if (!factors.empty() && factors.size() != count) unsupported("with factors for only some axes");
  if (c.flag("align_corners") && how.antialias) unsupported("with both antialias and align_corners");
  if (c.flag("align_corners")) how.coordinates = build::Coordinates::AlignCorners;

  std::vector<build::ResampledAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    const Dim& from = shape[i + 2];
    const double factor = factors.empty() ? 0 : factors[i];
    if (!(factor >= 0 && factor <= INT32_MAX)) malformed("it has the scale factor {}", factor);
    Dim size = sizes.empty() ? recorded[i + 2] : sizes[i];
    if (sizes.empty() && from.is_number()) size = static_cast<int64_t>(static_cast<double>(from.number()) * factor);
    if (sizes.empty() && !from.is_number()) size = scaled_size(from, factor).value_or(size);
    if (size.is_unknown()) {
      throw Error(ErrorKind::Unsupported, "to a size that is not known when compiling",
                  "fix the inputs' sizes with --input-shape");
    }
    axes.push_back({static_cast<int64_t>(i) + 2, size, factor});
  }
  for (build::ResampledAxis& axis : axes) {
    if (ignores_factor(how, axes, shape[axis.axis], axis.size)) axis.scale = 0;
  }
  return build::resample(c.b, c.self(), axes, how);
}

template <build::Coordinates Grid>
Value* nearest_resampling(Call& c) {
  return resampled(c, {.coordinates = Grid});
}

template <build::Interpolation Kind, bool Antialias = false>
Value* smooth_resampling(Call& c) {
  return resampled(c, {.interpolation = Kind,
                       .coordinates = build::Coordinates::HalfPixel,
                       .cubic_coefficient = Antialias ? -0.5 : -0.75,
                       .antialias = Antialias,
                       .exclude_outside = Antialias});
}

Value* grid_sampling(Call& c) {
  const int64_t mode = c.integer("interpolation_mode");
  const int64_t outside = c.integer("padding_mode");
  if (mode < 0 || mode > 2 || outside < 0 || outside > 2) malformed("its modes are {} and {}", mode, outside);
  using Sampling = build::GridSampling;
  return build::grid_sample(
      c.b, c.self(), c.tensor("grid"),
      {static_cast<Sampling::Mode>(mode), static_cast<Sampling::Outside>(outside), c.flag("align_corners")});
}

Value* affine_places(Call& c) {
  const Shape size = c.shape("size");
  if (size.size() < 3) malformed("its size has no spatial axis");
  return build::affine_grid(c.b, c.self(), to_ints(std::span(size).subspan(2)), c.flag("align_corners"));
}

// Any number of leading axes count as the batch.
template <class Shuffle>
Value* pixel_shuffling(Call& c) {
  Shape shape = c.self()->shape();
  if (shape.size() < 3) malformed("its input is no image");
  Shape image(shape.end() - 3, shape.end());
  shape.resize(shape.size() - 3);
  image.insert(image.begin(), product(shape));
  Value* y = c.b.add(Shuffle{c.integer(1), true, Layout::ChannelsFirst}, {build::reshape(c.b, c.self(), image)});
  shape.insert(shape.end(), y->shape().begin() + 1, y->shape().end());
  return build::reshape(c.b, y, shape);
}

Value* image_to_columns(Call& c) {
  const Ints kernel = per_axis(c, "kernel_size", 2, 0);
  const build::Sliding sliding = sliding_of(c, 2);
  const Ints pads = per_axis(c, "padding", 2, 0);
  return on_batch(c, 2, [&](Value* x) {
    x = padded(c.b, x, {pads[1], pads[1], pads[0], pads[0]}, "constant");
    for (const int axis : {1, 0}) {
      x = sliding_windows(c.b, x, 2 + axis, kernel[axis], sliding.strides[axis], sliding.dilations[axis]);
    }
    x = build::transpose(c.b, x, {0, 1, 3, 5, 2, 4});
    const Shape& shape = x->shape();
    return build::reshape(c.b, x, {shape[0], shape[1] * shape[2] * shape[3], shape[4] * shape[5]});
  });
}

// A transposed convolution, in which each of a channel's columns has a 1 at its own place in the kernel.
Value* columns_to_image(Call& c) {
  const Ints kernel = per_axis(c, "kernel_size", 2, 0);
  const Ints sizes = per_axis(c, "output_size", 2, 0);
  const build::Sliding sliding = sliding_of(c, 2);
  return on_batch(c, 1, [&](Value* x) { return build::columns_to_image(c.b, x, sizes, kernel, sliding); });
}

}  // namespace

Translations spatial_translations() {
  using build::Coordinates;
  using build::Interpolation;
  return {
      {"conv1d conv2d conv3d convolution _convolution", convolution<false>},
      {"conv_transpose1d conv_transpose2d conv_transpose3d", convolution<true>},
      {"max_pool1d max_pool1d_with_indices", max_pooling<1>},
      {"max_pool2d max_pool2d_with_indices", max_pooling<2>},
      {"max_pool3d max_pool3d_with_indices", max_pooling<3>},
      {"max_unpool2d", max_unpooling<2>},
      {"max_unpool3d", max_unpooling<3>},
      {"avg_pool1d", average_pooling<1>},
      {"avg_pool2d", average_pooling<2>},
      {"avg_pool3d", average_pooling<3>},
      {"adaptive_avg_pool1d", adaptive_pooling<1, build::adaptive_average_pool>},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_pooling<2, build::adaptive_average_pool>},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive_pooling<3, build::adaptive_average_pool>},
      {"adaptive_max_pool1d", adaptive_pooling<1, build::adaptive_max_pool>},
      {"adaptive_max_pool2d", adaptive_pooling<2, build::adaptive_max_pool>},
      {"adaptive_max_pool3d", adaptive_pooling<3, build::adaptive_max_pool>},
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest_resampling<Coordinates::Asymmetric>},
      {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
       nearest_resampling<Coordinates::HalfPixelUnshifted>},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", smooth_resampling<Interpolation::Linear>},
      {"upsample_bicubic2d", smooth_resampling<Interpolation::Cubic>},
      {"_upsample_bilinear2d_aa", smooth_resampling<Interpolation::Linear, true>},
      {"_upsample_bicubic2d_aa", smooth_resampling<Interpolation::Cubic, true>},
      {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sampling},
      {"affine_grid_generator", affine_places},
      {"pixel_shuffle", pixel_shuffling<DepthToSpace>},
      {"pixel_unshuffle", pixel_shuffling<SpaceToDepth>},
      {"im2col", image_to_columns},
      {"col2im", columns_to_image},
  };
}

}  // namespace sprat::pt2
