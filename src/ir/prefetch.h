#pragma once

#include <cstddef>
#include <span>

// A graph of a few thousand nodes outgrows the processor's nearest caches, and a walk would then wait at every pointer.
// These ask for the nodes that come soon, and all that they point to. They change nothing but the time.

namespace sprat {

class Node;
class Value;

// For a loop that is at nodes[place].
void prefetch_after(std::span<Node* const> nodes, size_t place);

// For a search along uses, which in a tidy graph goes on to nodes with slightly higher ids.
class SearchPrefetcher {
 public:
  void arrive_at(const Value& value);

 private:
  size_t steps_ = 0;
  size_t next_id_ = 0;
};

}  // namespace sprat
