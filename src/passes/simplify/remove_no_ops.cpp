#include <algorithm>

#include "ops/conversion.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

bool all_are(const Ints& numbers, int64_t wanted) { return std::ranges::count(numbers, wanted) == std::ssize(numbers); }

// For a node whose one result has the type of its first input.
bool copies_its_input(const Node& node) {
  const Type& type = node.result()->type();
  if (node.is<Cast>() || node.is<Quantize>() || node.is<Reshape>() || node.is<Split>()) return true;
  if (node.is<Concat>()) return node.inputs().size() == 1;
  if (const auto* transpose = node.get_if<Transpose>()) return is_identity(transpose->order);
  if (const auto* pad = node.get_if<Pad>()) return all_are(pad->before, 0) && all_are(pad->after, 0);
  if (const auto* tile = node.get_if<Tile>()) return all_are(tile->repeats, 1);
  if (const auto* slice = node.get_if<Slice>()) {
    return all_are(slice->steps, 1) && slice->starts == Shape(type.rank(), 0);
  }
  if (const auto* pool = node.get_if<Pool>()) {
    return pool->kernel == Pair{1, 1} && pool->window == Window{} && pool->activation.is_none();
  }
  // Equal shapes say enough about the rest, unless a size is unknown.
  if (any_unknown(type.shape)) return false;
  if (node.is<Reduce>()) return !type.is_quantized() || node.traits().keeps_order;
  return node.is<Broadcast>() || node.is<Resize>() || node.is<DepthToSpace>() || node.is<SpaceToDepth>();
}

bool remove_copy(Node& node, Rewriter& rewriter) {
  if (node.input(0) == nullptr || node.results().size() != 1) return false;
  if (node.input(0)->type() != node.result()->type() || !copies_its_input(node)) return false;
  rewriter.replace(node, node.input(0));
  return true;
}

// x + 0, x - 0, x * 1, x / 1 and pow(x, 1). Quantized ones round, so they stay.
bool remove_neutral_operand(Node& node, Rewriter& rewriter) {
  using enum BinaryKind;
  const auto operation = as_constant_operation(&node);
  if (!operation || operation->x->type().is_quantized()) return false;
  if (operation->constant_is_first && !node.traits().commutative) return false;
  const BinaryKind kind = operation->kind;
  const bool adds = kind == Add || kind == Sub;
  if (!adds && kind != Mul && kind != Div && kind != Pow) return false;
  if (uniform_value(operation->constant) != (adds ? 0 : 1)) return false;
  rewriter.replace(node, activated(rewriter, operation->x, operation->activation));
  return true;
}

bool remove_double_negation(Node& node, Rewriter& rewriter) {
  if (!is_unary(&node, UnaryKind::Neg) && !is_unary(&node, UnaryKind::Not)) return false;
  const Node* inner = node.input(0)->producer();
  if (!is_unary(inner, node.as<Unary>().kind) || node.result()->type().is_quantized()) return false;
  rewriter.replace(node, inner->input(0));
  return true;
}

bool remove_decided_select(Node& node, Rewriter& rewriter) {
  const std::optional<double> condition = node.is<Select>() ? uniform_value(node.input(0)) : std::nullopt;
  if (!condition) return false;
  Value* chosen = node.input(*condition != 0 ? 1 : 2);
  if (chosen->type() != node.result()->type() || any_unknown(chosen->shape())) return false;
  rewriter.replace(node, chosen);
  return true;
}

}  // namespace

extern const Pass kRemoveNoOps = {
    .name = "remove-no-ops",
    .summary = "Removes operators that give back their input.",
    .groups = {Group::Simplify},
    .after = {"fold-constants"},
    .rules = {remove_copy, remove_neutral_operand, remove_double_negation, remove_decided_select},
};

}  // namespace sprat
