#pragma once

#include "stream/timing.h"

namespace sprat::stream {

// A graph without state that takes a whole sequence, of at least a window, and feeds it to a streamed graph step by
// step from its start. `length` is that of the leading input. Delays are taken out, so for one window the inputs and
// outputs are those of the source. For more, sequences are longer, and other outputs have each window's answer along
// their first axis.
std::shared_ptr<Graph> replayed(const Graph& streamed, const Timing& timing, int64_t length);

}  // namespace sprat::stream
