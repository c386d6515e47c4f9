#pragma once

#include "passes/legalize/remedy.h"

namespace sprat::legalize {

// Whether the node computes on its values. Others convert them, measure them or hand them to a body.
bool computes(const Node& node);

// The node's results, computed with `to` wherever `inputs` have `from`, between casts.
Values computed_in(const Site& site, Values inputs, ElementType from, ElementType to);

}  // namespace sprat::legalize
