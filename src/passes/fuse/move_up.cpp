#include <algorithm>

#include "ops/movement.h"
#include "ops/queries.h"
#include "ops/spatial.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

constexpr int kFurthestMove = 4;

// Whether clamping the node's data inputs does the same as clamping its result.
bool commutes_with_clamp(const Node& node) {
  const Activation* own = node.attributes().find<Activation>();
  if (!node.traits().keeps_order || node.results().size() != 1 || node.is<Pad>() || (own != nullptr && !own->is_none()))
    return false;
  return !node.traits().elementwise && same_storage(node.input(0)->type(), node.result()->type());
}

// Whether a clamp of `value` could move up until producers have fused all of it.
bool reaches_fusing_producers(const Value* value, int depth) {
  const Node* producer = sole_producer(value);
  if (producer == nullptr) return false;
  const auto reaches = [&](const Value* input) { return reaches_fusing_producers(input, depth - 1); };
  if (depth > 0 && commutes_with_clamp(*producer) && std::ranges::all_of(data_inputs_of(*producer), reaches))
    return true;
  return producer->results().size() == 1 && can_fuse_activation(*producer);
}

// clamp(max_pool(conv(x)))  ->  max_pool(clamp(conv(x))), and likewise past concatenations and other moves
bool move_clamp_up(Node& node, Rewriter& rewriter) {
  const auto clamp = as_clamp(&node);
  const Node* mover = clamp ? sole_producer(clamp->x) : nullptr;
  const auto reaches = [](const Value* input) { return reaches_fusing_producers(input, kFurthestMove); };
  if (mover == nullptr || !commutes_with_clamp(*mover) || !std::ranges::all_of(data_inputs_of(*mover), reaches))
    return false;
  Values inputs = mover->inputs();
  for (size_t i = 0; i < data_inputs_of(*mover).size(); ++i) inputs[i] = rewriter.add(Clamp{clamp->range}, {inputs[i]});
  rewriter.replace(node, add_like(rewriter, *mover, inputs));
  return true;
}

// Likewise for a scale or shift, past the transpose that follows a layer.
bool move_arithmetic_up(Node& node, Rewriter& rewriter) {
  const auto operation = as_constant_operation(&node);
  const Node* transpose = operation && is_f32(node.result()) ? sole_producer_if<Transpose>(operation->x) : nullptr;
  const Node* layer = transpose != nullptr ? sole_producer(transpose->input(0)) : nullptr;
  if (layer == nullptr || !layer->traits().has_weights || !layer->attributes().find<Activation>()->is_none())
    return false;
  if (operation->kind != BinaryKind::Add && operation->kind != BinaryKind::Mul) return false;
  const Tensor moved = transposed(*operation->constant->constant(), inverse(transpose->as<Transpose>().order));
  if (!values_along(moved, layer->result()->shape(), channel_axis(*layer))) return false;
  Value* result =
      add_like(rewriter, node, {transpose->input(0), rewriter.constant(moved, operation->constant->name())});
  rewriter.replace(node, add_like(rewriter, *transpose, {result}));
  return true;
}

bool is_shrinking_pool(const Node& node) { return node.is<Pool>() && node.as<Pool>().window.stride != Pair{1, 1}; }

bool never_decreases(const Node* node) {
  using enum UnaryKind;
  const Unary* unary = node != nullptr ? node->get_if<Unary>() : nullptr;
  if (unary == nullptr) return false;
  const bool has_slope = unary->kind == LeakyRelu || unary->kind == Elu || unary->kind == HardSigmoid;
  return has_slope ? unary->alpha >= 0 : unary->kind == Sigmoid || unary->kind == Tanh;
}

// max_pool(tanh(x))  ->  tanh(max_pool(x)): fewer elements to activate, and the pool is next to its layer
bool move_pool_above_activation(Node& node, Rewriter& rewriter) {
  if (!is_shrinking_pool(node) || !node.traits().keeps_order || !node.as<Pool>().activation.is_none()) return false;
  const Node* activation = sole_producer(node.input(0));
  if (!never_decreases(activation) || !is_f32(node.result())) return false;
  rewriter.replace(node, add_like(rewriter, *activation, {add_like(rewriter, node, {activation->input(0)})}));
  return true;
}

// pool(concat(conv(x), conv(y)))  ->  concat(pool(conv(x)), pool(conv(y))), so that the large joined tensor never
// exists
bool move_pool_above_concat(Node& node, Rewriter& rewriter, const PassContext& context) {
  const Node* concat =
      context.target.is_microcontroller && is_shrinking_pool(node) ? sole_producer_if<Concat>(node.input(0)) : nullptr;
  if (concat == nullptr || concat->as<Concat>().rescales || concat->as<Concat>().axis != channel_axis(node))
    return false;
  const auto is_from_layer = [](const Value* input) {
    return sole_producer(input) != nullptr && input->producer()->traits().has_weights;
  };
  if (!std::ranges::all_of(concat->inputs(), is_from_layer)) return false;
  Values parts;
  for (Value* input : concat->inputs()) parts.push_back(add_like(rewriter, node, {input}));
  rewriter.replace(node, add_like(rewriter, *concat, parts));
  return true;
}

}  // namespace

extern const Pass kMoveActivationsUp = {
    .name = "move-activations-up",
    .summary = "Moves clamps, scales and shifts up to a producer that can fuse them.",
    .groups = {Group::Fuse},
    .before = {"fold-scale-and-shift", "fuse-activations"},
    .rules = {move_clamp_up, move_arithmetic_up},
};

extern const Pass kMovePoolingUp = {
    .name = "move-pooling-up",
    .summary = "Moves strided pooling above activations and, on microcontrollers, above concatenations.",
    .groups = {Group::Fuse},
    .after = {"fuse-activations"},
    .rules = {move_pool_above_activation, move_pool_above_concat},
};

}  // namespace sprat
