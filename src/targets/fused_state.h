#pragma once

#include "targets/target.h"

// TFLite's fused recurrent operators keep their state in variable tensors, which they read and overwrite.

namespace sprat {

// What a runtime fills a variable tensor with: zero bytes, except that int8 starts at its zero point.
Tensor cleared_variable(const Type& type);

// Whether a variable tensor can stand for `before` and `after`: they are the old and the new value of one state of the
// graph, which starts cleared, and nothing but their node reads either of them.
bool is_private_state(const Value& before, const Value& after);

// Whether an Lstm can be the target's fused operator, which is made to give its last cell only to its own next run.
bool has_fused_form(const Node& lstm, const Target& target);

}  // namespace sprat
