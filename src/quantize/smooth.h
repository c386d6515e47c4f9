#pragma once

#include "data/samples.h"
#include "quantize/job.h"

// SmoothQuant. A few input channels of a transformer's fully connected layers are far larger than the rest, and leave
// those few steps. Dividing them, and multiplying their weights, shares the difficulty and changes no answer.

namespace sprat {

// Whether the option `smooth` is set for any layer.
bool asks_for_smoothing(const QuantizeJob& job);

// A float graph with the same answers.
std::shared_ptr<Graph> smoothed(const Graph& prepared, const Samples& samples, const QuantizeJob& job, Notes& notes);

}  // namespace sprat
