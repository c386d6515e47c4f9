#pragma once

#include "ir/graph.h"

namespace sprat::stream {

// Keeps an f32 cache as int8, with a further state for the scale of each row, which is found when the row is written.
// So it needs no calibration. Throws Unsupported if the state is not written in whole rows.
void store_as_int8(Graph& graph, size_t state);

}  // namespace sprat::stream
