#include <algorithm>

#include "ops/build.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

// transpose(transpose(x, p), q)  ->  transpose(x, p then q)
bool merge_transpose_pair(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.is<Transpose>() ? outer.input(0)->producer_if<Transpose>() : nullptr;
  if (inner == nullptr) return false;
  const Ints merged = compose(inner->as<Transpose>().order, outer.as<Transpose>().order);
  rewriter.replace(outer, build::transpose(rewriter, inner->input(0), merged));
  return true;
}

// Axes that stay next to each other are one axis to a transpose, and those of size 1 are none.
bool lower_transpose_rank(Node& node, Rewriter& rewriter) {
  constexpr int64_t kHighestRank = 4;
  if (!node.is<Transpose>() || node.result()->rank() <= kHighestRank) return false;
  // Reshapes would part it from a transpose that is about to absorb it.
  if (std::ranges::any_of(node.result()->uses(), [](const Use& use) { return use.user->is<Transpose>(); }))
    return false;
  const Shape& shape = node.input(0)->shape();
  if (any_unknown(shape) || has_scale_for_each_index(node.result())) return false;
  const Ints present = without_unit_axes(axis_range(0, std::ssize(shape)), shape);

  // Runs of neighbours, in the result's order.
  Ints run_starts;
  Shape run_sizes;
  int64_t expected = -1;
  for (const int64_t axis : without_unit_axes(node.as<Transpose>().order, shape)) {
    const int64_t place = std::ranges::find(present, axis) - present.begin();
    if (place != expected) {
      run_starts.push_back(place);
      run_sizes.emplace_back(1);
    }
    run_sizes.back() = run_sizes.back() * shape[axis];
    expected = place + 1;
  }
  if (run_starts.size() == shape.size()) return false;

  Ints order;
  for (const int64_t start : run_starts)
    order.push_back(std::ranges::count_if(run_starts, [&](int64_t other) { return other < start; }));
  Value* merged = build::reshape(rewriter, node.input(0), permuted(run_sizes, inverse(order)));
  rewriter.replace(node, Reshape{node.result()->shape()}, {build::transpose(rewriter, merged, order)});
  return true;
}

}  // namespace

extern const Pass kMergeTransposes = {
    .name = "merge-transposes",
    .summary = "Joins transposes that follow each other, and lowers the rank of those above 4.",
    .groups = {Group::Simplify},
    .rules = {merge_transpose_pair, lower_transpose_rank},
};

}  // namespace sprat
