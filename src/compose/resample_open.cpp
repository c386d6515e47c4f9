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

// Where each output position reads an input of size `in`, in the same float arithmetic as for fixed sizes.
Value* sampled_places(Builder& b, Value* in, const ResampledAxis& axis, const Resampling& how) {
  using enum BinaryKind;
  Value* out = cast(b, dims(b, {axis.size}, ElementType::I32, true), ElementType::F32);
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

}  // namespace

Value* resample_open_axis(Builder& b, Value* x, const ResampledAxis& axis, const Resampling& how) {
  const Dim size = x->shape()[axis.axis];
  if (how.interpolation == Interpolation::Cubic || how.antialias || size.is_unknown() || axis.size.is_unknown()) {
    refuse_open_resampling();
  }
  Value* in = cast(b, dims(b, {size}, ElementType::I32, true), ElementType::F32);
  Value* places = clamp(b, sampled_places(b, in, axis, how), 0, kInfinity);
  places = binary(b, BinaryKind::Minimum, places, binary(b, BinaryKind::Sub, in, 1.0));
  const auto read = [&](NearestRounding rounding) {
    return gather(b, x, cast(b, rounded_places(b, places, rounding), ElementType::I32), axis.axis);
  };
  if (how.interpolation == Interpolation::Nearest) return read(how.rounding);

  Shape line(x->rank() - axis.axis, 1);
  line[0] = axis.size;
  Value* share = cast(b, reshape(b, sub(b, places, unary(b, UnaryKind::Floor, places)), line), x->type().element);
  Value* low = read(NearestRounding::Floor);
  return add(b, low, mul(b, sub(b, read(NearestRounding::Ceil), low), share));
}

}  // namespace sprat::build
