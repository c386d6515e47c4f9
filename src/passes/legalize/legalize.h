#pragma once

#include "passes/pass.h"

namespace sprat {

// The passes of Group::Legalize. They serve the TFLite and Circle targets: ONNX and C take every operator.
std::span<const Pass* const> legalize_passes();

// Whether one of them would rewrite the node, or the target cannot run it at all.
bool needs_legalizing(const Node& node, const Target& target);
// Whether those passes can do something about it.
bool has_remedy(const Node& node, const Target& target);

}  // namespace sprat
