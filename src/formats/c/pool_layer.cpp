// int8 pooling, and means over a whole image.

#include "formats/c/slide.h"
#include "ops/fixed_point.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// Sums each channel, a row at a time if need be, and then stores `output`, an expression of sums[c].
Layer whole_image_layer(const Node& node, Lowering& lowering, const std::string& output) {
  const Type& type = node.input(0)->type();
  const int64_t rows = type.size(1);
  const int64_t width = type.size(2);
  const int64_t channels = type.size(3);
  const plan::BufferId input = lowering.buffer(node.input(0));
  const plan::BufferId result = lowering.buffer(node.result());
  const double cost = 2.0 * static_cast<double>(type.element_count());

  Layer layer{.kernel = "channel sums"};
  layer.task = {.reads = {{input, plan::RowWindow{}, 0}},
                .writes = {result},
                .scratch = 4 * channels,
                .steps = rows > 1 ? rows : 0,
                .carry = 4 * channels,
                .cost = cost,
                .cost_in_steps = cost + static_cast<double>(rows * (40 + 5 * channels))};
  layer.write = [=](const Site& site, Source& source) {
    source.count_code(400);
    const bool in_steps = site.in_steps();
    return fmt::format(
        "int32_t *const sums = (int32_t *)(void *)(arena + {0});\n"
        "{1}sprat_fill_words((int8_t *)sums, 0, 4 * {2});\n"
        "sprat_sum_pixels(sums, {3}, {4}, {2});\n"
        "{5}for (int32_t c = 0; c < {2}; ++c) arena[{6} + c] = {7};\n",
        in_steps ? site.carry() : site.scratch(), in_steps ? "if (row == 0) " : "", channels, site.part(input),
        in_steps ? width : rows * width, in_steps ? fmt::format("if (row < {}) return 0;\n", rows - 1) : "",
        site.offset(result), output);
  };
  return layer;
}

Layer sliding_layer(const Slide& slide, bool averages, StoredRange range) {
  Layer layer{.task = slide.task(1), .kernel = "pool"};
  layer.task.scratch = layer.task.scratch_in_steps = averages ? 4 * slide.pixel : 0;
  layer.task.cost = 3.0 * static_cast<double>(slide.out_pixels() * slide.pixel * slide.kernel[0] * slide.kernel[1]);
  layer.task.cost_in_steps = layer.task.cost + 50.0 * static_cast<double>(slide.out_height);
  layer.write = [=](const Site& site, Source& source) {
    source.count_driver("pool", 550);
    return fmt::format(
        "static const sprat_pool_layer layer = {{\n  {},\n  {}, {}, {}}};\nsprat_pool_rows(arena, &layer, {});\n",
        slide.initializer(site), int{averages}, range.low, range.high, site.row_range(slide.out_height));
  };
  return layer;
}

std::optional<Layer> layer_of_pool(const Node& node, const Pool& pool, Lowering& lowering) {
  const Window& window = pool.window;
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  if (pool.layout != Layout::ChannelsLast || window.same_padding || window.dilation != Pair{1, 1}) return std::nullopt;
  if (!same_storage(input, result)) return std::nullopt;
  for (const size_t axis : {0, 1}) {
    if (std::max(window.pad_before[axis], window.pad_after[axis]) >= pool.kernel[axis]) return std::nullopt;
  }

  const StoredRange range = stored_range(pool.activation, result);
  const bool averages = pool.kind == PoolKind::Average;
  if (averages && !window.is_padded() && pool.kernel == Pair{input.size(1), input.size(2)}) {
    return whole_image_layer(node, lowering,
                             fmt::format("sprat_clamped_byte(sprat_rounded_mean(sums[c], {}), {}, {})",
                                         pool.kernel[0] * pool.kernel[1], range.low, range.high));
  }
  return sliding_layer(Slide::over_image(node, pool.kernel, window, lowering), averages, range);
}

}  // namespace

std::optional<Layer> pool_layer(const Node& node, Lowering& lowering) {
  const auto* pool = node.get_if<Pool>();
  const auto* reduce = node.get_if<Reduce>();
  if ((pool == nullptr && reduce == nullptr) || node.input(0)->constant() != nullptr) return std::nullopt;
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  if (!is_per_tensor(input, ElementType::I8) || !is_per_tensor(result, ElementType::I8)) return std::nullopt;
  if (input.rank() != 4 || input.size(0) != 1 || input.element_count() == 0 || result.element_count() == 0) return {};
  if (pool != nullptr) return layer_of_pool(node, *pool, lowering);

  const int64_t count = input.size(1) * input.size(2);
  if (reduce->kind != ReduceKind::Mean || reduce->axes != Ints{1, 2} || count >= 1 << 22) return std::nullopt;
  const FixedScale scale = mean_scale(input, result, count);
  return whole_image_layer(node, lowering,
                           fmt::format("sprat_clamped_byte(sprat_requantize(sums[c] - {}, {}, {}) + {}, -128, 127)",
                                       count * input.zero_point(), scale.multiplier, scale.shift, result.zero_point()));
}

}  // namespace sprat::c
