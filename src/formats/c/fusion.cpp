#include "formats/c/fusion.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>

#include "formats/c/loop_nest.h"
#include "ir/operator.h"
#include "ops/elementwise.h"
#include "ops/linear.h"

namespace sprat::c {
namespace {

// Whether `part` broadcasts to `whole`.
bool fits_into(const Shape& part, const Shape& whole) {
  return part.size() <= whole.size() && std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                                                   [](const Dim& a, const Dim& b) { return a == b || a == Dim(1); });
}

// Every node that is needed starts as a cluster of its own, and joins those that read it. Nodes and clusters go by
// their places in the graph's order; a cluster keeps that of one of its nodes.
class Grouper {
 public:
  Grouper(const Graph& graph, const Lowering& lowering) : lowering_(lowering), readers_(graph.value_limit()) {
    const std::map<size_t, Table> tables = find_tables(graph);
    const std::vector<Node*> nodes = graph.nodes();
    members_.resize(nodes.size());
    for (const Value* output : graph.outputs()) readers_[output->id()].push_back(kCaller);
    for (size_t place = nodes.size(); place-- > 0;) add(*nodes[place], place, tables);
    for (size_t place = nodes.size(); place-- > 0;) {
      if (members_[place].step) join_loops(place);
    }
    for (size_t place = 0; place < nodes.size(); ++place) join_residual(place);
  }

  // Of the clusters that are ready, the one whose last node is the earliest goes first.
  std::vector<Group> groups() const {
    std::map<size_t, int64_t> waits;
    for (const auto& [name, cluster] : clusters_) {
      for (const size_t reader : readers_of(name)) ++waits[reader];
    }
    std::map<size_t, size_t> ready;
    for (const auto& [name, cluster] : clusters_) {
      if (waits[name] == 0) ready[cluster.places.back()] = name;
    }
    std::vector<Group> ordered;
    while (!ready.empty()) {
      const size_t name = ready.extract(ready.begin()).mapped();
      ordered.push_back(group_of(clusters_.at(name).places));
      for (const size_t reader : readers_of(name)) {
        if (--waits[reader] == 0) ready[clusters_.at(reader).places.back()] = reader;
      }
    }
    return ordered;
  }

 private:
  static constexpr size_t kCaller = SIZE_MAX;

  struct Member {
    // Null if it is not needed.
    const Node* node = nullptr;
    std::optional<Step> step;
    size_t cluster = 0;
  };
  struct Cluster {
    std::vector<size_t> places;
    // For a loop: its shape, and whether any operand has another.
    Shape shape;
    bool broadcasts = false;
  };

  void add(const Node& node, size_t place, const std::map<size_t, Table>& tables) {
    const auto is_read = [&](const Value* value) { return !readers_[value->id()].empty(); };
    if (!node.traits().has_effects && std::ranges::none_of(node.results(), is_read)) return;
    const auto table = node.results().empty() ? tables.end() : tables.find(node.result()->id());
    const std::optional<Step> step =
        table != tables.end() ? table_step(node, table->second, lowering_.core) : elementwise_step(node, lowering_);
    members_[place] = {&node, step, place};
    places_[&node] = place;
    Cluster& cluster = clusters_[place] = {{place}};
    if (step) cluster.shape = node.result()->shape();
    for (const Value* value :
         step ? step->operands : std::vector<const Value*>(node.inputs().begin(), node.inputs().end())) {
      if (value == nullptr) continue;
      readers_[value->id()].push_back(place);
      cluster.broadcasts |= value->shape() != cluster.shape;
    }
  }

  // The other clusters that read this one's results.
  std::set<size_t> readers_of(size_t name) const {
    std::set<size_t> names;
    for (const size_t place : clusters_.at(name).places) {
      for (const Value* result : members_[place].node->results()) {
        for (const size_t reader : readers_[result->id()]) {
          if (reader != kCaller) names.insert(members_[reader].cluster);
        }
      }
    }
    names.erase(name);
    return names;
  }

  // Whether some third cluster must run between the two.
  bool has_detour(size_t from, size_t to) const {
    std::set<size_t> seen = readers_of(from);
    seen.erase(to);
    for (std::vector<size_t> open(seen.begin(), seen.end()); !open.empty();) {
      const size_t name = open.back();
      open.pop_back();
      for (const size_t reader : readers_of(name)) {
        if (reader == to) return true;
        if (seen.insert(reader).second) open.push_back(reader);
      }
    }
    return false;
  }

