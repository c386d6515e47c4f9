#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/attributes.h"
#include "ir/tensor.h"

namespace sprat {

// Large results of transposes, slices, splits and plain float arithmetic, as tensors whose bytes are deferred.
// Weights that are rewritten in these ways pass from the mapped input to the output a part at a time.
std::optional<std::vector<Tensor>> deferred_results(const Attributes& attributes, std::span<const Tensor* const> inputs,
                                                    std::span<const Type> results);

}  // namespace sprat
