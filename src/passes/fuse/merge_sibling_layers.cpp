#include <algorithm>

#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "passes/constants.h"
#include "passes/fuse/layer.h"
#include "passes/match.h"
#include "passes/pass.h"

// One wide convolution and a split in place of several narrow ones. The split is a copy, so this gains only where
// starting an operator costs more than that, or where a concatenation joins the results again.

namespace sprat {
namespace {

bool have_like_rows(const Value* a, const Value* b) {
  const Type& x = a->type();
  const Type& y = b->type();
  if (!std::equal(x.shape.begin() + 1, x.shape.end(), y.shape.begin() + 1, y.shape.end())) return false;
  if (!has_scale_for_each_index(a) || !has_scale_for_each_index(b)) return same_storage(x, y);
  // Runtimes take a single scale for a per-tensor one, which they round differently.
  return x.element == y.element && x.quantization->axis == 0 && y.quantization->axis == 0 &&
         x.quantization->bits == y.quantization->bits && x.size(0) > 1 && y.size(0) > 1;
}

bool can_merge(const Node& a, const Node* b) {
  if (!is_editable_layer(b) || !b->is<Conv>() || groups_of(*b) != 1 || b->input(0) != a.input(0)) return false;
  if (a.attributes() != b->attributes() || !same_storage(a.result()->type(), b->result()->type())) return false;
  if (!have_like_rows(a.input(1), b->input(1))) return false;
  if (a.input(2) == nullptr || b->input(2) == nullptr) return a.input(2) == b->input(2) || is_f32(a.result());
  return have_like_rows(a.input(2), b->input(2));
}

Value* add_merged(Rewriter& rewriter, const std::vector<Node*>& layers) {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  const bool has_bias = std::ranges::any_of(layers, [](const Node* layer) { return layer->input(2) != nullptr; });
  for (const Node* layer : layers) {
    weights.push_back(*layer->input(1)->constant());
    const Value* bias = layer->input(2);
    biases.push_back(bias != nullptr ? *bias->constant()
                                     : Tensor::zeros({ElementType::F32, {weights.back().type().shape[0]}}));
  }
  return add_like(rewriter, *layers[0],
                  {layers[0]->input(0), rewriter.constant(stacked_rows(weights)),
                   has_bias ? rewriter.constant(stacked_rows(biases)) : nullptr});
}

// concat(conv(x, a), conv(x, b))  ->  conv(x, a and b)
bool merge_concatenated_layers(Node& concat, Rewriter& rewriter) {
  if (!concat.is<Concat>() || concat.as<Concat>().rescales) return false;
  std::vector<Node*> layers;
  for (const Value* input : concat.inputs()) {
    Node* layer = sole_producer_if<Conv>(input);
    if (layer == nullptr || !can_merge(layers.empty() ? *layer : *layers[0], layer)) return false;
    layers.push_back(layer);
  }
  if (channel_axis(*layers[0]) != concat.as<Concat>().axis) return false;
  rewriter.replace(concat, add_merged(rewriter, layers));
  return true;
}

bool merge_layers_before_split(Node& node, Rewriter& rewriter, const PassContext& context) {
  if (!context.target.prefers_few_operators || !node.is<Conv>() || !can_merge(node, &node)) return false;
  if (context.options.will_quantize && is_f32(node.result())) return false;
  std::vector<Node*> layers;
  for (const Use& use : node.input(0)->uses()) {
    if (can_merge(node, use.user)) layers.push_back(use.user);
  }
  if (layers.size() < 2) return false;
  std::ranges::sort(layers, {}, &Node::id);

  Shape widths;
  for (const Node* layer : layers) widths.push_back(layer->input(1)->shape()[0]);
  const Values parts = rewriter.add_many(Split{channel_axis(node), widths}, {add_merged(rewriter, layers)});
  for (size_t i = 0; i < layers.size(); ++i) rewriter.replace(*layers[i], parts[i]);
  return true;
}

}  // namespace

extern const Pass kMergeSiblingLayers = {
    .name = "merge-sibling-layers",
    .summary = "Merges convolutions of one input, where they are concatenated or the target prefers few operators.",
    .groups = {Group::Fuse},
    .after = {"fuse-activations", "fold-windows", "remove-dead-channels"},
    .before = {"move-pooling-up"},
    .rules = {merge_concatenated_layers, merge_layers_before_split},
};

}  // namespace sprat
