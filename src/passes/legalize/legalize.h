#pragma once

#include "passes/pass.h"

namespace sprat {

// The passes of Group::Legalize. They serve the TFLite and Circle targets: ONNX and C take every operator.
std::span<const Pass* const> legalize_passes();

// Makes the rewrites that may change answers by more than a float's rounding: where the target has no kernel for an
// operator's numbers, it computes in others. The passes make them too; this gives a model to hold the rest against.
// Returns whether it changed anything.
bool fit_arithmetic(Model& model, const Target& target, Notes& notes);

// Whether one of the passes would rewrite the node, or the target cannot run it at all.
bool needs_legalizing(const Node& node, const Target& target);
// Whether those passes can do something about it.
bool has_remedy(const Node& node, const Target& target);

}  // namespace sprat
