#include <algorithm>
#include <unordered_map>

#include "ir/operator.h"
#include "ir/prefetch.h"
#include "passes/pass.h"

namespace sprat {
namespace {

Ints operand_ids(const Node& node) {
  Ints ids;
  for (const Value* input : node.inputs()) ids.push_back(input != nullptr ? static_cast<int64_t>(input->id()) : -1);
  if (node.traits().commutative) std::ranges::sort(ids);
  return ids;
}

bool may_have_twin(const Node& node) {
  const auto is_shared = [](const Value* input) { return input == nullptr || input->uses().size() > 1; };
  return std::ranges::all_of(node.inputs(), is_shared) && node.bodies().empty() && !node.traits().has_effects;
}

bool are_twins(const Node& a, const Node& b) {
  return operand_ids(a) == operand_ids(b) && a.attributes() == b.attributes() &&
         std::ranges::equal(a.results(), b.results(), {}, &Value::type, &Value::type);
}

// In the graph's order, so that the users of twins are twins by the time they are reached.
void remove_duplicates(Rewriter& rewriter, const PassContext& /*context*/) {
  std::unordered_map<uint64_t, std::vector<const Node*>> kept;
  const std::vector<Node*> nodes = rewriter.graph().nodes();
  for (size_t place = 0; Node * node : nodes) {
    prefetch_after(nodes, place++);
    if (node->is_erased() || !may_have_twin(*node)) continue;
    uint64_t hash = node->attributes().hash();
    for (const int64_t id : operand_ids(*node)) hash = hash * 1000003 + id;
    std::vector<const Node*>& candidates = kept[hash];
    const auto twin = std::ranges::find_if(
        candidates, [&](const Node* other) { return !other->is_erased() && are_twins(*other, *node); });
    if (twin == candidates.end()) {
      candidates.push_back(node);
      continue;
    }
    rewriter.rewrite(*node, [&] {
      rewriter.replace(*node, (*twin)->results());
      return true;
    });
  }
}

}  // namespace

extern const Pass kRemoveDuplicates = {
    .name = "remove-duplicates",
    .summary = "Computes the same operation on the same inputs once.",
    .groups = {Group::Simplify},
    .after = {"share-constants"},
    .position = Position::Last,
    .run = remove_duplicates,
};

}  // namespace sprat
