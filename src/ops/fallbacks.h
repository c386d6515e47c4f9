#pragma once

#include "ir/operator.h"
#include "ops/program.h"

// What Program does for an operator that has no kernel of its own.

namespace sprat {

// The slots must outlive the result.
Operands operands_of(const std::vector<Slot>& slots);

// Converts the inputs to the next wider types, lowers the operator on those, and converts the results back.
// Returns false if there are no wider types.
bool lower_in_wider_types(const Attributes& attributes, Program& program);

}  // namespace sprat
