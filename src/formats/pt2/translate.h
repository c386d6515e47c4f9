#pragma once

#include "formats/pt2/call.h"

namespace sprat::pt2 {

// Adds the graph's nodes with `b`. There is a variable for each input and output, null where it is no tensor or number.
// Unsupported nodes are listed in the session, and their results stood in for, so that the rest is still looked at.
std::vector<Variable*> translate(Session& session, Builder& b, const ExportedGraph& graph,
                                 const std::vector<Variable*>& inputs);

}  // namespace sprat::pt2
