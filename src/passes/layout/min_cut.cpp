#include "passes/layout/min_cut.h"

#include <algorithm>

namespace sprat {
namespace {

constexpr int64_t kUncuttable = INT64_MAX / 4;

}  // namespace

MinCut::Vertex MinCut::add_vertex() {
  first_edges_.push_back(kNoEdge);
  gains_.push_back(0);
  return static_cast<Vertex>(first_edges_.size() - 1);
}

void MinCut::pay_unless_all_chosen(std::span<const Vertex> vertices, int64_t cost) {
  const Vertex all = vertices.size() == 1 ? vertices[0] : add_vertex();
  gains_[all] += cost;
  for (const Vertex vertex : vertices) {
    if (vertex != all) add_edge(all, vertex, kUncuttable);
  }
}

void MinCut::pay_if_any_chosen(std::span<const Vertex> vertices, int64_t cost) {
  const Vertex any = vertices.size() == 1 ? vertices[0] : add_vertex();
  gains_[any] -= cost;
  for (const Vertex vertex : vertices) {
    if (vertex != any) add_edge(vertex, any, kUncuttable);
  }
}

void MinCut::add_edge(Vertex from, Vertex to, int64_t cost) {
  add_half_edge(from, to, cost);
  add_half_edge(to, from, 0);
}

void MinCut::add_half_edge(Vertex from, Vertex to, int64_t room) {
  edges_.push_back({to, first_edges_[from], room});
  first_edges_[from] = static_cast<EdgeIndex>(edges_.size() - 1);
}

std::vector<bool> MinCut::solve() {
  for (Vertex vertex = 0; vertex < gains_.size(); ++vertex) {
    if (gains_[vertex] > 0) add_edge(kSource, vertex, gains_[vertex]);
    if (gains_[vertex] < 0) add_edge(vertex, kSink, -gains_[vertex]);
  }
  while (find_levels()) saturate_shortest_paths();
  std::vector<bool> reached;
  for (const int32_t level : levels_) reached.push_back(level >= 0);
  return reached;
}

// No shortest path goes through a vertex that is reached after the sink.
bool MinCut::find_levels() {
  levels_.assign(first_edges_.size(), -1);
  levels_[kSource] = 0;
  std::vector<Vertex> queue = {kSource};
  for (size_t i = 0; i < queue.size() && levels_[kSink] < 0; ++i) {
    for (EdgeIndex index = first_edges_[queue[i]]; index != kNoEdge; index = edges_[index].next) {
      const Edge& edge = edges_[index];
      if (edge.room == 0 || levels_[edge.to] >= 0) continue;
      levels_[edge.to] = levels_[queue[i]] + 1;
      queue.push_back(edge.to);
    }
  }
  return levels_[kSink] >= 0;
}

void MinCut::saturate_shortest_paths() {
  std::vector<EdgeIndex> untried = first_edges_;
  std::vector<EdgeIndex> path;
  while (true) {
    const Vertex vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      int64_t flow = kUncuttable;
      for (const EdgeIndex index : path) flow = std::min(flow, edges_[index].room);
      for (const EdgeIndex index : path) {
        edges_[index].room -= flow;
        edges_[index ^ 1].room += flow;
      }
      path.erase(std::ranges::find_if(path, [&](EdgeIndex index) { return edges_[index].room == 0; }), path.end());
    } else if (untried[vertex] == kNoEdge) {
      if (path.empty()) return;
      levels_[vertex] = -1;  // a dead end
      path.pop_back();
    } else if (const Edge& edge = edges_[untried[vertex]]; edge.room > 0 && levels_[edge.to] == levels_[vertex] + 1) {
      path.push_back(untried[vertex]);
    } else {
      untried[vertex] = edge.next;
    }
  }
}

}  // namespace sprat
