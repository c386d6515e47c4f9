#pragma once

#include "execute/agreement.h"

// Finding the values of one model in another, whatever the formats, layouts, fusions and equalization between them.

namespace sprat {

struct ValueMatch {
  const Value* reference = nullptr;
  const Value* candidate = nullptr;
  // Transposes the reference's tensor into the candidate's order, if not empty.
  Ints order;
  // The index among the candidate's outputs, or -1.
  int64_t output = -1;
};

// The reference's tensor as real values in the candidate's order.
std::vector<float> reals_in_order(const Tensor& reference, const Ints& order);
// The axis of the candidate's value that equalization would have scaled along: a size, and the elements after it.
Pair channels_and_run(const Shape& shape, Layout layout);

// The sample, which suits the reference, as the candidate takes it. Throws Usage if their inputs differ.
Sample sample_for_candidate(const Graph& reference, const Graph& candidate, const Sample& sample);

// Outputs are paired by name or place. Other values are paired by what they hold on one sample, and by name where that
// does not decide. In the candidate's order.
std::vector<ValueMatch> match_values(const Graph& reference, const Graph& candidate, const Sample& sample);

}  // namespace sprat
