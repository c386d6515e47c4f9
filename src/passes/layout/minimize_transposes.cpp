#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "ops/movement.h"
#include "passes/layout/min_cut.h"
#include "passes/layout/moves.h"
#include "passes/match.h"
#include "passes/pass.h"

// A value costs one transpose for each order, beyond the first, in which its terminals have it. Each order that is in
// use is offered to all the nodes that it can spread to, and a minimum cut decides which of them take it. That is
// optimal for two layouts on a fixed graph. With more orders, it ends where no single one can gain by spreading.

namespace sprat {
namespace {

// Fewer transposes come first, then fewer bytes through them, then fewer reshapes.
constexpr int64_t kCostOfTranspose = int64_t{1} << 38;
constexpr int64_t kCostOfByte = 64;

int64_t transpose_cost(const Type& type, const Target& target) {
  constexpr int64_t kOpenSize = 16;
  constexpr int64_t kMostBytes = int64_t{1} << 28;
  auto bytes = static_cast<int64_t>(size_of(type.element));
  for (const Dim& size : type.shape) {
    bytes = std::min(kMostBytes, bytes * (size.is_number() ? size.number() : kOpenSize));
  }
  // Legalizing would undo a move to a type that has no transpose.
  return (can_transpose(type, target) ? 1 : 2) * kCostOfTranspose + bytes * kCostOfByte;
}

// Two orders with the same data order differ by a reshape at most.
using DataOrder = Ints;
using OfferKey = std::pair<size_t, DataOrder>;

OfferKey key_of(const View& view) { return {view.root->id(), without_unit_axes(view.order, view.root->shape())}; }

// One order, spread from one value as far as nodes can follow it.
class Offer {
 public:
  Offer(const View& seed, const Target& target) : target_(target) {
    reach(seed);
    for (size_t i = 0; i < reached_.size(); ++i) {
      for (const Terminal& terminal : reached_[i].terminals) offer_to(terminal, reached_[i].view);
    }
  }

  void list_keys(std::set<OfferKey>& keys) const {
    for (const Reached& value : reached_) keys.insert(key_of(value.view));
  }

  // The best nodes to move, or none if nothing can be saved.
  std::vector<std::pair<Node*, Move>> best_moves() {
    for (const Reached& value : reached_) add_costs(value);
    const std::vector<bool> is_moved = cut_.solve();
    const std::vector<bool> none(is_moved.size());
    int64_t gain = 0;
    for (const Reached& value : reached_) {
      const auto saved = [&](bool down_to_shape) {
        return count_orders(value, none, down_to_shape) - count_orders(value, is_moved, down_to_shape);
      };
      gain += saved(false) * value.cost + saved(true);
    }
    std::vector<std::pair<Node*, Move>> moves;
    for (auto& [id, mover] : movers_) {
      if (gain > 0 && is_moved[mover.vertex]) moves.emplace_back(mover.node, std::move(mover.move));
    }
    return moves;
  }

 private:
  struct Reached {
    View view;
    std::vector<Terminal> terminals;
    int64_t cost;
  };
  struct Mover {
    Node* node;
    Move move;
    size_t vertex;
  };

  void reach(const View& view) {
    if (offered_.try_emplace(view.root->id(), key_of(view).second).second) {
      reached_.push_back({view, terminals_of(*view.root), transpose_cost(view.root->type(), target_)});
    }
  }

  static std::vector<View> views_after(const Node& node, const Move& move) {
    std::vector<View> views;
    for (size_t index = 0; index < node.inputs().size() && !move.input_order.empty(); ++index) {
      if (!follows_move(node, index)) continue;
      const View view = view_behind(node.input(index));
      views.push_back({view.root, compose(view.order, move.input_order)});
    }
    for (Value* result : node.results()) {
      if (!move.result_order.empty()) views.push_back({result, move.result_order});
    }
    return views;
  }

  // A value is offered one order only, as x + transpose(x) would need two.
  bool are_consistent(const std::vector<View>& views) const {
    std::map<size_t, DataOrder> fresh;
    return std::ranges::all_of(views, [&](const View& view) {
      const auto [id, order] = key_of(view);
      const auto earlier = offered_.find(id);
      return order == (earlier != offered_.end() ? earlier->second : fresh.try_emplace(id, order).first->second);
    });
  }

  void offer_to(const Terminal& terminal, const View& view) {
    if (terminal.node == nullptr || movers_.contains(terminal.node->id()) || has_order(terminal, view, true)) return;
    const std::optional<Move> move = plan_move(terminal, compose(inverse(terminal.order), view.order), target_);
    if (!move) return;
    const std::vector<View> views = views_after(*terminal.node, *move);
    if (!are_consistent(views)) return;
    movers_.emplace(terminal.node->id(), Mover{terminal.node, *move, cut_.add_vertex()});
    for (const View& next : views) reach(next);
  }

