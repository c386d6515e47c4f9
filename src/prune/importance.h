#pragma once

#include "data/samples.h"
#include "prune/dependencies.h"

namespace sprat {

enum class Criterion : uint8_t {
  L1,
  L2,
  // The sum of a filter's distances from the others, which is least near their geometric median.
  Fpgm,
  // How much of the next layers' sums a channel makes up, on samples.
  Activation,
};

// By channel. It is 0 only if all the filters and biases that make the channel are zero.
using Importance = std::vector<double>;

// By a criterion that looks at weights alone.
Importance importance_of_weights(const Dependencies& found, Criterion criterion);
// With `ignores_means`, a channel counts only as far as it varies, since a refitted bias stands in for the rest.
Importance importance_of_activations(const Graph& graph, const Dependencies& found, const Samples& samples,
                                     bool ignores_means);

}  // namespace sprat
