#include "passes/layout/offer.h"

#include <algorithm>
#include <map>

#include "ir/prefetch.h"
#include "ops/movement.h"
#include "passes/match.h"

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

std::vector<View> views_after(const Node& node, const Move& move) {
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

template <class Entry>
const Entry* find_entry(const std::vector<Entry>& table, const std::vector<uint32_t>& places, size_t id) {
  return places[id] < table.size() && table[places[id]].id == id ? &table[places[id]] : nullptr;
}

}  // namespace

OfferKey key_of(const View& view) {
  return {view.root->id(), PackedOrder(view.order).data_order(unit_axes_of(view.root->shape()))};
}

PackedOrder Offer::Reached::key(PackedOrder order, Detail detail) const {
  return detail == Detail::Data ? order.data_order(unit_axes) : order.data_order_and_shape(unit_axes);
}

// A reshape gives or takes any shape for free.
bool Offer::Reached::has_offered(const Holder& holder, Detail detail) const {
  if (holder.is_reshape) detail = Detail::Data;
  return key(holder.order, detail) == key(offered, detail);
}

Offer::Offer(const View& seed, const Target& target, Places& places) : target_(target), places_(places) {
  reach(seed);
  SearchPrefetcher prefetcher;
  for (size_t place = 0; place < reached_.size(); ++place) {
    prefetcher.arrive_at(*reached_[place].root);
    spread_from(place);
  }
}

const Offer::Reached* Offer::find_reached(size_t value_id) const {
  return find_entry(reached_, places_.of_values, value_id);
}

const Offer::Mover* Offer::find_mover(size_t node_id) const { return find_entry(movers_, places_.of_nodes, node_id); }

const Offer::Mover* Offer::mover_of(const Holder& holder) const {
  const Mover* mover = holder.can_follow ? find_mover(holder.node_id) : nullptr;
  return mover != nullptr && !mover->order_for(holder).empty() ? mover : nullptr;
}

std::span<const Offer::Holder> Offer::holders_of(const Reached& value) const {
  return std::span(holders_).subspan(value.first_holder, value.holder_count);
}

void Offer::reach(const View& view) {
  const Value& root = *view.root;
  if (find_reached(root.id()) != nullptr) return;
  places_.of_values[root.id()] = static_cast<uint32_t>(reached_.size());
  reached_.push_back({.root = view.root,
                      .id = root.id(),
                      .offered = PackedOrder(view.order),
                      .unit_axes = unit_axes_of(root.shape()),
                      .transpose_cost = transpose_cost(root.type(), target_),
                      .reshape_cost = static_cast<int64_t>(size_of(root.type().element))});
}

void Offer::spread_from(size_t place) {
  const std::vector<Terminal> terminals = terminals_of(*reached_[place].root);
  reached_[place].first_holder = holders_.size();
  reached_[place].holder_count = terminals.size();
  const Reached value = reached_[place];
  for (const Terminal& terminal : terminals) {
    const Node* node = terminal.node != nullptr && !terminal.node->is<Return>() ? terminal.node : nullptr;
    const Holder holder = {.order = PackedOrder(terminal.order),
                           .node_id = node != nullptr ? static_cast<uint32_t>(node->id()) : 0,
                           .is_maker = terminal.is_maker,
                           .can_follow = node != nullptr && (terminal.is_maker || follows_move(*node, terminal.index)),
                           .is_reshape = node != nullptr && node->is<Reshape>()};
    holders_.push_back(holder);
    if (holder.can_follow && find_mover(holder.node_id) == nullptr && !value.has_offered(holder, Detail::Shape))
      offer_to(terminal, value.offered.unpacked());
  }
}

void Offer::offer_to(const Terminal& terminal, const Ints& offered) {
  std::optional<Move> move = plan_move(terminal, compose(inverse(terminal.order), offered), target_);
  if (!move) return;
  const std::vector<View> views = views_after(*terminal.node, *move);
  if (!are_consistent(views)) return;
  places_.of_nodes[terminal.node->id()] = static_cast<uint32_t>(movers_.size());
  movers_.push_back({.node = terminal.node,
                     .id = static_cast<uint32_t>(terminal.node->id()),
                     .vertex = cut_.add_vertex(),
                     .input_order = PackedOrder(move->input_order),
                     .result_order = PackedOrder(move->result_order),
                     .features = std::move(move->features)});
  for (const View& next : views) reach(next);
}

