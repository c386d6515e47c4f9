#include "compose/norms.h"

#include <algorithm>

#include "ir/axes.h"
#include "ops/build.h"
#include "support/error.h"

namespace sprat::build {
namespace {

Value* apply_affine(Builder& b, Value* x, Affine affine) {
  if (affine.scale != nullptr) x = mul(b, x, affine.scale);
  return affine.shift != nullptr ? add(b, x, affine.shift) : x;
}

Value* apply_channel_affine(Builder& b, Value* x, Affine affine) {
  const auto shaped = [&](Value* vector) {
    return vector != nullptr ? along_channels(b, cast(b, vector, x->type().element), x) : nullptr;
  };
  return apply_affine(b, x, {shaped(affine.scale), shaped(affine.shift)});
}

Value* normalize_from(Builder& b, Value* x, NormKind kind, int64_t first_axis, double epsilon) {
  const Ints axes = axis_range(normalize_axis(first_axis, x->rank()), x->rank());
  return b.add(Normalize{kind, axes, static_cast<float>(epsilon)}, {x});
}

const Dim& channel_count(const Value* x) {
  if (x->rank() < 2) malformed("{} has no axis of channels", x->type().to_string());
  return x->shape()[1];
}

}  // namespace

Value* along_channels(Builder& b, Value* vector, const Value* x) {
  const Dim count = product(vector->shape());
  if (count != Dim(1) && !may_be_equal(count, channel_count(x))) {
    malformed("{} values are given for {} channels", count.to_string(), channel_count(x).to_string());
  }
  Shape shape(std::max<int64_t>(x->rank(), 2), Dim(1));
  shape[1] = count;
  return reshape(b, vector, shape);
}

Value* batch_norm(Builder& b, Value* x, Value* mean, Value* variance, Affine affine, double epsilon) {
  // The vectors may be of other float types than x.
  const ElementType element = x->type().element == ElementType::F64 ? ElementType::F64 : ElementType::F32;
  Value* scale = unary(b, UnaryKind::Rsqrt, binary(b, BinaryKind::Add, cast(b, variance, element), epsilon));
  if (affine.scale != nullptr) scale = mul(b, scale, cast(b, affine.scale, element));
  Value* offset = mul(b, cast(b, mean, element), scale);
  Value* shift =
      affine.shift != nullptr ? sub(b, cast(b, affine.shift, element), offset) : unary(b, UnaryKind::Neg, offset);
  return apply_channel_affine(b, x, {scale, shift});
}

Value* instance_norm(Builder& b, Value* x, Affine affine, double epsilon) {
  return apply_channel_affine(b, normalize_from(b, x, NormKind::Standardize, 2, epsilon), affine);
}

Value* group_norm(Builder& b, Value* x, int64_t groups, Affine affine, double epsilon) {
  const int64_t channels = channel_count(x).number();
  if (groups < 1 || channels % groups != 0) malformed("{} channels do not make {} groups", channels, groups);
  if (groups == 1) return apply_channel_affine(b, normalize_from(b, x, NormKind::Standardize, 1, epsilon), affine);
  if (groups == channels && x->rank() > 2) return instance_norm(b, x, affine, epsilon);

  // Channels stay apart from places, so that a change of layout can pass through the reshape.
  const Shape& shape = x->shape();
  Value* grouped = reshape(b, x, {shape[0], groups, channels / groups, product(std::span(shape).subspan(2))});
  Value* normalized = normalize_from(b, grouped, NormKind::Standardize, 2, epsilon);
  return apply_channel_affine(b, reshape(b, normalized, shape), affine);
}

Value* layer_norm(Builder& b, Value* x, int64_t first_axis, Affine affine, double epsilon) {
  return apply_affine(b, normalize_from(b, x, NormKind::Standardize, first_axis, epsilon), affine);
}

Value* rms_norm(Builder& b, Value* x, int64_t first_axis, Value* scale, double epsilon) {
  return apply_affine(b, normalize_from(b, x, NormKind::Rms, first_axis, epsilon), {.scale = scale});
}

Value* variance(Builder& b, Value* x, const Ints& axes, double correction) {
  Value* squares = binary(b, BinaryKind::SquaredDifference, x, reduce(b, ReduceKind::Mean, x, axes));
  if (correction == 0) return reduce(b, ReduceKind::Mean, squares, axes);

  const Dim count = product(permuted(x->shape(), normalize_axes(axes, x->rank())));
  if (count.is_unknown()) unsupported("a corrected variance needs to know how many elements it covers");
  Value* real_count = cast(b, dims(b, {count}, ElementType::I32, true), x->type().element);
  Value* freedom = clamp(b, binary(b, BinaryKind::Sub, real_count, correction), 0, kInfinity);
  return div(b, reduce(b, ReduceKind::Sum, squares, axes), freedom);
}

Value* log_sum_exp(Builder& b, Value* x, const Ints& axes) {
  const auto is_empty = [&](int64_t axis) { return x->shape()[axis] == 0; };
  if (std::ranges::any_of(normalize_axes(axes, x->rank()), is_empty)) return reduce(b, ReduceKind::Max, x, axes);
  // A finite peak keeps infinite elements from giving NaN.
  const double limit = x->type().element == ElementType::F16 ? 65504 : 3.38e38;
  Value* peak = clamp(b, reduce(b, ReduceKind::Max, x, axes), -limit, limit);
  Value* sum = reduce(b, ReduceKind::Sum, unary(b, UnaryKind::Exp, sub(b, x, peak)), axes);
  return add(b, unary(b, UnaryKind::Log, sum), peak);
}

}  // namespace sprat::build
