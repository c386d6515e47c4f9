#include "passes/layout/min_cut.h"

#include <algorithm>

namespace sprat {

size_t MinCut::add_vertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinCut::add_edge(size_t from, size_t to, int64_t cost) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

std::vector<bool> MinCut::solve() {
  while (find_levels()) saturate_shortest_paths();
  std::vector<bool> reached;
  for (const int64_t level : levels_) reached.push_back(level >= 0);
  return reached;
}

bool MinCut::find_levels() {
  levels_.assign(leaving_.size(), -1);
  levels_[kSource] = 0;
  std::vector<size_t> queue = {kSource};
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const size_t index : leaving_[queue[i]]) {
      const Edge& edge = edges_[index];
      if (edge.room == 0 || levels_[edge.to] >= 0) continue;
      levels_[edge.to] = levels_[queue[i]] + 1;
      queue.push_back(edge.to);
    }
  }
  return levels_[kSink] >= 0;
}

void MinCut::saturate_shortest_paths() {
  std::vector<size_t> next_edge(leaving_.size());
  std::vector<size_t> path;
  while (true) {
    const size_t vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      int64_t flow = kUncuttable;
      for (const size_t index : path) flow = std::min(flow, edges_[index].room);
      for (const size_t index : path) {
        edges_[index].room -= flow;
        edges_[index ^ 1].room += flow;
      }
      path.erase(std::ranges::find_if(path, [&](size_t index) { return edges_[index].room == 0; }), path.end());
    } else if (next_edge[vertex] == leaving_[vertex].size()) {
      if (path.empty()) return;
      levels_[vertex] = -1;  // a dead end
      path.pop_back();
    } else if (const size_t index = leaving_[vertex][next_edge[vertex]];
               edges_[index].room > 0 && levels_[edges_[index].to] == levels_[vertex] + 1) {
      path.push_back(index);
    } else {
      ++next_edge[vertex];
    }
  }
}

}  // namespace sprat
