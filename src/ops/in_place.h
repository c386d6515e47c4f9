#pragma once

#include "ir/graph.h"

namespace sprat {

// The node that makes the state's next value by replacing some of its elements, if nothing else reads the old value.
// Otherwise null.
Node* writer_in_place(const Graph& graph, size_t state);

}  // namespace sprat
