#pragma once

#include "stream/state_pairs.h"

namespace sprat::stream {

// The decoder with caches of a fixed size in place of those of `pairs`, which grow in each run. The ports stay, and a
// new state counts the items that the caches hold. Whatever had their open size now has `capacity` items, of which
// those past the count are kept out of every sum. A run that would overfill them fails.
// Throws Unsupported, naming the node, where the answers would change.
std::shared_ptr<Graph> with_capacity(const Graph& graph, const std::vector<StatePair>& pairs, int64_t capacity);

}  // namespace sprat::stream
