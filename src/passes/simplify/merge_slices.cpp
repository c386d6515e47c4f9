#include <algorithm>

#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/simplify/axis_selection.h"

namespace sprat {
namespace {

bool merge_slice_pair(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.is<Slice>() ? outer.input(0)->producer_if<Slice>() : nullptr;
  if (inner == nullptr) return false;
  const auto& first = inner->as<Slice>();
  Slice merged = outer.as<Slice>();
  for (size_t axis = 0; axis < merged.steps.size(); ++axis) {
    // An unknown size runs to the end, and that must still be the same end.
    const bool ends_agree = first.sizes[axis].is_unknown() && merged.steps[axis] > 0;
    if (merged.sizes[axis].is_unknown() && !ends_agree) return false;
    merged.starts[axis] = first.starts[axis] + merged.starts[axis] * first.steps[axis];
    merged.steps[axis] = merged.sizes[axis] == 1 ? 1 : merged.steps[axis] * first.steps[axis];
  }
  rewriter.replace(outer, merged, {inner->input(0)});
  return true;
}

// A gather of evenly spaced indices is a slice, which every target has and layouts can cross.
bool slice_in_place_of_gather(Node& node, Rewriter& rewriter) {
  if (!node.is<Gather>() || node.input(1)->constant() == nullptr) return false;
  Value* x = node.input(0);
  if (const auto selection = as_axis_selection(node)) {
    if (!is_progression(selection->indices)) return false;
    rewriter.replace(node, add_selection(rewriter, x, *selection));
    return true;
  }
  const int64_t axis = node.as<Gather>().axis;
  if (node.input(1)->rank() != 0 || !x->shape()[axis].is_number() || count_open_sizes(x->shape()) > 1) return false;
  const int64_t index = node.input(1)->constant()->to_ints()[0];
  if (index < 0 || index >= x->type().size(axis)) return false;
  rewriter.replace(node, build::take(rewriter, x, axis, index));
  return true;
}

// gather(gather(x)), gather(slice(x)) and slice(gather(x)) on one axis  ->  gather(x)
bool merge_selections(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.is<Gather>() || outer.is<Slice>() ? sole_producer(outer.input(0)) : nullptr;
  if (inner == nullptr || (!outer.is<Gather>() && !inner->is<Gather>())) return false;
  const auto first = as_axis_selection(*inner);
  const auto second = first ? as_axis_selection(outer) : std::nullopt;
  if (!second || first->axis != second->axis) return false;
  rewriter.replace(outer,
                   add_selection(rewriter, inner->input(0), {first->axis, permuted(first->indices, second->indices)}));
  return true;
}

bool merge_pad_pair(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.is<Pad>() ? sole_producer_if<Pad>(outer.input(0)) : nullptr;
  if (inner == nullptr) return false;
  const auto& first = inner->as<Pad>();
  Pad merged = outer.as<Pad>();
  if (first.mode != PadMode::Constant || merged.mode != PadMode::Constant || first.value != merged.value) return false;
  for (size_t axis = 0; axis < merged.before.size(); ++axis) {
    merged.before[axis] += first.before[axis];
    merged.after[axis] += first.after[axis];
  }
  rewriter.replace(outer, merged, {inner->input(0)});
  return true;
}

}  // namespace

extern const Pass kMergeSlices = {
    .name = "merge-slices",
    .summary = "Joins chains of slices, constant gathers or pads, and turns an evenly spaced gather into a slice.",
    .groups = {Group::Simplify},
    .rules = {merge_slice_pair, slice_in_place_of_gather, merge_selections, merge_pad_pair},
};

}  // namespace sprat
