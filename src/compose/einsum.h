#pragma once

#include "ir/builder.h"

namespace sprat::build {

// NumPy's einsum, as transposes, sums and matrix products, taking the operands from left to right.
// Throws Malformed if the equation does not suit them.
Value* einsum(Builder& b, std::string_view equation, const Values& operands);

}  // namespace sprat::build
