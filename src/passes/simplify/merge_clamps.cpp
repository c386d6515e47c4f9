#include "ops/fixed_point.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

Activation range_of_unary(UnaryKind kind) {
  using enum UnaryKind;
  if (kind == Sigmoid || kind == HardSigmoid) return {0, 1};
  if (kind == Tanh) return {-1, 1};
  if (kind == Abs || kind == Square || kind == Exp) return {.low = 0};
  return {};
}

// A range that the value is known to stay in.
Activation known_range(const Value* value, int depth) {
  const Node* node = value->producer();
  if (node == nullptr || depth == 0 || node->results().size() != 1) return {};
  if (node->is<Unary>() && is_f32(value)) return range_of_unary(node->as<Unary>().kind);

  Activation range;
  const bool passes_range_on = node->traits().keeps_order && node->inputs().size() == 1 && !node->is<Pad>();
  if (passes_range_on && same_storage(node->input(0)->type(), value->type()))
    range = known_range(node->input(0), depth - 1);
  const Activation* own = node->attributes().find<Activation>();
  return own != nullptr ? clamp_after(range, *own) : range;
}

bool remove_idle_clamp(Node& node, Rewriter& rewriter) {
  constexpr int kDepth = 4;
  const auto clamp = as_clamp(&node);
  if (!clamp || has_scale_for_each_index(clamp->x)) return false;
  const Activation known = known_range(clamp->x, kDepth);
  if (const Type& type = clamp->x->type(); type.is_quantized()) {
    const StoredRange held = stored_range(known, type);
    const StoredRange allowed = stored_range(clamp->range, type);
    if (held.low < allowed.low || held.high > allowed.high) return false;
  } else if (!(known.low >= clamp->range.low && known.high <= clamp->range.high)) {
    return false;
  }
  rewriter.replace(node, clamp->x);
  return true;
}

// clamp(clamp(x))  ->  clamp(x), and maximum(x, number)  ->  clamp(x)
bool merge_clamp_chain(Node& node, Rewriter& rewriter) {
  const auto outer = as_clamp(&node);
  if (!outer) return false;
  const auto inner = as_clamp(outer->x->producer());
  if (!inner && node.is<Clamp>()) return false;
  rewriter.replace(node, Clamp{inner ? clamp_after(inner->range, outer->range) : outer->range},
                   {inner ? inner->x : outer->x});
  return true;
}

}  // namespace

extern const Pass kMergeClamps = {
    .name = "merge-clamps",
    .summary = "Joins clamps, maxima and minima, and removes those that can never bite.",
    .groups = {Group::Simplify},
    .rules = {remove_idle_clamp, merge_clamp_chain},
};

}  // namespace sprat
