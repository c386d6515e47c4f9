#include "compose/resample.h"

#include <algorithm>
#include <cmath>

#include "compose/resample_open.h"
#include "compose/taps.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "support/checked_math.h"

namespace sprat::build {
namespace {

// One axis of fixed sizes, and where it is read.
class AxisSampler {
 public:
  AxisSampler(int64_t input, int64_t output, const ResampledAxis& axis, const Resampling& how)
      : input_(input), output_(output), axis_(axis), how_(how) {
    if (input < 1 || output < 1) unsupported("it resizes an axis from {} elements to {}", input, output);
    expect_few_positions(input, output);
    const auto in = static_cast<float>(input);
    const auto out = static_cast<float>(output);
    scale_ = axis.scale > 0 ? static_cast<float>(axis.scale) : out / in;
    step_ = axis.scale > 0 ? static_cast<float>(1 / axis.scale) : in / out;
    if (how.coordinates == Coordinates::AlignCorners && !how.divides_by_scale) {
      step_ = output > 1 ? (in - 1) / (out - 1) : 0;
    }
    if (!(step_ <= 2 * in)) malformed("a scale of {} does not suit a size of {}", axis.scale, output);
  }

  float place(int64_t index) const {
    const auto i = static_cast<float>(index);
    const auto last_in = static_cast<float>(input_ - 1);
    const auto last_out = static_cast<float>(output_ - 1);
    switch (how_.coordinates) {
      case Coordinates::Asymmetric: return unscaled(i);
      case Coordinates::HalfPixel: return unscaled(i + 0.5F) - 0.5F;
      case Coordinates::HalfPixelOrFirst: return output_ > 1 ? unscaled(i + 0.5F) - 0.5F : 0;
      case Coordinates::HalfPixelSymmetric: {  // in ONNX Runtime's precision, which decides the ties
        const float offset = (last_in + 1) / 2 * (1 - (last_out + 1) / (scale_ * (last_in + 1)));
        return static_cast<float>(offset + (i + 0.5) / scale_ - 0.5);
      }
      case Coordinates::HalfPixelUnshifted: return unscaled(i + 0.5F);
      case Coordinates::AlignCorners: return output_ > 1 ? i * last_in / last_out : 0;
      default: {
        const double fraction = output_ > 1 ? i / last_out : 0.5;
        return static_cast<float>((axis_.region_start + fraction * (axis_.region_end - axis_.region_start)) * last_in);
      }
    }
  }

  bool is_outside(int64_t index) const {
    return how_.coordinates == Coordinates::Region && !(place(index) >= 0 && place(index) <= last());
  }

  int64_t nearest(int64_t index) const {
    if (is_outside(index)) return 0;
    const float x = std::clamp(place(index), 0.0F, last());
    switch (how_.rounding) {
      case NearestRounding::Floor: return static_cast<int64_t>(std::floor(x));
      case NearestRounding::Ceil: return static_cast<int64_t>(std::ceil(x));
      case NearestRounding::HalfDown: return static_cast<int64_t>(std::ceil(x - 0.5));
      default: return static_cast<int64_t>(std::floor(x + 0.5));
    }
  }

  Taps taps() const {
    Taps all;
    for (int64_t i = 0; i < output_; ++i) {
      const bool copies = how_.interpolation == Interpolation::Nearest || is_outside(i);
      all.push_back(copies ? std::vector<Tap>{{nearest(i)}} : filter_at(place(i)));
    }
    return all;
  }

  bool samples_like(ResizeGrid grid) const {
    if (how_.interpolation == Interpolation::Cubic || how_.coordinates == Coordinates::Region) return false;
    if (how_.interpolation == Interpolation::Linear) return widening() == 1 && interpolates_like(grid);
    const Ints indices = nearest_resize_indices(input_, output_, grid);
    for (int64_t i = 0; i < output_; ++i) {
      if (nearest(i) != indices[i]) return false;
    }
    return true;
  }

