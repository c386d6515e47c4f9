#include "front/normalization.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/axes.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/queries.h"

namespace sprat {
namespace {

constexpr float kMiddleLevel = 128;

bool all_alike(const std::vector<float>& numbers) {
  return std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
}

bool is_zero_point(const std::vector<float>& mean) {
  return all_alike(mean) && mean[0] == std::round(mean[0]) && mean[0] >= 0 && mean[0] <= UINT8_MAX;
}

bool is_f32_constant(const Value* value) {
  return value->constant() != nullptr && value->type().element == ElementType::F32;
}

// Looks through transposes. Returns false if anything else reads the value.
bool find_first_layers(const Value& value, int64_t axis, std::vector<Node*>& layers) {
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    Node& node = *use.user;
    if (const auto* move = node.get_if<Transpose>())
      return find_first_layers(*node.result(), inverse(move->order)[axis], layers);
    layers.push_back(&node);
    return node.is<Conv>() && use.index == 0 && channel_axis(node) == axis && is_f32_constant(node.input(1)) &&
           (node.input(2) == nullptr || is_f32_constant(node.input(2)));
  });
}

void fold_into_layer(Graph& graph, Node& layer, const Normalization& folded) {
  const Type& type = layer.input(1)->type();
  const int64_t outputs = type.size(0), depth = type.size(3), each = type.element_count() / outputs;
  const int64_t outputs_in_group = outputs / layer.as<Conv>().groups;
  std::vector<float> weights = layer.input(1)->constant()->to_reals();
  std::vector<float> bias = layer.input(2) ? layer.input(2)->constant()->to_reals() : std::vector<float>(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    double sum = bias[output];
    for (int64_t i = 0; i < each; ++i) {
      const int64_t channel = output / outputs_in_group * depth + i % depth;
      float& weight = weights[output * each + i];
      weight /= folded.deviation[channel];
      sum -= static_cast<double>(weight) * folded.mean[channel];
    }
    bias[output] = static_cast<float>(sum);
  }
  layer.set_inputs({layer.input(0), graph.add_constant(Tensor::of(type.shape, weights), layer.input(1)->name()),
                    graph.add_constant(Tensor::of(bias), layer.input(2) ? layer.input(2)->name() : "")});
}

}  // namespace

bool Normalization::fits_one_scale() const { return is_zero_point(mean) && all_alike(deviation); }

bool fold_into_first_layers(Graph& graph, const Value& input, int64_t axis, Normalization& normalization) {
  std::vector<Node*> layers;
  if (!find_first_layers(input, axis, layers)) return false;
  // Padding stands for a pixel at the mean, so a padded layer must still see the mean as zero.
  const bool keeps_mean = is_zero_point(normalization.mean);
  if (!keeps_mean &&
      std::ranges::any_of(layers, [](const Node* layer) { return layer->as<Conv>().window.is_padded(); }))
    return false;
  const size_t channels = normalization.mean.size();
  // The weights keep their size, and take only the ratios of the deviations.
  const float common = normalization.deviation[0];
  Normalization folded = {std::vector<float>(channels), normalization.deviation};
  for (size_t c = 0; c < channels; ++c) {
    folded.deviation[c] /= common;
    if (!keeps_mean) folded.mean[c] = (std::exchange(normalization.mean[c], kMiddleLevel) - kMiddleLevel) / common;
    normalization.deviation[c] = common;
  }
  for (Node* layer : layers) fold_into_layer(graph, *layer, folded);
  return true;
}

}  // namespace sprat
