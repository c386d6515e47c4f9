#pragma once

#include "ir/model.h"
#include "quantize/job.h"
#include "support/notes.h"

// Whether a recipe's layer tables select any node.

namespace sprat {

// For each table, whether it does in these graphs or their bodies.
std::vector<bool> find_layers(std::span<const LayerOverride> tables, const Bodies& graphs);

// Throws Usage for a table that selects nothing, unless it did in the source. That is a warning, since a recipe must
// outlive the passes of the release that it was written for.
void expect_layers_exist(std::span<const LayerOverride> tables, const Bodies& graphs,
                         const std::vector<bool>& is_in_source, Notes& notes);

}  // namespace sprat
