#pragma once

#include "ir/model.h"

// These give a graph's rank-4 inputs or outputs the wanted layout. A port's present layout is that of the nearest
// spatial operator it lines up with, or else the usual one of the source format. They say whether any port changed.

namespace sprat {

bool move_input_channels(Graph& graph, Format source, Layout wanted);
bool move_output_channels(Graph& graph, Format source, Layout wanted);

}  // namespace sprat