 private:
  float last() const { return static_cast<float>(input_ - 1); }
  float unscaled(float x) const { return how_.divides_by_scale ? x / scale_ : x * step_; }
  double widening() const { return how_.antialias ? std::max(1.0F, step_) : 1; }

  double weight_at(double distance) const {
    const double x = std::abs(distance);
    if (how_.interpolation == Interpolation::Linear) return std::max(0.0, 1 - x);
    const double a = how_.cubic_coefficient;
    if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
  }

  std::vector<Tap> filter_at(double centre) const {
    const double reach = (how_.interpolation == Interpolation::Linear ? 1 : 2) * widening();
    std::vector<Tap> row;
    double total = 0;
    for (auto k = static_cast<int64_t>(std::floor(centre - reach)) + 1; static_cast<double>(k) < centre + reach; ++k) {
      const int64_t index = std::clamp<int64_t>(k, 0, input_ - 1);
      const double weight = weight_at((static_cast<double>(k) - centre) / widening());
      if (weight == 0 || (how_.exclude_outside && index != k)) continue;
      if (row.empty() || row.back().index != index) row.push_back({index, 0});
      row.back().weight += weight;
      total += weight;
    }
    for (Tap& tap : row) tap.weight /= total;
    if (row.empty()) row.push_back({0, 0});
    return row;
  }

  bool interpolates_like(ResizeGrid grid) const {
    const Resampling node = {.coordinates = grid == ResizeGrid::Asymmetric  ? Coordinates::Asymmetric
                                            : grid == ResizeGrid::HalfPixel ? Coordinates::HalfPixel
                                                                            : Coordinates::AlignCorners};
    const AxisSampler other(input_, output_, {}, node);
    for (int64_t i = 0; i < output_; ++i) {
      const float mine = std::clamp(place(i), 0.0F, last());
      if (std::abs(mine - std::clamp(other.place(i), 0.0F, last())) > 4e-7F * (mine + 1)) return false;
    }
    return true;
  }

