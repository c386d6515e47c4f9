#include "compose/attention.h"

#include "compose/positions.h"
#include "formats/onnx/read/operators.h"
#include "ops/build.h"
#include "ops/movement.h"
#include "support/checked_math.h"

namespace sprat::onnx {
namespace {

// [batch, steps, heads * width] to [batch, heads, steps, width], unless it is that already.
Value* split_heads(Call& c, Value* x, std::string_view attribute) {
  c.ignore({attribute});
  if (x->rank() == 4) return x;
  if (x->rank() != 3) malformed("{} must have three or four axes", x->type().to_string());
  const Shape& shape = x->shape();
  const int64_t heads = c.integer(attribute);
  return build::swap_axes(c.b, build::reshape(c.b, x, {shape[0], shape[1], heads, floor_divide(shape[2], heads)}), 1,
                          2);
}

Value* join_heads(Builder& b, Value* x) {
  const Shape& shape = x->shape();
  return build::reshape(b, build::swap_axes(b, x, 1, 2), {shape[0], shape[2], shape[1] * shape[3]});
}

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// Which keys each query may see by position alone, or null for all.
Value* visible_keys(Call& c, const Dim& queries, const Dim& keys) {
  Builder& b = c.b;
  const int64_t left = c.integer("left_window_size", -1);
  const int64_t right = c.integer("right_window_size", -1);
  Value* visible = nullptr;
  const auto require = [&](Value* test) {
    visible = visible != nullptr ? build::binary(b, BinaryKind::And, visible, test) : test;
  };

  // The queries are the last of the keys that count.
  Value* key = build::iota(b, keys);
  Value* offset = build::dims(b, {c.has_input(kPastKey) ? c.input(kPastKey)->shape().at(2) : Dim(0)});
  if (c.has_input(kKeyCounts)) {
    Value* counts = build::reshape(b, c.input(kKeyCounts), {-1, 1, 1, 1});
    require(build::binary(b, BinaryKind::Less, key, counts));
    offset = build::sub(b, counts, build::dims(b, {queries}));
  }
  const bool causal = c.flag("is_causal");
  if (!causal && left < 0 && right < 0) return visible;
  Value* ahead = build::sub(b, key, build::add(b, build::unsqueeze(b, build::iota(b, queries), {1}), offset));
  if (causal || right >= 0)
    require(build::binary(b, BinaryKind::LessEqual, ahead, build::ints(b, {causal ? 0 : right})));
  if (left >= 0) require(build::binary(b, BinaryKind::GreaterEqual, ahead, build::ints(b, {-left})));
  return visible;
}

Value* attention_mask(Call& c, const Dim& queries, const Dim& keys) {
  Value* visible = visible_keys(c, queries, keys);
  Value* mask = c.optional_input(kMask);
  if (mask == nullptr) return visible;
  if (mask->rank() == 0) malformed("its mask is a scalar");
  const bool is_bool = mask->type().element == ElementType::Bool;
  if (!is_bool) mask = build::cast(c.b, mask, c.input(kQuery)->type().element);

  // A short mask hides the keys past its end.
  if (const Dim missing = keys - mask->shape().back(); missing.is_number() && missing.number() > 0) {
    Pad pad = {Ints(mask->rank()), Ints(mask->rank()), PadMode::Constant, is_bool ? 0 : -kInfinity};
    pad.after.back() = missing.number();
    mask = c.b.add(pad, {mask});
  }
  if (visible == nullptr) return mask;
  return is_bool ? build::binary(c.b, BinaryKind::And, mask, visible)
                 : build::select(c.b, visible, mask, build::scalar(c.b, mask, -kInfinity));
}

Values read_attention(Call& c) {
  c.ignore({"softmax_precision", "qk_matmul_output_mode"});
  const auto with_past = [&](size_t past, Value* now) {
    return c.has_input(past) ? build::concat(c.b, {c.input(past), now}, 2) : now;
  };
  Value* q = split_heads(c, c.input(kQuery), "q_num_heads");
  Value* k = with_past(kPastKey, split_heads(c, c.input(kKey), "kv_num_heads"));
  Value* v = with_past(kPastValue, split_heads(c, c.input(kValue), "kv_num_heads"));
  build::AttentionOptions options = {.mask = attention_mask(c, q->shape()[2], k->shape()[2]),
                                     .soft_cap = c.real("softcap", 0)};
  if (c.has("scale")) options.scale = c.real("scale", 1);

  const auto wide = [&](Value* x) { return build::cast(c.b, x, ElementType::F32); };
  Value* y = build::cast(c.b, build::attention(c.b, wide(q), wide(k), wide(v), options), q->type().element);
  return {c.input(kQuery)->rank() == 3 ? join_heads(c.b, y) : y, k, v};
}

Value* read_rotary_embedding(Call& c) {
  Builder& b = c.b;
  Value* x = split_heads(c, c.input(0), "num_heads");
  const int64_t width = x->type().size(3);
  const int64_t given = checked_int32(c.integer("rotary_embedding_dim", 0));
  const int64_t half = (given > 0 ? given : width) / 2;
  const auto angles = [&](size_t input) {
    Value* table = c.has_input(3) ? build::gather(b, c.input(input), c.input(3), 0) : c.input(input);
    return build::unsqueeze(b, build::slice(b, table, -1, 0, half), {1});
  };
  Value* cosines = angles(1);
  Value* sines = angles(2);

  const bool interleaved = c.flag("interleaved");
  Value* real = build::slice(b, x, 3, 0, half, interleaved ? 2 : 1);
  Value* imaginary = build::slice(b, x, 3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  const auto turned = [&](BinaryKind kind, Value* first, Value* second) {
    Value* along = build::mul(b, first, cosines);
    return build::binary(b, kind, along, build::mul(b, second, sines));
  };
  Values parts = {turned(BinaryKind::Sub, real, imaginary), turned(BinaryKind::Add, imaginary, real)};
  if (interleaved) {
    parts = {build::reshape(b, build::stack(b, parts, 4), {x->shape()[0], x->shape()[1], x->shape()[2], 2 * half})};
  }
  if (2 * half < width) parts.push_back(build::slice(b, x, 3, 2 * half, width - 2 * half));
  Value* y = build::concat(b, parts, 3);
  return c.input(0)->rank() == 3 ? join_heads(b, y) : y;
}

}  // namespace

Readers attention_readers() {
  return {
      {"Attention", read_attention},
      {"RotaryEmbedding", read_rotary_embedding},
  };
}

}  // namespace sprat::onnx
