#include "formats/c/depthwise_layer.h"
#include "formats/c/packed_weights.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {
namespace {

constexpr int64_t kMostDepthwiseTaps = 128;

// With each input channel's first result, then each one's second, and so on.
Filters sorted_by_copy(Filters filters, int64_t multiplier) {
  const int64_t inputs = filters.channels() / multiplier;
  Ints order;
  for (int64_t at = 0; at < filters.channels(); ++at) order.push_back(at % inputs * multiplier + at / inputs);
  filters.weights = picked_along(filters.weights, 0, order);
  if (filters.bias) filters.bias = picked_along(*filters.bias, 0, order);
  return filters;
}

}  // namespace

std::optional<Layer> taps_layer(const Slide& slide, const Filters& filters, int64_t groups, const Lowering& lowering) {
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
  layer.flash = weights.bytes() + 40 * taps;
  layer.overread = family.overread;
  const auto lanes = static_cast<double>(round_up(weights.channels_in_part(), family.lanes));
  const double each_part = (family.cost_alone + (multiplier > 1 ? 5 : 0)) * lanes + (weights.parts() > 1 ? 60 : 10);
  layer.task.cost = each_part * static_cast<double>(slide.images * slide.out_pixels() * weights.parts());
  layer.task.cost_in_steps = layer.task.cost + static_cast<double>(slide.out_height * (60 + slide.pixel));
  const int64_t buffer = weights.reserve(layer.task, 4 * taps + round_up(slide.pixel, 4) * (multiplier > 1 ? 2 : 1));

  layer.write = [=](const Site& site, Source& source) {
    const std::string kernel = family.define({1, weights.channels_in_part(), step, 0}, source);
    const int64_t rows = unrolled_outer(slide.kernel[0]), columns = unrolled(slide.kernel[1]);
    source.count_driver({"taps",
                         {{"rows", rows},
                          {"taps", rows * columns},
                          {"ring_rows", site.is_ring(slide.input) ? rows : 0},
                          {"loops", int{rows < slide.kernel[0]} + int{columns < slide.kernel[1]}},
                          {"in_parts", weights.parts() > 1},
                          {"spread_bytes", multiplier > 1 ? unrolled(slide.pixel / slide.out_element) : 0},
                          {"one_row", slide.out_height == 1 || site.in_steps()},
                          {"narrow_taps", slide.out_width <= 2 ? rows * columns : 0},
                          {"flat_taps", slide.height == 1 ? rows * columns : 0},
                          {"padded_taps", slide.window.is_padded() ? rows * columns : 0}}});
    const std::string slice = weights.start_of_part(slide.out_element);
    const std::string starts = multiplier > 1 ? fmt::format("0, part * {}", slide.out_element) : slice + ", " + slice;
    const std::string call = fmt::format("sprat_depthwise_rows(arena, &layer, weights, {}, {}, {});\n", starts,
                                         slide.image(), site.row_range(slide.out_height));
    return fmt::format(
        "static const sprat_depthwise_layer layer = {{\n  .slide = {},\n"
        "  .kernel = {}, .in_parts = {}, .multiplier = {}, .element = {}}};\n{}",
        slide.initializer(site), kernel, int{weights.parts() > 1}, multiplier, slide.out_element,
        weights.for_each_part(slide.for_each_image(call, source), site.scratch() + buffer, source));
  };
  return layer;
}

}  // namespace sprat::c
