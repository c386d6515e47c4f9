#include <algorithm>
#include <cmath>

#include "ops/linear.h"
#include "ops/queries.h"
#include "passes/constants.h"
#include "passes/fuse/layer.h"
#include "passes/match.h"
#include "passes/pass.h"

// Batch norm arrives as a product and a sum with constants, so this folds it too.
// Limits: f32 only. Compact weights take a shift after them, but no scale, which would round them again.

namespace sprat {
namespace {

// y = x * scale + shift for each channel. One of the two may be empty.
struct ChannelAffine {
  std::vector<float> scale;
  std::vector<float> shift;
};

std::optional<ChannelAffine> as_channel_affine(const ConstantOperation& operation, int64_t axis) {
  using enum BinaryKind;
  auto values = values_along(*operation.constant->constant(), operation.x->shape(), axis);
  if (!values) return std::nullopt;
  if (operation.kind == Mul) return ChannelAffine{.scale = *values};
  if (operation.kind == Add) return ChannelAffine{.shift = *values};
  if (operation.kind == Sub && operation.constant_is_first)
    return ChannelAffine{std::vector(values->size(), -1.0F), *values};
  return std::nullopt;
}

bool is_float_layer(const Node* node) {
  if (node == nullptr || !node->traits().has_weights || !is_f32(node->result()) || !is_f32(node->input(0)))
    return false;
  const Value* bias = node->input(2);
  return node->input(1)->type().is_static() && (bias == nullptr || (bias->constant() != nullptr && is_f32(bias)));
}

bool has_float_weights(const Node& layer) { return layer.input(1)->constant() != nullptr && is_f32(layer.input(1)); }

// Scaling shared weights copies them, which for a language model's table costs far more than the product does.
bool may_scale_weights(const Node& layer) {
  constexpr int64_t kLargestCopy = 1 << 20;
  const Value* weights = layer.input(1);
  return has_float_weights(layer) && (weights->only_user() != nullptr || weights->type().byte_size() <= kLargestCopy);
}

std::vector<float> float_bias_of(const Node& layer) {
  return layer.input(2) != nullptr ? layer.input(2)->constant()->to_reals()
                                   : std::vector<float>(layer.input(1)->type().size(0));
}

// conv(x, w, b) * s + t  ->  conv(x, w * s, b * s + t)
bool fold_affine_after(Node& node, Rewriter& rewriter) {
  const auto operation = as_constant_operation(&node);
  Node* layer = operation ? sole_producer(operation->x) : nullptr;
  if (!is_float_layer(layer) || !layer->attributes().find<Activation>()->is_none()) return false;
  const auto affine = as_channel_affine(*operation, channel_axis(*layer));
  if (!affine || (!affine->scale.empty() && !may_scale_weights(*layer))) return false;

  std::vector<float> bias = float_bias_of(*layer);
  for (size_t i = 0; i < affine->scale.size(); ++i) bias[i] *= affine->scale[i];
  for (size_t i = 0; i < affine->shift.size(); ++i) bias[i] += affine->shift[i];
  Value* weights = layer->input(1);
  if (!affine->scale.empty())
    weights = successor_of(rewriter, weights, scale_rows(*weights->constant(), affine->scale));
  const bool has_bias = layer->input(2) != nullptr || !affine->shift.empty();

  rewriter.move_to(*layer);
  rewriter.replace(
      node, layer->attributes().with(operation->activation),
      {layer->input(0), weights, has_bias ? successor_of(rewriter, layer->input(2), Tensor::of(bias)) : nullptr});
  return true;
}

// conv(x * s + t, w, b)  ->  conv(x, w * s, b + w . t)
bool fold_affine_before(Node& layer, Rewriter& rewriter) {
  const auto operation =
      layer.inputs().size() > 1 ? as_constant_operation(sole_producer(layer.input(0))) : std::nullopt;
  if (!operation || !operation->activation.is_none() || !is_float_layer(&layer) || !has_float_weights(layer))
    return false;
  const auto affine = as_channel_affine(*operation, channel_axis(layer));
  if (!affine || (!affine->shift.empty() && !reads_only_its_input(layer))) return false;
  if (!affine->scale.empty() && !may_scale_weights(layer)) return false;

  Values inputs = {operation->x, layer.input(1), layer.input(2)};
  const Tensor& weights = *layer.input(1)->constant();
  if (!affine->shift.empty()) {
    std::vector<float> bias = float_bias_of(layer);
    const std::vector<double> response =
        response_to(weights, groups_of(layer), std::vector<double>(affine->shift.begin(), affine->shift.end()));
    for (size_t i = 0; i < bias.size(); ++i) bias[i] = static_cast<float>(bias[i] + response[i]);
    inputs[2] = successor_of(rewriter, inputs[2], Tensor::of(bias));
  }
  if (!affine->scale.empty()) {
    inputs[1] = successor_of(rewriter, inputs[1], scale_input_channels(weights, groups_of(layer), affine->scale));
  }
  rewriter.replace(layer, layer.attributes(), inputs);
  return true;
}

}  // namespace

extern const Pass kFoldScaleAndShift = {
    .name = "fold-scale-and-shift",
    .summary = "Folds batch norm, scales and biases into the weights of the layer before or after them.",
    .groups = {Group::Fuse},
    .after = {"matmul-to-fully-connected"},
    .before = {"fuse-activations"},
    .rules = {fold_affine_after, fold_affine_before},
};

}  // namespace sprat
