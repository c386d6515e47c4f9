#pragma once

#include <functional>

#include "ir/builder.h"

namespace sprat::build {

// Is given the index as an i32 scalar, the states and the operands, and returns the next states.
using LoopStep = std::function<Values(Builder&, Value* index, const Values& states, const Values& operands)>;

// A While that runs `step` for each index below `count`, and gives the last states. Operands, which may be null, are
// the values that the step reads without changing them.
Values counted_loop(Builder& b, const Dim& count, const Values& states, const Values& operands, const LoopStep& step);

// Runs `step` on each row [batch, I] of x [batch, steps, I], which it is given in place of the index. Gives the first
// state [batch, H] after each step, as [batch, steps, H], and then the last states. One step needs no loop.
Values scan(Builder& b, Value* x, const Values& states, const Values& operands, bool reverse, const LoopStep& step);

}  // namespace sprat::build
