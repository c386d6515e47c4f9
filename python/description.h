#pragma once

#include <nanobind/nanobind.h>

#include "ir/graph.h"

namespace sprat {

// The graph and the list of its values, as the plain objects that sprat/torch/_graph.py reads. Operators that are not
// among the known ones come with their decomposition, if they have one.
nanobind::tuple describe_graph(const Graph& graph, const std::vector<std::string>& known_operators);

}  // namespace sprat
