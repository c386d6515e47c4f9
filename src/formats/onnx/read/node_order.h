#pragma once

#include "formats/onnx/proto.h"

namespace sprat::onnx {

// The names that a node's subgraphs take from the graphs around them, each once.
std::vector<std::string> captured_names(const NodeProto& node);

// The nodes that the outputs need, producers first. Tools that edit models often leave them out of order.
// Throws Malformed on a cycle.
std::vector<const NodeProto*> needed_nodes(const GraphProto& graph);

}  // namespace sprat::onnx
