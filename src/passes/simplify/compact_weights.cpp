#include "passes/simplify/compact_weights.h"

#include <algorithm>

#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

// Up to this size, a conversion in every run costs more than the bytes it saves.
constexpr int64_t kMostElementsWidened = 4096;

bool can_stay_compact(const Type& weights) {
  if (!weights.is_quantized()) return true;
  const Quantization& scales = *weights.quantization;
  return size_of(weights.element) == 1 &&
         (scales.block_size > 0 ? scales.axis == weights.rank() - 1 : scales.axis <= 0);
}

// conv(x, dequantize(w))  ->  conv(x, w)
bool use_compact_weights(Node& node, Rewriter& rewriter) {
  Value* compact = node.inputs().size() > 1 ? compact_source(node.input(1)) : nullptr;
  if (compact == nullptr || !node.traits().has_weights || !can_stay_compact(compact->type())) return false;
  Values inputs = node.inputs();
  inputs[1] = compact;
  rewriter.replace(node, node.attributes(), inputs);
  return true;
}

// transpose(dequantize(w))  ->  dequantize(transpose(w)), and likewise for a reshape
bool rearrange_before_widening(Node& node, Rewriter& rewriter) {
  if (!node.is<Transpose>() && !node.is<Reshape>()) return false;
  const Value* compact = compact_source(node.input(0));
  if (compact == nullptr || has_block_scales(compact->type()) || !node.result()->type().is_static()) return false;
  const std::optional<Tensor> moved = node.is<Transpose>()
                                          ? transposed(*compact->constant(), node.as<Transpose>().order)
                                          : reshaped(*compact->constant(), node.result()->shape());
  if (!moved) return false;
  rewriter.replace(node, add_like(rewriter, *node.input(0)->producer(), {rewriter.constant(*moved, compact->name())}));
  return true;
}

// ONNX's runtimes compute an operator in integers only if all its inputs come from DequantizeLinear.
bool is_in_quantized_group(const Use& use) {
  return std::ranges::any_of(use.user->inputs(), [](const Value* input) {
    return input != nullptr && input->producer_if<Dequantize>() != nullptr && compact_source(input) == nullptr;
  });
}

bool widen_small_constant(Node& node, Rewriter& rewriter, const PassContext& context) {
  const Value* compact = node.results().size() == 1 ? compact_source(node.result()) : nullptr;
  if (compact == nullptr) return false;
  const auto is_bias = [](const Use& use) { return use.index == 2 && use.user->traits().has_weights; };
  const auto may_become_weights = [&](const Use& use) {
    return use.index == 1 && use.user->is<MatMul>() && compact->rank() == 2 &&
           use.user->input(0)->constant() == nullptr;
  };
  const std::vector<Use>& uses = node.result()->uses();
  if (context.target.format == Format::Onnx && std::ranges::any_of(uses, is_in_quantized_group)) return false;
  const bool is_small = compact->type().element_count() <= kMostElementsWidened;
  if (!std::ranges::all_of(uses, is_bias) && (!is_small || std::ranges::any_of(uses, may_become_weights))) return false;
  rewriter.replace(node, rewriter.constant(Tensor::of(compact->shape(), compact->constant()->to_reals())));
  return true;
}

}  // namespace

Value* compact_source(const Value* value) {
  const Node* widening = value != nullptr ? value->producer() : nullptr;
  if (widening == nullptr || !is_f32(value) || (!widening->is<Dequantize>() && !widening->is<Cast>())) return nullptr;
  Value* source = widening->input(0);
  const ElementType element = source->type().element;
  const bool is_compact = widening->is<Dequantize>() || element == ElementType::F16 || element == ElementType::BF16;
  return is_compact && source->constant() != nullptr ? source : nullptr;
}

extern const Pass kKeepWeightsCompact = {
    .name = "keep-weights-compact",
    .summary = "Gives quantized and 16-bit weights straight to their float operator.",
    .groups = {Group::Simplify},
    .before = {"fold-constants"},
    .rules = {use_compact_weights, rearrange_before_widening},
};

extern const Pass kWidenSmallConstants = {
    .name = "widen-small-constants",
    .summary = "Turns biases and other small quantized or 16-bit constants into floats.",
    .groups = {Group::Simplify},
    .after = {"keep-weights-compact"},
    .before = {"fold-constants"},
    .rules = {widen_small_constant},
};

}  // namespace sprat
