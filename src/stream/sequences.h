#pragma once

#include "data/samples.h"
#include "stream/timing.h"

// Samples for graphs with state, from data that holds whole sequences.

namespace sprat::stream {

// Sequences of any length for the inputs of a streamed graph. Null if the data holds single steps.
std::unique_ptr<Samples> open_sequences(const std::string& path, const Graph& streamed, const Timing& timing,
                                        Notes* notes);

// The sequence with its leading input cut, or filled up with zeros, to `length`, and the others in proportion.
std::vector<Tensor> with_length(std::vector<Tensor> sequence, const Graph& streamed, const Timing& timing,
                                int64_t length);

// Like open_samples, with a sample for each run. For a graph with state the data may also hold sequences of steps,
// as [sequences, steps, ...], and with `timing` it may hold windows or recordings.
std::unique_ptr<Samples> open_steps(const std::string& path, const Graph& graph, const std::optional<Timing>& timing,
                                    const ImageOptions& images, Notes* notes);

}  // namespace sprat::stream
