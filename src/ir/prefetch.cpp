#include "ir/prefetch.h"

#include <algorithm>
#include <ranges>

#include "ir/graph.h"

namespace sprat {
namespace {

constexpr size_t kCacheLine = 64;
// How many nodes lie between asking for a pointer and following it.
constexpr size_t kStep = 8;
// A wide node is long enough at work on each value.
constexpr size_t kMostValues = 4;

void fetch_line(const void* address) {
  __builtin_prefetch(address);
  // Without this, GCC finds that a function of prefetches has no effect, and drops the calls to it.
  asm volatile("");
}

template <class T>
void fetch(const T* object) {
  for (size_t at = 0; at < sizeof(T); at += kCacheLine) fetch_line(reinterpret_cast<const char*>(object) + at);
}

template <class Visit>
void visit_values(const Node& node, const Visit& visit) {
  for (const Values* values : {&node.inputs(), &node.results()}) {
    for (size_t i = 0; i < std::min(values->size(), kMostValues); ++i) {
      if ((*values)[i] != nullptr) visit(*(*values)[i]);
    }
  }
}

// Each stage finds in the cache what the one before it asked for.
template <class NodeAt>
void fetch_in_stages(size_t place, size_t end, const NodeAt& node_at) {
  if (place + 5 * kStep >= end) return;
  fetch(&node_at(place + 5 * kStep));
  const Node& node = node_at(place + 4 * kStep);
  fetch_line(node.inputs().data());
  fetch_line(node.results().data());
  fetch_line(node.attributes().address());
  visit_values(node_at(place + 3 * kStep), [](const Value& value) { fetch(&value); });
  visit_values(node_at(place + 2 * kStep), [](const Value& value) {
    fetch_line(value.shape().data());
    fetch_line(value.uses().data());
    if (value.constant() != nullptr) fetch(value.constant());
  });
  for (const Value* input : node_at(place + kStep).inputs() | std::views::take(kMostValues)) {
    if (input == nullptr || input->constant() == nullptr) continue;
    fetch_line(input->constant()->type().shape.data());
    fetch_line(input->constant()->bytes().address());
  }
}

}  // namespace

void prefetch_after(std::span<Node* const> nodes, size_t place) {
  fetch_in_stages(place, nodes.size(), [&](size_t at) -> const Node& { return *nodes[at]; });
}

void SearchPrefetcher::arrive_at(const Value& value) {
  // Most searches end within a few steps, and would use nothing of what was fetched.
  constexpr size_t kShortSearch = 16;
  constexpr size_t kLongestStride = 16;
  const Node* node = value.producer();
  if (++steps_ <= kShortSearch || node == nullptr) return;
  if (node->id() > next_id_ + kLongestStride) next_id_ = node->id();
  const Graph& graph = node->graph();
  for (; next_id_ <= node->id(); ++next_id_)
    fetch_in_stages(next_id_, graph.node_limit(), [&](size_t id) -> const Node& { return graph.node_with_id(id); });
}

}  // namespace sprat
