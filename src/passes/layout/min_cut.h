#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sprat {

// A flow network, solved by Dinic's algorithm without recursion.
class MinCut {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;
  static constexpr int64_t kUncuttable = INT64_MAX / 4;

  size_t add_vertex();
  // `cost` is paid if `from` ends on the source's side and `to` on the sink's.
  void add_edge(size_t from, size_t to, int64_t cost);
  // For each vertex, whether it is on the source's side. Of the cheapest cuts, this has the fewest there.
  std::vector<bool> solve();

 private:
  struct Edge {
    size_t to;
    int64_t room;
  };

  bool find_levels();
  void saturate_shortest_paths();

  // Edges come in pairs, so the reverse of edge e is e ^ 1.
  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> leaving_ = {{}, {}};
  std::vector<int64_t> levels_;
};

}  // namespace sprat
