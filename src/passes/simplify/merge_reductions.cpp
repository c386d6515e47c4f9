#include <algorithm>

#include "ops/build.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: quantized sums, means and average pools each round in their own way, so they stay as they are.

namespace sprat {
namespace {

// mean(mean(x, a), b)  ->  mean(x, a and b), also with a reshape between that drops the first axes
bool merge_reduction_pair(Node& outer, Rewriter& rewriter) {
  if (!outer.is<Reduce>()) return false;
  const Type& type = outer.result()->type();
  const bool truncates = !is_float(type.element) && outer.as<Reduce>().kind == ReduceKind::Mean;
  if (truncates || (type.is_quantized() && !outer.traits().keeps_order)) return false;
  const Node* squeeze = sole_producer_if<Reshape>(outer.input(0));
  const Node* inner = sole_producer_if<Reduce>(squeeze != nullptr ? squeeze->input(0) : outer.input(0));
  if (inner == nullptr || inner->as<Reduce>().kind != outer.as<Reduce>().kind) return false;
  const std::optional<Ints> sources =
      squeeze != nullptr ? source_axes(*squeeze) : axis_range(0, outer.result()->rank());
  if (!sources) return false;

  Reduce merged = inner->as<Reduce>();
  for (const int64_t axis : permuted(*sources, outer.as<Reduce>().axes)) {
    if (axis >= 0 && !contains(merged.axes, axis)) merged.axes.push_back(axis);
  }
  std::ranges::sort(merged.axes);
  Value* result = rewriter.add(merged, {inner->input(0)});
  rewriter.replace(outer, squeeze != nullptr ? build::reshape(rewriter, result, outer.result()->shape()) : result);
  return true;
}

// A mean may have a scale of its own when it is quantized; a pool must keep its input's.
bool mean_in_place_of_global_pool(Node& node, Rewriter& rewriter) {
  const auto* pool = node.get_if<Pool>();
  if (pool == nullptr || pool->kind != PoolKind::Average || !is_float(node.result()->type().element)) return false;
  const ImageShape image = ImageShape::of(node.input(0)->shape(), pool->layout);
  if (image.height != pool->kernel[0] || image.width != pool->kernel[1]) return false;
  if (pool->window.is_padded() || pool->window.dilation != Pair{1, 1}) return false;
  const Ints axes = pool->layout == Layout::ChannelsLast ? Ints{1, 2} : Ints{2, 3};
  rewriter.replace(
      node, activated(rewriter, rewriter.add(Reduce{ReduceKind::Mean, axes}, {node.input(0)}), pool->activation));
  return true;
}

}  // namespace

extern const Pass kMergeReductions = {
    .name = "merge-reductions",
    .summary = "Joins reductions of one kind, and turns a float global average pool into a mean.",
    .groups = {Group::Simplify},
    .rules = {merge_reduction_pair, mean_in_place_of_global_pool},
};

}  // namespace sprat
