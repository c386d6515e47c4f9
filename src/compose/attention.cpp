#include "compose/attention.h"

#include <algorithm>
#include <cmath>

#include "compose/positions.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/linear.h"
#include "support/error.h"

namespace sprat::build {
namespace {

bool is_always_true(const Value* flags) {
  return flags->constant() != nullptr &&
         std::ranges::all_of(flags->constant()->values<uint8_t>(), [](uint8_t flag) { return flag != 0; });
}

// Whether anything along the axis is above minus infinity. A maximum will not do: LiteRT's is never infinite.
Value* has_finite_score(Builder& b, Value* scores, int64_t axis) {
  return reduce(b, ReduceKind::Any, binary(b, BinaryKind::NotEqual, scores, -kInfinity), {axis});
}

Value* with_heads_of(Builder& b, Value* x, const Value* q) {
  if (x->rank() < 3 || q->rank() < 3) return x;
  const Dim& heads = x->shape()[x->rank() - 3];
  const Dim& wanted = q->shape()[q->rank() - 3];
  if (may_be_equal(heads, wanted) || heads == Dim(1) || wanted == Dim(1)) return x;
  if (heads.number() < 1 || wanted.number() % heads.number() != 0) {
    malformed("{} key heads cannot serve {} query heads", heads.number(), wanted.number());
  }
  return repeat_each(b, x, -3, wanted.number() / heads.number());
}

}  // namespace

Value* MaskedScores::with_hidden_rows_zeroed(Builder& b, Value* x) const {
  return sees_a_key != nullptr ? mul(b, x, cast(b, sees_a_key, x->type().element)) : x;
}

// Works on the mask, which is smaller than the scores and often constant.
MaskedScores mask_scores(Builder& b, Value* scores, const AttentionOptions& options) {
  Value* mask =
      options.mask != nullptr ? raise_rank(b, options.mask, std::max<int64_t>(options.mask->rank(), 2)) : nullptr;
  const bool is_bool = mask == nullptr || mask->type().element == ElementType::Bool;
  if (!is_bool) mask = cast(b, mask, scores->type().element);
  if (options.causal) {
    const Shape& shape = scores->shape();
    Value* offset = dims(b, {options.causal_offset}, ElementType::I32, true);
    Value* past = band_mask(b, shape[shape.size() - 2], shape.back(), Band::Lower, offset);
    if (mask == nullptr) {
      mask = past;
    } else {
      mask = is_bool ? binary(b, BinaryKind::And, mask, past) : select(b, past, mask, scalar(b, mask, -kInfinity));
    }
  }
  if (mask == nullptr || (is_bool && is_always_true(mask))) return {scores};

  Value* sees = is_bool ? reduce(b, ReduceKind::Any, mask, {-1}) : has_finite_score(b, mask, -1);
  const bool sees_first_key = options.mask == nullptr && options.causal_offset == Dim(0);
  if (sees_first_key || is_always_true(sees)) sees = nullptr;

  // A hidden row must stay finite, since NaN would survive being multiplied by zero.
  Value* zero = scalar(b, scores, 0);
  if (!is_bool) return {add(b, scores, sees != nullptr ? select(b, sees, mask, zero) : mask), sees};
  const double far_below = scores->type().element == ElementType::F16 ? -3e4 : -1e30;
  return {add(b, scores, select(b, mask, zero, scalar(b, scores, far_below))), sees};
}

Value* attention(Builder& b, Value* q, Value* k, Value* v, const AttentionOptions& options) {
  Value* scores = b.add(MatMul{.transpose_b = true}, {q, with_heads_of(b, k, q)});
  const double scale = options.scale ? *options.scale : 1 / std::sqrt(q->shape().back().number());
  if (options.soft_cap > 0) {
    scores = unary(b, UnaryKind::Tanh, binary(b, BinaryKind::Mul, scores, scale / options.soft_cap));
    scores = binary(b, BinaryKind::Mul, scores, options.soft_cap);
  } else if (scale != 1) {
    scores = binary(b, BinaryKind::Mul, scores, scale);
  }

  const MaskedScores masked = mask_scores(b, scores, options);
  Value* weights = b.add(Softmax{.axis = masked.scores->rank() - 1}, {masked.scores});
  Value* result = b.add(MatMul{}, {cast(b, weights, v->type().element), with_heads_of(b, v, q)});
  return masked.with_hidden_rows_zeroed(b, result);
}

Value* safe_softmax(Builder& b, Value* x, int64_t axis) {
  Value* weights = b.add(Softmax{.axis = normalize_axis(axis, x->rank())}, {x});
  return select(b, has_finite_score(b, x, axis), weights, scalar(b, x, 0));
}

}  // namespace sprat::build
