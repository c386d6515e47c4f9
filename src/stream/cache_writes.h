#pragma once

#include "ir/graph.h"

namespace sprat::stream {

// Exporters write cache[:, :, position] = item as a scatter between two transposes of the whole cache. Where the cache
// is an input or a state, and there is one position, this makes it an UpdateSlice, which can work in place.
void straighten_cache_writes(Graph& graph);

}  // namespace sprat::stream
