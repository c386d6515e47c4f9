// Conv and FullyConnected with constant weights, on the tuned kernels.

#include "formats/c/product.h"
#include "ops/linear.h"
#include "ops/queries.h"
#include "support/error.h"

namespace sprat::c {
namespace {

constexpr int64_t kMostDepthwiseTaps = 128;

std::optional<Slide> slide_of(const Node& node, const Filters& filters, Lowering& lowering) {
  if (node.is<FullyConnected>()) return Slide::over_vectors(node, lowering);
  const auto* conv = node.get_if<Conv>();
  if (conv == nullptr || conv->layout != Layout::ChannelsLast || conv->window.same_padding) return std::nullopt;
  const Type& weights = filters.weights.type();
  const Slide slide = Slide::over_image(node, {weights.size(1), weights.size(2)}, conv->window, lowering);
  if (filters.input.size(0) != 1 && !slide.is_pointwise()) return std::nullopt;
  return slide;
}

// With each input channel's first result, then each one's second, and so on.
Filters sorted_by_copy(Filters filters, int64_t multiplier) {
  const int64_t inputs = filters.channels() / multiplier;
  Ints order;
  for (int64_t at = 0; at < filters.channels(); ++at) order.push_back(at % inputs * multiplier + at / inputs);
  filters.weights = picked_along(filters.weights, 0, order);
  if (filters.bias) filters.bias = picked_along(*filters.bias, 0, order);
  return filters;
}

// With a depth multiplier, the kernel runs that many times, and its results are spread out.
std::optional<Layer> depthwise_layer(const Slide& slide, const Filters& filters, int64_t groups,
                                     const Lowering& lowering) {
  const int64_t multiplier = filters.channels() / groups;
  const int64_t taps = filters.depth();
  const int64_t step = slide.pixel * slide.window.stride[1];
  if (taps > kMostDepthwiseTaps || step > kLargestPitch) return std::nullopt;
  const std::optional<KernelFamily> found =
      cheapest_kernels(sorted_by_copy(filters, multiplier), {lowering.core, true, lowering.wants_small_code()});
  if (!found) return std::nullopt;
  const KernelFamily& family = *found;
  const PackedWeights weights(family, filters.channels(), multiplier, lowering);

  Layer layer{.task = slide.task(weights.parts() == 1 ? 1 : 0), .kernel = "depthwise " + family.name};
  layer.overread = family.overread;
  const auto lanes = static_cast<double>(plan::align_up(weights.channels_in_part(), family.lanes));
  const double each_part = (family.cost_alone + (multiplier > 1 ? 5 : 0)) * lanes + (weights.parts() > 1 ? 60 : 10);
  layer.task.cost = each_part * static_cast<double>(slide.out_pixels() * weights.parts());
  layer.task.cost_in_steps = layer.task.cost + static_cast<double>(slide.out_height * (60 + slide.pixel));
  const int64_t buffer =
      weights.reserve(layer.task, 4 * taps + plan::align_up(slide.pixel, 4) * (multiplier > 1 ? 2 : 1));

  layer.write = [=](const Site& site, Source& source) {
    const std::string kernel = family.define({1, weights.channels_in_part(), step, 0}, source);
    source.count_driver("depthwise", weights.parts() > 1 ? 540 : 420);
    const std::string slice = weights.start_of_part(slide.out_element);
    const std::string starts = multiplier > 1 ? fmt::format("0, part * {}", slide.out_element) : slice + ", " + slice;
    const std::string call = fmt::format("sprat_depthwise_rows(arena, &layer, weights, {}, {});\n", starts,
                                         site.row_range(slide.out_height));
    return fmt::format(
        "static const sprat_depthwise_layer layer = {{\n  .slide = {},\n"
        "  .kernel = {}, .in_parts = {}, .multiplier = {}, .element = {}}};\n{}",
        slide.initializer(site), kernel, int{weights.parts() > 1}, multiplier, slide.out_element,
        weights.for_each_part(call, site.scratch() + buffer, source));
  };
  return layer;
}

int64_t groups_of(const Node& node) { return node.is<Conv>() ? node.as<Conv>().groups : 1; }

}  // namespace

std::optional<Layer> weighted_layer(const Node& node, Lowering& lowering) {
  const std::optional<Filters> filters = filters_of(node);
  const std::optional<Slide> slide = filters ? slide_of(node, *filters, lowering) : std::nullopt;
  if (!filters || !slide) return std::nullopt;

  std::optional<Layer> best;
  if (is_depthwise(node)) best = depthwise_layer(*slide, *filters, groups_of(node), lowering);
  if (const std::optional<Product> product = Product::cheapest(*slide, *filters, groups_of(node), lowering)) {
    Layer layer = product->layer();
    if (!best || layer.task.cost < best->task.cost) best = std::move(layer);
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
