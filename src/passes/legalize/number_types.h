#pragma once

#include "passes/legalize/remedy.h"

namespace sprat::legalize {

// Whether the node computes on its values. Others convert them, measure them or hand them to a body.
bool computes(const Node& node);

// The node's results, computed with `to` wherever `inputs` have `from`, between casts.
Values computed_in(const Site& site, Values inputs, ElementType from, ElementType to);

// Tells the user if the node's integers are computed in a type that does not hold all their values.
void tell_of_narrowing(const Site& site, ElementType from, ElementType to);

// Names the nodes that compute in float64, which these runtimes lack.
void warn_of_float64(const Model& model, const Target& target, Notes& notes);

}  // namespace sprat::legalize
