#pragma once

#include "ir/graph.h"

namespace sprat {

// Makes the real-valued inputs and outputs F32, I8, U8 or I16. Integer ones take the range of the integers next to
// them in the graph; it throws Usage for a port that has none. Ports of plain integers stay as they are.
void change_port_types(Graph& graph, ElementType element);

}  // namespace sprat