// A value is offered one order only, as x + transpose(x) would need two.
bool Offer::are_consistent(const std::vector<View>& views) const {
  std::map<size_t, PackedOrder> fresh;
  return std::ranges::all_of(views, [&](const View& view) {
    const auto [id, order] = key_of(view);
    const Reached* earlier = find_reached(id);
    return order == (earlier != nullptr ? earlier->key(earlier->offered, Detail::Data)
                                        : fresh.try_emplace(id, order).first->second);
  });
}

void Offer::list_keys(std::set<OfferKey>& keys) const {
  for (const Reached& value : reached_) keys.emplace(value.id, value.key(value.offered, Detail::Data));
}

std::vector<Node*> Offer::choose_nodes() {
  for (const Reached& value : reached_) {
    add_order_costs(value, Detail::Data, value.transpose_cost);
    add_order_costs(value, Detail::Shape, value.reshape_cost);
  }
  const std::vector<bool> is_moved = cut_.solve();
  const std::vector<bool> none(is_moved.size());
  int64_t gain = 0;
  for (const Reached& value : reached_) {
    const auto saved = [&](Detail detail) {
      return count_orders(value, none, detail) - count_orders(value, is_moved, detail);
    };
    gain += saved(Detail::Data) * value.transpose_cost + saved(Detail::Shape);
  }
  if (gain <= 0) return {};

  std::vector<std::pair<uint32_t, Node*>> chosen;
  for (const Mover& mover : movers_) {
    if (is_moved[mover.vertex]) chosen.emplace_back(mover.id, mover.node);
  }
  std::ranges::sort(chosen);
  std::vector<Node*> nodes;
  for (const auto& [id, node] : chosen) nodes.push_back(node);
  return nodes;
}

Move Offer::move_of(const Node& node) const {
  const Mover& mover = movers_[places_.of_nodes[node.id()]];
  return {mover.input_order.unpacked(), mover.result_order.unpacked(), mover.features};
}

// An old order costs unless all who have it move; the offered one costs if anybody takes it.
void Offer::add_order_costs(const Reached& value, Detail detail, int64_t cost) {
  struct OldOrder {
    std::vector<MinCut::Vertex> movers;
    bool must_stay = false;
  };
  std::map<PackedOrder, OldOrder> old_orders;
  std::vector<MinCut::Vertex> takers;
  bool is_paid_for = false;
  for (const Holder& holder : holders_of(value)) {
    if (value.has_offered(holder, detail)) {
      is_paid_for = true;
      continue;
    }
    OldOrder& old = old_orders[detail == Detail::Data ? value.key(holder.order, detail) : holder.order];
    if (const Mover* mover = mover_of(holder)) {
      old.movers.push_back(mover->vertex);
      takers.push_back(mover->vertex);
    } else {
      old.must_stay = true;
    }
  }
  for (const auto& [order, old] : old_orders) {
    if (!old.must_stay) cut_.pay_unless_all_chosen(old.movers, cost);
  }
  if (!is_paid_for) cut_.pay_if_any_chosen(takers, cost);
}

int64_t Offer::count_orders(const Reached& value, const std::vector<bool>& is_moved, Detail detail) const {
  std::vector<PackedOrder> orders;
  for (const Holder& holder : holders_of(value)) {
    // A moved node may have the axes of size 1 elsewhere than the offered order does.
    const Mover* mover = mover_of(holder);
    const bool moves = mover != nullptr && is_moved[mover->vertex];
    const PackedOrder order = value.key(moves ? holder.order.then(mover->order_for(holder)) : holder.order, detail);
    if (std::ranges::count(orders, order) == 0) orders.push_back(order);
  }
  return std::ssize(orders);
}

}  // namespace sprat
