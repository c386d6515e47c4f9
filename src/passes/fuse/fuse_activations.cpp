#include "ops/conversion.h"
#include "ops/fixed_point.h"
#include "ops/queries.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

Node* fusing_producer(const Value* value) {
  Node* producer = sole_producer(value);
  return producer != nullptr && producer->results().size() == 1 && can_fuse_activation(*producer) ? producer : nullptr;
}

// A quantized clamp that changes the scale rounds a second time, so as_clamp leaves it out.
bool fuse_clamp(Node& node, Rewriter& rewriter) {
  const auto clamp = as_clamp(&node);
  Node* producer = clamp ? fusing_producer(clamp->x) : nullptr;
  if (producer == nullptr) return false;
  const Activation range = clamp_after(*producer->attributes().find<Activation>(), clamp->range);
  rewriter.move_to(*producer);
  rewriter.replace(node, producer->attributes().with(range), producer->inputs());
  return true;
}

// A requantize that only moves the zero point becomes the producer's own. One that changes the scale rounds a second
// time, and folding it would change the answers.
bool fuse_zero_point_shift(Node& node, Rewriter& rewriter) {
  Node* producer = node.is<Quantize>() ? fusing_producer(node.input(0)) : nullptr;
  if (producer == nullptr || producer->op().scales(producer->attributes()).kind != ScaleRule::Kind::Free) return false;
  const Type& from = node.input(0)->type();
  const Type& to = node.result()->type();
  if (!from.is_quantized() || has_scale_for_each_index(node.input(0)) || has_scale_for_each_index(node.result()))
    return false;
  if (from.element != to.element || size_of(to.element) != 1 || from.scale() != to.scale()) return false;

  // The old type saturated at its own ends. Where the new one reaches further, the activation must now do that.
  Activation range = *producer->attributes().find<Activation>();
  const StoredRange held = stored_range(range, from);
  const StoredRange reached = stored_range(range, to);
  const int32_t shift = to.zero_point() - from.zero_point();
  if (held.low + shift > reached.high || held.high + shift < reached.low) return false;
  if (held.low + shift > reached.low) range.low = from.scale() * static_cast<float>(held.low - from.zero_point());
  if (held.high + shift < reached.high) range.high = from.scale() * static_cast<float>(held.high - from.zero_point());
  rewriter.move_to(*producer);
  rewriter.replace(node, producer->attributes().with(range), producer->inputs());
  return true;
}

}  // namespace

extern const Pass kFuseActivations = {
    .name = "fuse-activations",
    .summary = "Makes a clamp, or a requantize that does not round, part of the operator before it.",
    .groups = {Group::Fuse},
    .rules = {fuse_clamp, fuse_zero_point_shift},
};

}  // namespace sprat
