#pragma once

#include "formats/c/elementwise_step.h"

namespace sprat::c {

// Nodes that become one layer: a node, a loop of steps, or a node with weights and the addition after it.
struct Group {
  const Node* node = nullptr;
  std::vector<Step> steps;
  // The steps' results that are read outside the group.
  std::vector<const Value*> kept;

  std::vector<const Node*> nodes() const;
};

// In an order in which they can run, and without the nodes that only lead up to a table.
std::vector<Group> group_nodes(const Graph& graph, const Lowering& lowering);

}  // namespace sprat::c
