// A transposed convolution, as a plain one for each phase of its stride. The outputs of a phase all use the same taps,
// so no time goes on the zeros between the inputs.

#include <numeric>

#include "formats/c/product.h"
#include "ops/linear.h"
#include "support/checked_math.h"

namespace sprat::c {
namespace {

// Each has code of its own.
constexpr int64_t kMostPhases = 64;

// On one axis, the outputs `first`, `first + stride`, and so on.
struct Phase {
  int64_t outputs = 0;
  // In the order of the inputs that they read.
  Ints taps;
  int64_t dilation = 1;
  int64_t pad = 0;
};

Phase phase_of(const Window& window, size_t axis, int64_t first, int64_t kernel, int64_t outputs) {
  const int64_t stride = window.stride[axis];
  const int64_t dilation = window.dilation[axis];
  Phase phase{.outputs = ceil_divide(outputs - first, stride), .dilation = dilation / std::gcd(dilation, stride)};
  for (int64_t tap = kernel - 1; tap >= 0; --tap) {
    const int64_t distance = first + window.pad_before[axis] - tap * dilation;
    if (distance % stride != 0) continue;
    if (phase.taps.empty()) phase.pad = -distance / stride;
    phase.taps.push_back(tap);
  }
  return phase;
}

// A phase that no tap reaches gets one of zeros.
Filters filters_of_phase(Filters filters, const Phase& down, const Phase& across) {
  const Type& type = filters.weights.type();
  filters.weights = down.taps.empty() || across.taps.empty()
                        ? Tensor::filled(type.with_shape({type.shape[0], 1, 1, type.shape[3]}), 0)
                        : picked_along(picked_along(filters.weights, 1, down.taps), 2, across.taps);
  return filters;
}

}  // namespace

std::optional<Layer> transposed_layer(const Node& node, Lowering& lowering) {
  const auto* conv = node.get_if<TransposedConv>();
  const std::optional<Filters> filters = conv != nullptr ? filters_of(node) : std::nullopt;
  if (!filters || conv->layout != Layout::ChannelsLast || conv->window.same_padding) return std::nullopt;
  const auto [stride_h, stride_w] = conv->window.stride;
  const Type& weights = filters->weights.type();
  const Type& result = filters->result;
  if (stride_h > kMostPhases / stride_w) return std::nullopt;
  if (weights.is_quantized() && !is_integer_layer(*filters)) return std::nullopt;

  Slide image = Slide::over_vectors(node, lowering);
  image.take_sizes(node);
  image.out_image = image.out_pixels() * image.out_pixel;
  Layer layer{.task = {.reads = {{image.input}}, .writes = {image.output}}};
  std::vector<Layer> phases;
  for (int64_t y = 0; y < std::min(stride_h, result.size(1)); ++y) {
    for (int64_t x = 0; x < std::min(stride_w, result.size(2)); ++x) {
      const Phase down = phase_of(conv->window, 0, y, weights.size(1), result.size(1));
      const Phase across = phase_of(conv->window, 1, x, weights.size(2), result.size(2));
      const Filters taps = filters_of_phase(*filters, down, across);
      Slide slide = image;
      slide.kernel = {taps.weights.type().size(1), taps.weights.type().size(2)};
      slide.window = {.dilation = {down.dilation, across.dilation}, .pad_before = {down.pad, across.pad}};
      slide.out_height = down.outputs;
      slide.out_width = across.outputs;
      slide.out_pixel = stride_w * image.out_pixel;
      slide.out_start = (y * result.size(2) + x) * image.out_pixel;
      slide.out_pitch = stride_h * result.size(2) * image.out_pixel;
      const std::optional<Product> product = Product::cheapest(slide, taps, conv->groups, lowering);
      if (!product) return std::nullopt;

      const Layer& phase = phases.emplace_back(product->layer());
      layer.kernel = "transposed " + phase.kernel;
      layer.overread = std::max(layer.overread, phase.overread);
      layer.task.scratch = std::max(layer.task.scratch, phase.task.scratch);
      layer.task.cost += phase.task.cost;
    }
  }
  layer.write = [phases](const Site& site, Source& source) {
    std::string text;
    for (const Layer& phase : phases) text += fmt::format("{{\n{}}}\n", indented(phase.write(site, source)));
    return text;
  };
  return layer;
}

}  // namespace sprat::c
