// Conv and FullyConnected with constant weights, on the tuned kernels.

#include "formats/c/depthwise_layer.h"
#include "formats/c/product.h"
#include "ops/linear.h"
#include "ops/queries.h"
#include "support/checked_math.h"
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

// For layers that do not make whole pixels in order: each row goes to scratch, and from there into the sum.
std::optional<Layer> with_sum_by_rows(const Layer& inner, const Residual& residual, plan::BufferId sum,
                                      const Lowering& lowering) {
  // Weights that are read or unpacked again for each row would cost too much.
  constexpr double kMostSlowdown = 1.05;
  if (inner.task.steps == 0 || inner.task.cost_in_steps > kMostSlowdown * inner.task.cost) return std::nullopt;
  const plan::Buffer& buffer = lowering.workload.buffers[sum];
  const int64_t rows = inner.task.steps, pitch = buffer.pitch(), staging = round_up(inner.task.scratch_in_steps, 8);

  Layer layer = inner;
  layer.kernel += " + add";
  plan::Task& task = layer.task;
  task.reads.push_back({residual.addend, plan::RowWindow{}, 0});
  task.writes = {sum};
  task.scratch = task.scratch_in_steps = staging + pitch;
  task.cost_in_steps +=
      residual.addition.cost * static_cast<double>(residual.addition.result()->type().element_count());
  task.cost = task.cost_in_steps;
  layer.write = [=](const Site& site, Source& source) {
    const Site row = site.for_one_row(inner.task.writes[0], site.scratch() + staging);
    std::string text = inner.write(row, source);
    text += fmt::format("{}(arena + {}, {}, {}, {});\n", function_on_runs(residual.addition, residual.place, source),
                        site.scratch() + staging, row.part(residual.addend), row.part(sum), pitch);
    source.count({"sum_of_rows"});
    return site.in_steps() ? text
                           : fmt::format("for (int32_t row = 0; row < {}; ++row) {{\n{}}}\n", rows, indented(text));
  };
  return layer;
}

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
  const plan::BufferId sum = lowering.buffer(addition.result());
  if (product && !is_depthwise(node) && product->absorb(residual, sum)) return product->layer();
  const std::optional<Layer> alone = weighted_layer(node, lowering);
  return alone ? with_sum_by_rows(*alone, residual, sum, lowering) : std::nullopt;
}

}  // namespace sprat::c
