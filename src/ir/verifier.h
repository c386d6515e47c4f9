#pragma once

#include "ir/model.h"

namespace sprat {

// Checks order, use lists, types against inference, scale rules, states and bodies.
// Throws Malformed or Unsupported, naming the node.
void verify(const Graph& graph);
void verify(const Model& model);

}  // namespace sprat
