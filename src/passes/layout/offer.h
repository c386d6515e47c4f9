#pragma once

#include <set>

#include "passes/layout/min_cut.h"
#include "passes/layout/moves.h"
#include "passes/layout/packed_order.h"

namespace sprat {

// A value's id, and an order of its data.
using OfferKey = std::pair<size_t, PackedOrder>;
OfferKey key_of(const View& view);

// One order, spread from one value as far as nodes can follow it. It may span the whole graph, so it is kept in flat
// tables, and choosing the moves reads those alone.
class Offer {
 public:
  // Where values and nodes are in an offer's tables, by id. Offers share it, so that a small one takes little time in
  // a large graph. An entry that an earlier offer left is known by pointing to something else.
  struct Places {
    std::vector<uint32_t> of_values;
    std::vector<uint32_t> of_nodes;
  };

  Offer(const View& seed, const Target& target, Places& places);

  void list_keys(std::set<OfferKey>& keys) const;
  // The best nodes to move, by id, or none if nothing can be saved.
  std::vector<Node*> choose_nodes();
  Move move_of(const Node& node) const;

 private:
  // Two orders differ in their data, which costs a transpose, or in their shape alone, which costs a reshape.
  enum class Detail : uint8_t { Data, Shape };

  // What the costs need to know of a terminal.
  struct Holder {
    PackedOrder order;
    uint32_t node_id;
    bool is_maker;
    bool can_follow;
    bool is_reshape;
  };
  struct Reached {
    Value* root;
    size_t id;
    PackedOrder offered;
    AxisSet unit_axes;
    int64_t transpose_cost;
    int64_t reshape_cost;
    size_t first_holder = 0;
    size_t holder_count = 0;

    PackedOrder key(PackedOrder order, Detail detail) const;
    bool has_offered(const Holder& holder, Detail detail) const;
  };
  struct Mover {
    Node* node;
    uint32_t id;
    MinCut::Vertex vertex;
    PackedOrder input_order;
    PackedOrder result_order;
    Ints features;

    PackedOrder order_for(const Holder& holder) const { return holder.is_maker ? result_order : input_order; }
  };

  const Reached* find_reached(size_t value_id) const;
  const Mover* find_mover(size_t node_id) const;
  // Null if no move changes the order in which the holder has its value.
  const Mover* mover_of(const Holder& holder) const;
  std::span<const Holder> holders_of(const Reached& value) const;

  void reach(const View& view);
  void spread_from(size_t place);
  void offer_to(const Terminal& terminal, const Ints& offered);
  bool are_consistent(const std::vector<View>& views) const;

  void add_order_costs(const Reached& value, Detail detail, int64_t cost);
  int64_t count_orders(const Reached& value, const std::vector<bool>& is_moved, Detail detail) const;

  const Target& target_;
  Places& places_;
  std::vector<Reached> reached_;
  std::vector<Holder> holders_;
  std::vector<Mover> movers_;
  MinCut cut_;
};

}  // namespace sprat