  // A reshape gives or takes any shape for free.
  static bool has_order(const Terminal& terminal, const View& view, bool down_to_shape) {
    if (key_of({view.root, terminal.order}) != key_of(view)) return false;
    if (!down_to_shape || (terminal.node != nullptr && terminal.node->is<Reshape>())) return true;
    return permuted(view.root->shape(), terminal.order) == permuted(view.root->shape(), view.order);
  }

  // The vertex that decides whether this terminal takes the offered order, or the sink if it cannot.
  size_t vertex_of(const Terminal& terminal) const {
    const auto found =
        terminal.node != nullptr && !terminal.node->is<Return>() ? movers_.find(terminal.node->id()) : movers_.end();
    if (found == movers_.end()) return MinCut::kSink;
    const Move& move = found->second.move;
    const bool follows = terminal.is_maker ? !move.result_order.empty()
                                           : !move.input_order.empty() && follows_move(*terminal.node, terminal.index);
    return follows ? found->second.vertex : MinCut::kSink;
  }

  void add_costs(const Reached& value) {
    const Type& type = value.view.root->type();
    add_order_costs(value, false, value.cost);
    add_order_costs(value, true, static_cast<int64_t>(size_of(type.element)));
  }

  // Moved nodes are on the source's side. An old order costs unless all who have it move; the offered one costs if
  // anybody takes it.
  void add_order_costs(const Reached& value, bool down_to_shape, int64_t cost) {
    const auto has_offered = [&](const Terminal& terminal) { return has_order(terminal, value.view, down_to_shape); };
    const bool is_paid_for = std::ranges::any_of(value.terminals, has_offered);
    const size_t offered = is_paid_for ? MinCut::kSource : cut_.add_vertex();
    if (!is_paid_for) cut_.add_edge(offered, MinCut::kSink, cost);

    std::map<Ints, size_t> old_orders;
    for (const Terminal& terminal : value.terminals) {
      if (has_offered(terminal)) continue;
      const auto [old, is_new] =
          old_orders.try_emplace(down_to_shape ? terminal.order : key_of({value.view.root, terminal.order}).second);
      if (is_new) {
        old->second = cut_.add_vertex();
        cut_.add_edge(MinCut::kSource, old->second, cost);
      }
      const size_t vertex = vertex_of(terminal);
      cut_.add_edge(old->second, vertex, MinCut::kUncuttable);
      if (!is_paid_for && vertex != MinCut::kSink) cut_.add_edge(vertex, offered, MinCut::kUncuttable);
    }
  }

  // It may have the axes of size 1 elsewhere than the offered order does.
  Ints order_after_move(const Terminal& terminal) const {
    const Move& move = movers_.at(terminal.node->id()).move;
    return compose(terminal.order, terminal.is_maker ? move.result_order : move.input_order);
  }

  int64_t count_orders(const Reached& value, const std::vector<bool>& is_moved, bool down_to_shape) const {
    std::vector<std::pair<OfferKey, Shape>> orders;
    for (const Terminal& terminal : value.terminals) {
      const View view = {value.view.root, is_moved[vertex_of(terminal)] ? order_after_move(terminal) : terminal.order};
      std::pair order(key_of(view), down_to_shape ? permuted(view.root->shape(), view.order) : Shape{});
      if (std::ranges::count(orders, order) == 0) orders.push_back(std::move(order));
    }
    return std::ssize(orders);
  }

  const Target& target_;
  std::deque<Reached> reached_;
  // These two go by id.
  std::unordered_map<size_t, DataOrder> offered_;
  std::map<size_t, Mover> movers_;
  MinCut cut_;
};

bool try_offer(Rewriter& rewriter, const View& seed, const Target& target, std::set<OfferKey>& tried) {
  if (tried.contains(key_of(seed))) return false;
  Offer offer(seed, target);
  offer.list_keys(tried);
  const auto moves = offer.best_moves();
  return !moves.empty() && rewriter.rewrite(*moves[0].first, [&] {
    for (const auto& [node, move] : moves) apply_move(rewriter, *node, move);
    return true;
  });
}

void minimize_transposes(Rewriter& rewriter, const PassContext& context) {
  std::set<OfferKey> tried;
  for (Node* node : rewriter.graph().nodes()) {
    if (node->is_erased() || !node->is<Transpose>()) continue;
    const View view = view_behind(node->result());
    const View plain = {view.root, axis_range(0, view.root->rank())};
    if (view.root->constant() != nullptr) continue;
    if (!try_offer(rewriter, plain, context.target, tried)) try_offer(rewriter, view, context.target, tried);
  }
}

}  // namespace

extern const Pass kMinimizeTransposes = {
    .name = "minimize-transposes",
    .summary = "Chooses each operator's axis order by minimum cut, and folds a flatten's order into weights.",
    .groups = {Group::Layout},
    .after = {"convert-layout"},
    .run = minimize_transposes,
};

}  // namespace sprat
