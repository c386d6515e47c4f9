#pragma once

#include "data/samples.h"
#include "prune/removal.h"

namespace sprat {

// Takes samples through the source and the narrowed graph side by side. Each layer whose results have changed gets the
// weights and bias that bring them closest to the source's again, by least squares.
void refit_layers(const Graph& source, const NarrowedGraph& narrowed, const Cut& cut, const Samples& samples,
                  Notes& notes);

}  // namespace sprat
