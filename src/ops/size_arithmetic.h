#pragma once

#include "ir/graph.h"

// Runs operators on small integer tensors whose elements are symbolic sizes.

namespace sprat {

// The elements of a small integer or Bool value; those that depend on data are unknown. Nothing for other values.
std::optional<Shape> partly_known_dims(const Value& value);

// The same for each result of an operator, if it is one that sizes can be followed through.
std::optional<std::vector<Shape>> evaluate_on_dims(const Attributes& attributes, const Values& inputs,
                                                   std::span<const Type> results);

}  // namespace sprat
