#pragma once

#include "ir/model.h"

namespace sprat::tflite {

// A size for each symbol, at which the graph can run: a file gives every tensor a fixed shape beside its open one, and
// runtimes start from those. They are the source's own where it had some, and else as small as possible.
DimBindings example_sizes(const Graph& graph, const std::vector<Metadata>& metadata);

}  // namespace sprat::tflite
