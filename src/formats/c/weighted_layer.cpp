// Conv and FullyConnected with constant weights, on the tuned kernels.

#include "formats/c/depthwise_layer.h"
#include "formats/c/product.h"
#include "ops/linear.h"
#include "ops/queries.h"
#include "support/error.h"

namespace sprat::c {
namespace {

std::optional<Slide> slide_of(const Node& node, const Filters& filters, Lowering& lowering) {
  if (node.is<FullyConnected>()) return Slide::over_vectors(node, lowering);
  const auto* conv = node.get_if<Conv>();
  if (conv == nullptr || conv->layout != Layout::ChannelsLast || conv->window.same_padding) return std::nullopt;
  const Type& weights = filters.weights.type();
  return Slide::over_image(node, {weights.size(1), weights.size(2)}, conv->window, lowering);
}

// A faster kernel must save this many cycles for each byte that it adds to the flash.
constexpr double kCyclesForByte = 20;

double price_of(const Layer& layer) { return layer.task.cost + kCyclesForByte * static_cast<double>(layer.flash); }

int64_t groups_of(const Node& node) { return node.is<Conv>() ? node.as<Conv>().groups : 1; }

}  // namespace

std::optional<Layer> weighted_layer(const Node& node, Lowering& lowering) {
  const std::optional<Filters> filters = filters_of(node);
  const std::optional<Slide> slide = filters ? slide_of(node, *filters, lowering) : std::nullopt;
  if (!filters || !slide) return std::nullopt;

  std::optional<Layer> best;
  const auto consider = [&](std::optional<Layer> layer) {
    if (layer && (!best || price_of(*layer) < price_of(*best))) best = std::move(layer);
  };
  if (is_depthwise(node)) {
    consider(taps_layer(*slide, *filters, groups_of(node), lowering));
    consider(strip_layer(*slide, *filters, lowering));
  }
  if (const std::optional<Product> product = Product::cheapest(*slide, *filters, groups_of(node), lowering)) {
    consider(product->layer());
  }
  return best;
}

std::optional<Layer> residual_layer(const Node& node, const Step& addition, Lowering& lowering) {
  const std::optional<Filters> filters = filters_of(node);
  const std::optional<Slide> slide = filters ? slide_of(node, *filters, lowering) : std::nullopt;
  if (!filters || !slide) return std::nullopt;
  std::optional<Product> product = Product::cheapest(*slide, *filters, groups_of(node), lowering);
  const size_t place = addition.operands[0] == node.result() ? 0 : 1;
  const Residual residual{addition, place, lowering.buffer(addition.operands[1 - place])};
  if (!product || !product->absorb(residual, lowering.buffer(addition.result()))) return std::nullopt;
  return product->layer();
}

}  // namespace sprat::c
