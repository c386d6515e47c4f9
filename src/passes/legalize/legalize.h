#pragma once

#include "passes/pass.h"

namespace sprat {

// The passes of Group::Legalize.
std::span<const Pass* const> legalize_passes();

// Whether those passes would replace the node. Once they have run, no other pass may build such a node.
bool needs_legalizing(const Node& node, const Target& target);

}  // namespace sprat
