#pragma once

#include <functional>

#include "quantize/search.h"

namespace sprat {

// What decides the width of each layer whose `palette` is "search".
struct PaletteGoal {
  // The float graph, and samples that suit it. The samples may be null unless the budget is set.
  const Graph* reference = nullptr;
  const Samples* samples = nullptr;
  Budget budget;
  // If set, the search stops at the most accurate model that fits. Otherwise it finds the smallest within the budget.
  std::function<bool(const Graph&)> fits;
};

struct PaletteResult {
  std::shared_ptr<Graph> graph;
  // The widths that the search found, as overrides that give them again without it.
  std::vector<LayerOverride> found;
  // How many layers have indices of each width.
  std::map<int64_t, int64_t> layers_by_bits;
};

// Whether the option `palette` is set for any layer.
bool asks_for_palettes(const QuantizeJob& job);

// Of a graph that is quantized already. If nothing fits, the result is the smallest there is.
PaletteResult with_palettes(const Graph& graph, const QuantizeJob& job, const PaletteGoal& goal, Notes& notes);

}  // namespace sprat
