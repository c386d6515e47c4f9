#pragma once

#include "ir/graph.h"

namespace sprat {

// The part of `graph` that computes the values `to`, or its own outputs if there are none, with the values `from` as
// inputs. Its own inputs and states stay where they are still needed, and the inputs come before those of `from`.
//
// A name is a port's or a value's. Failing that it is a source node's or a module's, and means the last value that
// this makes. Throws Usage for a name that is unknown or ambiguous, and for one in `from` that no output needs.
std::shared_ptr<Graph> extract_subgraph(const Graph& graph, std::span<const std::string> from,
                                        std::span<const std::string> to);

}  // namespace sprat
