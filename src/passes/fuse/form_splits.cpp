#include <algorithm>
#include <map>

#include "ops/build.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/simplify/axis_selection.h"

namespace sprat {
namespace {

// Slices of one value that tile an axis become one split. Constant gathers are slices by now.
bool split_in_place_of_slices(Node& first, Rewriter& rewriter) {
  const std::optional<AxisRun> head = as_axis_run(first);
  if (!head || head->start != 0 || head->size == 0) return false;
  Value* x = first.input(0);
  std::multimap<int64_t, std::pair<Node*, int64_t>> by_start;
  for (const Use& use : x->uses()) {
    const std::optional<AxisRun> run = as_axis_run(*use.user);
    if (run && run->axis == head->axis && run->size > 0) by_start.emplace(run->start, std::pair(use.user, run->size));
  }

  std::vector<Node*> slices = {&first};
  Shape sizes = {head->size};
  for (int64_t end = head->size; end < x->type().size(head->axis); end += sizes.back().number()) {
    const auto next = by_start.lower_bound(end);
    if (next == by_start.end() || next->first != end) return false;
    slices.push_back(next->second.first);
    sizes.emplace_back(next->second.second);
  }
  const Values parts = rewriter.add_many(Split{head->axis, sizes}, {x});
  for (size_t i = 0; i < slices.size(); ++i) rewriter.replace(*slices[i], parts[i]);
  return true;
}

// Whether the node would treat each index of `axis` alike, with `part` as its one computed input.
bool commutes_with_split(const Node& node, const Value* part, int64_t axis) {
  if (!node.op().axes || node.results().size() != 1 || node.traits().moves_data) return false;
  if (node.result()->rank() != part->rank() || has_scale_for_each_index(node.result())) return false;
  const auto is_alike_along_axis = [&](const Value* input) {
    if (input == part) return true;
    if (!node.traits().elementwise) return false;
    return input != nullptr && input->constant() != nullptr && raised_to_rank(input->shape(), part->rank())[axis] == 1;
  };
  return std::ranges::all_of(node.inputs(), is_alike_along_axis) &&
         !contains(node.op().axes.acts_along(node.attributes(), node), axis);
}

bool is_same_operation(const Node& a, const Node& b) {
  const auto same_operand = [](const Value* x, const Value* y) {
    return x->constant() != nullptr && y->constant() != nullptr ? *x->constant() == *y->constant()
                                                                : x->constant() == y->constant();
  };
  return a.attributes() == b.attributes() && same_storage(a.result()->type(), b.result()->type()) &&
         std::ranges::equal(a.inputs(), b.inputs(), same_operand);
}

// f(a), f(b) where a, b = split(x)  ->  split(f(x))
bool move_branches_above_split(Node& split, Rewriter& rewriter) {
  if (!split.is<Split>() || has_scale_for_each_index(split.input(0))) return false;
  std::vector<Node*> branches;
  for (const Value* part : split.results()) {
    Node* user = part->only_user();
    if (user == nullptr || !commutes_with_split(*user, part, split.as<Split>().axis)) return false;
    if (!branches.empty() && !is_same_operation(*branches[0], *user)) return false;
    branches.push_back(user);
  }
  // A split of integers should not become one of floats.
  if (size_of(branches[0]->result()->type().element) > size_of(split.input(0)->type().element)) return false;

  Values inputs = branches[0]->inputs();
  std::ranges::replace(inputs, split.result(0), split.input(0));
  const Values parts = rewriter.add_many(split.attributes(), {add_like(rewriter, *branches[0], inputs)});
  for (size_t i = 0; i < branches.size(); ++i) rewriter.replace(*branches[i], parts[i]);
  return true;
}

// Parts with very different ranges would have to share a scale.
bool move_branches_unless_quantizing(Node& split, Rewriter& rewriter, const PassContext& context) {
  const Node* first = split.is<Split>() ? split.result(0)->only_user() : nullptr;
  if (first == nullptr || first->is<Return>()) return false;
  const bool frees_the_scales = context.options.will_quantize && is_f32(split.input(0)) && !first->is<Clamp>() &&
                                first->op().scales(first->attributes()).kind == ScaleRule::Kind::Free;
  return !frees_the_scales && move_branches_above_split(split, rewriter);
}

}  // namespace

extern const Pass kFormSplits = {
    .name = "form-splits",
    .summary = "Turns sibling slices into a split, and moves what every branch does above it.",
    .groups = {Group::Fuse},
    .before = {"move-activations-up"},
    .rules = {split_in_place_of_slices, move_branches_unless_quantizing},
};

}  // namespace sprat
