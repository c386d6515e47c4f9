#include "ir/axes.h"
#include "ir/prefetch.h"
#include "ops/movement.h"
#include "passes/layout/offer.h"
#include "passes/pass.h"

// A value costs one transpose for each order, beyond the first, in which its terminals have it. Each order that is in
// use is offered to all the nodes that it can spread to, and a minimum cut decides which of them take it. That is
// optimal for two layouts on a fixed graph. With more orders, it ends where no single one can gain by spreading.

namespace sprat {
namespace {

class OfferMaker {
 public:
  OfferMaker(Rewriter& rewriter, const Target& target) : rewriter_(rewriter), target_(target) {}

  // Whether any node has moved.
  bool try_offer(const View& seed) {
    if (tried_.contains(key_of(seed))) return false;
    places_.of_values.resize(rewriter_.graph().value_limit());
    places_.of_nodes.resize(rewriter_.graph().node_limit());
    Offer offer(seed, target_, places_);
    offer.list_keys(tried_);
    const std::vector<Node*> nodes = offer.choose_nodes();
    return !nodes.empty() && rewriter_.rewrite(*nodes[0], [&] {
      for (size_t place = 0; Node * node : nodes) {
        prefetch_after(nodes, place++);
        apply_move(rewriter_, *node, offer.move_of(*node));
      }
      return true;
    });
  }

 private:
  Rewriter& rewriter_;
  const Target& target_;
  std::set<OfferKey> tried_;
  Offer::Places places_;
};

void minimize_transposes(Rewriter& rewriter, const PassContext& context) {
  OfferMaker offers(rewriter, context.target);
  const std::vector<Node*> nodes = rewriter.graph().nodes();
  for (size_t place = 0; Node * node : nodes) {
    prefetch_after(nodes, place++);
    if (node->is_erased() || !node->is<Transpose>()) continue;
    const View view = view_behind(node->result());
    const View plain = {view.root, axis_range(0, view.root->rank())};
    if (view.root->constant() != nullptr) continue;
    if (!offers.try_offer(plain)) offers.try_offer(view);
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
