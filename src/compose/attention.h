#pragma once

#include <optional>

#include "ir/builder.h"

namespace sprat::build {

struct AttentionOptions {
  // Broadcasts to [..., queries, keys]. Floats are added to the scores; of bools, the true ones take part.
  Value* mask = nullptr;
  // Query i sees the keys up to i + causal_offset.
  bool causal = false;
  Dim causal_offset = 0;
  // The default is 1 / sqrt(width).
  std::optional<double> scale;
  // If above 0, scores become soft_cap * tanh(score / soft_cap) before the mask.
  double soft_cap = 0;
};

struct MaskedScores {
  // A row that is hidden all through is finite here.
  Value* scores = nullptr;
  // Bool for each query, or null if every query sees a key.
  Value* sees_a_key = nullptr;

  // For anything that has a row for each query.
  Value* with_hidden_rows_zeroed(Builder& b, Value* x) const;
};
// Applies the options' mask and causality.
MaskedScores mask_scores(Builder& b, Value* scores, const AttentionOptions& options);

// softmax(q k^T * scale + mask) v, for q [..., heads, queries, width] and k, v [..., heads, keys, width].
// k and v may have fewer heads, each serving consecutive heads of q. A query that may see no key gives zeros.
Value* attention(Builder& b, Value* q, Value* k, Value* v, const AttentionOptions& options);

// Softmax that gives zeros, not NaN, where every element along the axis is minus infinity.
Value* safe_softmax(Builder& b, Value* x, int64_t axis);

}  // namespace sprat::build