  Group group_of(const std::vector<size_t>& places) const {
    const auto is_outside = [&](size_t reader) { return !std::ranges::binary_search(places, reader); };
    Group group;
    for (const size_t place : places) {
      const Member& member = members_[place];
      if (!member.step) {
        group.node = member.node;
        continue;
      }
      group.steps.push_back(*member.step);
      if (std::ranges::any_of(readers_[member.node->result()->id()], is_outside))
        group.kept.push_back(member.node->result());
    }
    return group;
  }

  double loop_cost(const std::vector<size_t>& places) const {
    const Group group = group_of(places);
    return LoopNest(group.steps, group.kept, lowering_.core).cost();
  }

  static std::vector<size_t> places_of_both(const Cluster& a, const Cluster& b) {
    std::vector<size_t> places;
    std::ranges::merge(a.places, b.places, std::back_inserter(places));
    return places;
  }

  void join(size_t from, size_t to) {
    const Cluster part = std::move(clusters_.extract(from).mapped());
    Cluster& whole = clusters_.at(to);
    whole.places = places_of_both(part, whole);
    whole.broadcasts |= part.broadcasts || part.shape != whole.shape;
    if (fits_into(whole.shape, part.shape)) whole.shape = part.shape;
    for (const size_t place : part.places) members_[place].cluster = to;
  }

  bool is_better_joined(const Cluster& a, const Cluster& b) const {
    if (!fits_into(a.shape, b.shape) && !fits_into(b.shape, a.shape)) return false;
    // A loop with two results cannot run by rows.
    if (lowering_.wants_least_ram() && group_of(places_of_both(a, b)).kept.size() > 1) return false;
    // Otherwise a result may be worked out again wherever it is broadcast, or vectors may become shorter.
    const bool has_vectors = lowering_.core.instructions == InstructionSet::Helium;
    if (a.shape == b.shape && !(has_vectors && (a.broadcasts || b.broadcasts))) return true;
    return loop_cost(places_of_both(a, b)) <= loop_cost(a.places) + loop_cost(b.places);
  }

  void join_loops(size_t place) {
    const std::vector<size_t>& readers = readers_[members_[place].node->result()->id()];
    for (const size_t reader : std::views::reverse(readers)) {
      if (reader == kCaller || !members_[reader].step) continue;
      const size_t from = members_[place].cluster;
      const size_t to = members_[reader].cluster;
      if (from != to && !has_detour(from, to) && is_better_joined(clusters_.at(from), clusters_.at(to))) join(from, to);
    }
  }

  void join_residual(size_t place) {
    const Node* node = members_[place].node;
    if (node == nullptr || !(node->is<Conv>() || node->is<FullyConnected>())) return;
    const std::vector<size_t>& readers = readers_[node->result()->id()];
    if (readers.size() != 1 || readers[0] == kCaller) return;
    const Member& sum = members_[readers[0]];
    if (sum.step && clusters_.at(sum.cluster).places.size() == 1 && takes_residual(*node, *sum.step))
      join(place, sum.cluster);
  }

  bool takes_residual(const Node& node, const Step& addition) const {
    const auto* binary = addition.node->get_if<Binary>();
    if (binary == nullptr || binary->kind != BinaryKind::Add || addition.operands.size() != 2 || addition.can_fail)
      return false;
    if (!node.result()->type().is_static()) return false;

    const Value* addend = addition.operands[addition.operands[0] == node.result() ? 1 : 0];
    const Type& type = addition.result()->type();
    const auto lines_up = [&](const Value* value) {
      return value->shape() == type.shape && value->type().element == type.element && value->constant() == nullptr;
    };
    // Waiting for a later addend would keep the node's input alive.
    return std::ranges::all_of(addition.operands, lines_up) &&
           (addend->producer() == nullptr || places_.at(addend->producer()) < places_.at(&node));
  }

  const Lowering& lowering_;
  // For each value, the places of the nodes that read it, from the last to the first.
  std::vector<std::vector<size_t>> readers_;
  std::vector<Member> members_;
  std::map<const Node*, size_t> places_;
  std::map<size_t, Cluster> clusters_;
};

}  // namespace

std::vector<const Node*> Group::nodes() const {
  std::vector<const Node*> all;
  if (node != nullptr) all.push_back(node);
  for (const Step& step : steps) all.push_back(step.node);
  return all;
}

std::vector<Group> group_nodes(const Graph& graph, const Lowering& lowering) {
  return Grouper(graph, lowering).groups();
}

}  // namespace sprat::c
