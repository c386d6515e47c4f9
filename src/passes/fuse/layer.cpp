#include "passes/fuse/layer.h"

#include "ir/operator.h"
#include "ops/linear.h"
#include "passes/constants.h"

namespace sprat {

int64_t groups_of(const Node& layer) {
  if (const auto* conv = layer.get_if<Conv>()) return conv->groups;
  if (const auto* conv = layer.get_if<TransposedConv>()) return conv->groups;
  return 1;
}

bool reads_only_its_input(const Node& layer) {
  return layer.is<FullyConnected>() || (layer.is<Conv>() && !layer.as<Conv>().window.is_padded());
}

bool is_editable_layer(const Node* node) {
  if (node == nullptr || node->inputs().size() < 2 || !node->traits().has_weights) return false;
  const Value* bias = node->input(2);
  return node->input(1)->constant() != nullptr && !has_block_scales(node->input(1)->type()) &&
         (bias == nullptr || bias->constant() != nullptr);
}

bool is_channelwise_layer(const Node& layer) {
  const Shape& weights = layer.input(1)->shape();
  return layer.is<Conv>() && groups_of(layer) > 1 && weights.front() == groups_of(layer) && weights.back() == 1;
}

Value* successor_of(Builder& builder, const Value* old, Tensor tensor) {
  return builder.constant(std::move(tensor), old != nullptr ? old->name() : "");
}

Values with_rows(Builder& builder, Values inputs, const Ints& rows) {
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) inputs[i] = successor_of(builder, inputs[i], take_along(*inputs[i]->constant(), 0, rows));
  }
  return inputs;
}

Values with_columns(Builder& builder, Values inputs, const Ints& columns) {
  inputs[1] = successor_of(builder, inputs[1], take_along(*inputs[1]->constant(), inputs[1]->rank() - 1, columns));
  return inputs;
}

}  // namespace sprat
