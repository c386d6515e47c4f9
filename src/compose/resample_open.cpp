#include "compose/resample_open.h"

#include "compose/positions.h"
#include "ops/build.h"
#include "support/error.h"

namespace sprat::build {
namespace {

[[noreturn]] void refuse_open_resampling() {
  throw Error(ErrorKind::Unsupported, "this kind of resizing needs fixed sizes",
              "fix the inputs' sizes with --input-shape, as in --input-shape NAME=1x3x224x224");
}

Value* real_size(Builder& b, const Dim& size) {
  return cast(b, dims(b, {size}, ElementType::I32, true), ElementType::F32);
}

// Where each output position reads an input of size `in`, in the same float arithmetic as for fixed sizes.
Value* sampled_places(Builder& b, Value* in, const ResampledAxis& axis, const Resampling& how) {
  using enum BinaryKind;
  Value* out = real_size(b, axis.size);
  Value* i = iota(b, axis.size, ElementType::F32);
  const auto unscaled = [&](Value* x) {
    if (how.divides_by_scale) return div(b, x, axis.scale > 0 ? scalar(b, x, axis.scale) : div(b, out, in));
    return mul(b, x, axis.scale > 0 ? scalar(b, x, 1 / axis.scale) : div(b, in, out));
  };
  const auto centred = [&] { return binary(b, Sub, unscaled(binary(b, Add, i, 0.5)), 0.5); };
  Value* last_out = binary(b, Sub, out, 1.0);
  switch (how.coordinates) {
    case Coordinates::Asymmetric: return unscaled(i);
    case Coordinates::HalfPixel: return centred();
    case Coordinates::HalfPixelOrFirst: {
      Value* has_several = binary(b, Minimum, last_out, 1.0);
      return mul(b, centred(), has_several);
    }
    case Coordinates::HalfPixelUnshifted: return unscaled(binary(b, Add, i, 0.5));
    case Coordinates::AlignCorners: {
      Value* stretched = mul(b, i, binary(b, Sub, in, 1.0));
      return div(b, stretched, binary(b, Maximum, last_out, 1.0));
    }
    default: refuse_open_resampling();
  }
}

Value* rounded_places(Builder& b, Value* places, NearestRounding rounding) {
  switch (rounding) {
    case NearestRounding::Floor: return unary(b, UnaryKind::Floor, places);
    case NearestRounding::Ceil: return unary(b, UnaryKind::Ceil, places);
    case NearestRounding::HalfDown: return unary(b, UnaryKind::Ceil, binary(b, BinaryKind::Sub, places, 0.5));
    default: return unary(b, UnaryKind::Floor, binary(b, BinaryKind::Add, places, 0.5));
  }
}

// Keys's cubic, at distances that are not negative.
Value* cubic_weights(Builder& b, Value* distance, double a) {
  const auto polynomial = [&](double cubic, double square, double linear, double constant) {
    Value* sum = scalar(b, distance, cubic);
    for (const double next : {square, linear, constant}) sum = binary(b, BinaryKind::Add, mul(b, distance, sum), next);
    return sum;
  };
  Value* outer = select(b, binary(b, BinaryKind::Less, distance, 2.0), polynomial(a, -5 * a, 8 * a, -4 * a),
                        scalar(b, distance, 0));
  return select(b, binary(b, BinaryKind::Less, distance, 1.0), polynomial(a + 2, -a - 3, 0, 1), outer);
}

// With a weight for every pair of positions, since how many taps a widened filter has depends on the sizes.
Value* resample_by_matrix(Builder& b, Value* x, Value* in, const ResampledAxis& axis, const Resampling& how) {
  Value* places = sampled_places(b, in, axis, how);
  Value* inputs = unsqueeze(b, iota(b, x->shape()[axis.axis], ElementType::F32), {1});
  Value* distance = unary(b, UnaryKind::Abs, sub(b, inputs, places));
  if (how.antialias) {
    Value* scale = axis.scale > 0 ? scalar(b, in, axis.scale) : div(b, real_size(b, axis.size), in);
    distance = mul(b, distance, binary(b, BinaryKind::Minimum, scale, 1.0));
  }
  Value* weights = how.interpolation == Interpolation::Cubic
                       ? cubic_weights(b, distance, how.cubic_coefficient)
                       : clamp(b, sub(b, scalar(b, distance, 1), distance), 0, kInfinity);
  return mixed_along(b, x, axis.axis, weights);
}

// A vector for the positions of the result, shaped to broadcast along the axis.
Value* lined_up(Builder& b, Value* vector, const Value* x, const ResampledAxis& axis) {
  Shape line(x->rank() - axis.axis, 1);
  line[0] = axis.size;
  return cast(b, reshape(b, vector, line), x->type().element);
}

// Taps outside the input read its edge.
Value* resample_cubic(Builder& b, Value* x, Value* in, const ResampledAxis& axis, const Resampling& how) {
  using enum BinaryKind;
  Value* places = sampled_places(b, in, axis, how);
  Value* below = unary(b, UnaryKind::Floor, places);
  Value* sum = nullptr;
  for (const double offset : {-1, 0, 1, 2}) {
    Value* tap = binary(b, Add, below, offset);
    Value* inside = binary(b, Minimum, clamp(b, tap, 0, kInfinity), binary(b, Sub, in, 1.0));
    Value* weights = cubic_weights(b, unary(b, UnaryKind::Abs, sub(b, places, tap)), how.cubic_coefficient);
    Value* part = mul(b, gather(b, x, cast(b, inside, ElementType::I32), axis.axis), lined_up(b, weights, x, axis));
    sum = sum == nullptr ? part : add(b, sum, part);
  }
  return sum;
}

}  // namespace

Value* mixed_along(Builder& b, Value* x, int64_t axis, Value* weights) {
  Value* shares = cast(b, div(b, weights, reduce(b, ReduceKind::Sum, weights, {0})), x->type().element);
  return swap_axes(b, matmul(b, swap_axes(b, x, axis, -1), shares), axis, -1);
}

Value* resample_open_axis(Builder& b, Value* x, const ResampledAxis& axis, const Resampling& how) {
  const Dim size = x->shape()[axis.axis];
  if ((how.antialias && !how.exclude_outside) || size.is_unknown() || axis.size.is_unknown()) refuse_open_resampling();
  Value* in = real_size(b, size);
  const bool is_cubic = how.interpolation == Interpolation::Cubic;
  if (how.exclude_outside && (is_cubic || how.antialias)) return resample_by_matrix(b, x, in, axis, how);
  if (is_cubic) return resample_cubic(b, x, in, axis, how);
  Value* places = clamp(b, sampled_places(b, in, axis, how), 0, kInfinity);
  places = binary(b, BinaryKind::Minimum, places, binary(b, BinaryKind::Sub, in, 1.0));
  const auto read = [&](NearestRounding rounding) {
    return gather(b, x, cast(b, rounded_places(b, places, rounding), ElementType::I32), axis.axis);
  };
  if (how.interpolation == Interpolation::Nearest) return read(how.rounding);

  Value* share = lined_up(b, sub(b, places, unary(b, UnaryKind::Floor, places)), x, axis);
  Value* low = read(NearestRounding::Floor);
  return add(b, low, mul(b, sub(b, read(NearestRounding::Ceil), low), share));
}

}  // namespace sprat::build
