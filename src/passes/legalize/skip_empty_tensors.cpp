// Kernels go wrong on tensors without elements: XNNPACK's layers fail, and a maximum of nothing comes out finite.

#include <algorithm>

#include "ops/folding.h"
#include "ops/linear.h"
#include "passes/legalize/remedy.h"
#include "passes/match.h"

namespace sprat::legalize {
namespace {

bool is_always_empty(const Value* value) { return value->type().is_static() && value->type().element_count() == 0; }

Values empty_constant(const Site& site) { return {site.b.constant(Tensor::zeros(site.result()))}; }

Values reduction_of_nothing(const Site& site) {
  const Tensor nothing = Tensor::zeros(site.x()->type().with_shape({0}));
  const Tensor* const inputs[] = {&nothing};
  const Type result = site.result().with_shape({1});
  const Tensor identity = evaluate(Reduce{site.node.as<Reduce>().kind, {0}}, inputs, {&result, 1})[0];
  return {build::broadcast(site.b, site.b.constant(identity), site.result().shape)};
}

// Sums of no products leave the bias.
Values product_of_nothing(const Site& site) {
  Value* sums = build::filled(site.b, site.result(), 0);
  const auto* layer = site.node.get_if<FullyConnected>();
  if (site.node.input(2) != nullptr) sums = build::add(site.b, sums, site.node.input(2));
  return {layer != nullptr ? activated(site.b, sums, layer->activation) : sums};
}

Remedy diagnose_empty(const Node& node, const Target& /*target*/) {
  if (node.is<Reduce>()) {
    const Type& x = node.input(0)->type();
    const auto is_empty_axis = [&](int64_t axis) { return x.shape[axis] == 0; };
    const bool is_known = (x.is_quantized() ? x.quantization->per_tensor() : x.element == ElementType::F32) &&
                          !any_unknown(node.result()->shape());
    return is_known && std::ranges::any_of(node.as<Reduce>().axes, is_empty_axis) ? reduction_of_nothing : nullptr;
  }
  if (!node.traits().has_weights && !node.is<MatMul>()) return nullptr;
  if (is_always_empty(node.result())) return empty_constant;
  const bool is_float_product = (node.is<FullyConnected>() || node.is<MatMul>()) && is_f32(node.result()) &&
                                (node.input(2) == nullptr || is_f32(node.input(2)));
  return is_float_product && is_always_empty(node.input(0)) && node.result()->type().is_static() ? product_of_nothing
                                                                                                 : nullptr;
}

}  // namespace

extern const LegalizingPass kSkipEmptyTensors = legalizing_pass<diagnose_empty>(
    "skip-empty-tensors", "Replaces reductions and layers that take or give no elements by their known results.");

}  // namespace sprat::legalize