  int64_t input_;
  int64_t output_;
  ResampledAxis axis_;
  Resampling how_;
  float scale_ = 1;
  float step_ = 1;
};

// Fixed sizes that stand in for open ones: rules that agree on these agree on all, but for ties that float decides.
std::vector<Pair> stand_in_sizes(const Dim& input, const ResampledAxis& axis) {
  for (int64_t factor = 1; factor <= 64; ++factor) {
    const bool fits = axis.scale > 0 ? axis.scale == static_cast<double>(factor) : axis.size == input * factor;
    if (fits && !(axis.scale == 0 && input.is_unknown())) return {{2, 2 * factor}, {7, 7 * factor}};
  }
  if (axis.scale > 0) return {};
  if (axis.size == 1) return {{5, 1}, {8, 1}};
  return {{4, 8}, {8, 4}, {5, 9}, {9, 5}, {5, 8}, {7, 16}};
}

// A Resize node over the two axes from `height`, or null if none samples as asked.
Value* try_resize_node(Builder& b, Value* x, const std::vector<ResampledAxis>& axes, const Resampling& how,
                       int64_t height) {
  Shape sizes = x->shape();
  for (const ResampledAxis& axis : axes) {
    if (axis.axis != height && axis.axis != height + 1) return nullptr;
    sizes[axis.axis] = axis.size;
  }
  for (const ResizeGrid grid : {ResizeGrid::Asymmetric, ResizeGrid::HalfPixel, ResizeGrid::AlignCorners}) {
    const auto fits = [&](const ResampledAxis& a) { return samples_like_resize(x->shape()[a.axis], a, how, grid); };
    if (!std::ranges::all_of(axes, fits)) continue;
    const ResizeKind kind = how.interpolation == Interpolation::Nearest ? ResizeKind::Nearest : ResizeKind::Bilinear;
    const Layout layout = height == 2 ? Layout::ChannelsFirst : Layout::ChannelsLast;
    return b.add(Resize{kind, sizes[height], sizes[height + 1], grid, layout}, {x});
  }
  return nullptr;
}

Value* resample_axis(Builder& b, Value* x, const ResampledAxis& axis, const Resampling& how) {
  if (!x->shape()[axis.axis].is_number() || !axis.size.is_number()) return resample_open_axis(b, x, axis, how);
  return sum_of_taps(b, x, axis.axis, AxisSampler(x->type().size(axis.axis), axis.size.number(), axis, how).taps());
}

Value* fill_outside_region(Builder& b, Value* y, int64_t input, const ResampledAxis& axis, const Resampling& how) {
  const AxisSampler sampler(input, axis.size.number(), axis, how);
  std::vector<float> outside(axis.size.number());
  for (int64_t i = 0; i < std::ssize(outside); ++i) outside[i] = sampler.is_outside(i) ? 1 : 0;
  if (std::ranges::count(outside, 1.0F) == 0) return y;
  return select(b, cast(b, along_axis(b, y, axis.axis, outside), ElementType::Bool), scalar(b, y, how.outside_value),
                y);
}

}  // namespace

Ints nearest_resize_indices(int64_t input, int64_t output, ResizeGrid grid) {
  const int64_t corner = grid == ResizeGrid::AlignCorners && output > 1 ? 1 : 0;
  const float step = static_cast<float>(input - corner) / static_cast<float>(output - corner);
  Ints indices;
  for (int64_t i = 0; i < output; ++i) {
    const float place = (static_cast<float>(i) + (grid == ResizeGrid::HalfPixel ? 0.5F : 0)) * step;
    const float index = grid == ResizeGrid::AlignCorners ? std::round(place) : std::floor(place);
    indices.push_back(std::min(static_cast<int64_t>(index), input - 1));
  }
  return indices;
}

bool samples_like_resize(const Dim& input, const ResampledAxis& axis, const Resampling& how, ResizeGrid grid) {
  if (input.is_number() && axis.size.is_number()) {
    return AxisSampler(input.number(), axis.size.number(), axis, how).samples_like(grid);
  }
  const std::vector<Pair> trials = stand_in_sizes(input, axis);
  return !trials.empty() && std::ranges::all_of(trials, [&](const Pair& sizes) {
    return AxisSampler(sizes[0], sizes[1], axis, how).samples_like(grid);
  });
}

Value* resample(Builder& b, Value* x, std::vector<ResampledAxis> axes, const Resampling& how) {
  for (ResampledAxis& axis : axes) axis.axis = normalize_axis(axis.axis, x->rank());
  std::erase_if(axes, [&](const ResampledAxis& axis) {
    return axis.size == x->shape()[axis.axis] && (axis.scale == 1 || (axis.scale == 0 && !axis.size.is_unknown())) &&
           axis.region_start == 0 && axis.region_end == 1;
  });
  if (axes.empty()) return x;
  if (x->rank() == 3 && axes.size() == 1 && axes[0].axis == 2) {
    axes[0].axis = 3;
    return squeeze(b, resample(b, unsqueeze(b, x, {2}), axes, how), {2});
  }
  if (x->rank() == 4) {
    for (const int64_t height : {2, 1}) {
      if (Value* y = try_resize_node(b, x, axes, how, height)) return y;
    }
  }

  if (how.interpolation != Interpolation::Nearest && !is_float(x->type().element)) {
    unsupported("this kind of interpolation needs floats, not {}", x->type().to_string());
  }
  Value* y = x;
  for (const ResampledAxis& axis : axes) y = resample_axis(b, y, axis, how);
  if (how.coordinates != Coordinates::Region) return y;
  for (const ResampledAxis& axis : axes) y = fill_outside_region(b, y, x->type().size(axis.axis), axis, how);
  return y;
}

}  // namespace sprat::build
