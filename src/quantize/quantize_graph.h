#pragma once

#include "quantize/job.h"
#include "quantize/statistics.h"

namespace sprat {

// A copy that gives the same answers and quantizes better, and in which every node has a name for recipes to use.
std::shared_ptr<Graph> prepared_for_quantizing(const Graph& graph);

// What is known of a prepared graph's values.
struct Calibration {
  // Empty for schemes that need none.
  Statistics statistics;
  // Null if there are only statistics, and then layers are not fitted.
  const Samples* samples = nullptr;
};

bool needs_calibration(const QuantizeJob& job);
// False if the job would change nothing, as for a model that is already in integers.
bool has_unquantized_layers(const Graph& prepared, const QuantizeJob& job);
// Takes no histograms: quantize_graph takes those that it needs, once the channels are equalized.
Calibration calibrate(const Graph& prepared, const Samples& samples, Layout layout, Notes& notes);

std::shared_ptr<Graph> quantize_graph(const Graph& prepared, const Calibration& calibration, const QuantizeJob& job,
                                      Notes& notes);

}  // namespace sprat
