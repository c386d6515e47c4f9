#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sprat {

// Chooses the set of vertices that costs least, as a minimum cut: the chosen ones are on the source's side of a flow
// network, which is solved by Dinic's algorithm without recursion.
class MinCut {
 public:
  using Vertex = uint32_t;

  Vertex add_vertex();
  void pay_unless_all_chosen(std::span<const Vertex> vertices, int64_t cost);
  void pay_if_any_chosen(std::span<const Vertex> vertices, int64_t cost);
  // For each vertex, whether it is chosen. Of the cheapest sets, this is the smallest. Call it once.
  std::vector<bool> solve();

 private:
  using EdgeIndex = uint32_t;
  static constexpr Vertex kSource = 0;
  static constexpr Vertex kSink = 1;
  static constexpr EdgeIndex kNoEdge = UINT32_MAX;

  struct Edge {
    Vertex to;
    EdgeIndex next;  // that leaves the same vertex
    int64_t room;
  };

  // `cost` is paid if `from` is chosen and `to` is not.
  void add_edge(Vertex from, Vertex to, int64_t cost);
  void add_half_edge(Vertex from, Vertex to, int64_t room);
  bool find_levels();
  void saturate_shortest_paths();

  // Edges come in pairs, so the reverse of edge e is e ^ 1.
  std::vector<Edge> edges_;
  // These go by vertex.
  std::vector<EdgeIndex> first_edges_ = {kNoEdge, kNoEdge};
  std::vector<int64_t> gains_ = {0, 0};  // of choosing the vertex, whatever else is chosen
  std::vector<int32_t> levels_;
};

}  // namespace sprat
