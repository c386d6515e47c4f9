#pragma once

#include "ir/builder.h"

namespace sprat::build {

struct Tap {
  int64_t index = 0;
  double weight = 1;
};

// For each output position along one axis, the inputs that it reads: at least one.
using Taps = std::vector<std::vector<Tap>>;

// Throws Unsupported if a table of that many entries would be too large to put in a model.
void expect_small_table(int64_t entries);
// Likewise for Taps between axes of these sizes, which cost far more memory for each position.
void expect_few_positions(int64_t inputs, int64_t outputs);

// The weighted sum of each position's taps, or their maximum.
Value* sum_of_taps(Builder& b, Value* x, int64_t axis, const Taps& taps);
Value* max_of_taps(Builder& b, Value* x, int64_t axis, const Taps& taps);

// A vector of the element type of `x`, shaped to broadcast along one of its axes.
Value* along_axis(Builder& b, const Value* x, int64_t axis, const std::vector<float>& values);

}  // namespace sprat::build
