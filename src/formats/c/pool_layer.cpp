// Pooling, and means of each channel, for int8, int16 and floats.

#include "formats/c/slide.h"
#include "ops/fixed_point.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "support/error.h"

namespace sprat::c {
namespace {

bool has_channel_kernels(const Type& type) {
  return type.element == ElementType::F32 || is_per_tensor(type, ElementType::I8) ||
         is_per_tensor(type, ElementType::I16);
}

// Whether the sum of that many elements, less their zero point, fits 32 bits.
bool can_sum(const Type& type, int64_t count) { return count < (type.element == ElementType::I16 ? 1 << 15 : 1 << 22); }

// Sums each channel, a row at a time if need be, and then stores `output`, an expression of `sum`.
Layer channel_sums_layer(const Node& node, Lowering& lowering, const std::string& output) {
  const Type& type = node.input(0)->type();
  const int64_t rows = Lowering::rows_of(type);
  const int64_t channels = type.size(type.rank() - 1);
  const int64_t pixels = type.element_count() / channels;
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
    source.count_code(channels % 4 == 0 ? 240 : 330);
    source.count_library(type.is_quantized() ? "divide" : "float_divide");
    const bool in_steps = site.in_steps();
    return fmt::format(
        "int8_t *const sums = arena + {0};\n"
        "{1}sprat_fill_words(sums, 0, 4 * {2});\n"
        "sprat_sum_pixels(sums, {3}, {4}, {2}, sizeof({5}));\n"
        "{6}for (int32_t c = 0; c < {2}; ++c) {{\n"
        "  const {7} sum = (({7} *)(void *)sums)[c];\n  (({5} *)(void *)({8}))[c] = ({5}){9};\n}}\n",
        in_steps ? site.carry() : site.scratch(), in_steps ? "if (row == 0) " : "", channels, site.part(input),
        in_steps ? pixels / rows : pixels, type_name(type.element),
        in_steps ? fmt::format("if (row < {}) return 0;\n", rows - 1) : "", type.is_quantized() ? "int32_t" : "float",
        site.whole(result), output);
  };
  return layer;
}

Layer sliding_layer(const Slide& slide, bool averages, const Activation& limits, bool clamps) {
  Layer layer{.task = slide.task(1), .kernel = "pool"};
  layer.task.scratch = layer.task.scratch_in_steps = averages ? 4 * slide.pixel / slide.out_element : 0;
  layer.task.cost = 3.0 * static_cast<double>(slide.out_pixels() * slide.pixel * slide.kernel[0] * slide.kernel[1]);
  layer.task.cost_in_steps = layer.task.cost + 50.0 * static_cast<double>(slide.out_height);
  layer.write = [=](const Site& site, Source& source) {
    source.count_driver("pool", slide.window.is_padded() ? 540 : 340);
    if (averages || slide.out_element == 4) source.count_library(slide.out_element == 4 ? "float_divide" : "divide");
    return fmt::format(
        "static const sprat_pool_layer layer = {{\n  .slide = {},\n"
        "  .element = {}, .averages = {}, .clamps = {}, .low = {}, .high = {}}};\nsprat_pool_rows(arena, &layer, "
        "{});\n",
        slide.initializer(site), slide.out_element, int{averages}, int{clamps}, float_literal(limits.low),
        float_literal(limits.high), site.row_range(slide.out_height));
  };
  return layer;
}

std::optional<Layer> layer_of_pool(const Node& node, const Pool& pool, Lowering& lowering) {
  const Window& window = pool.window;
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  const int64_t count = pool.kernel[0] * pool.kernel[1];
  if (pool.layout != Layout::ChannelsLast || window.same_padding || window.dilation != Pair{1, 1}) return std::nullopt;
  if (!same_storage(input, result) || input.size(0) != 1 || !can_sum(input, count)) return std::nullopt;
  for (const size_t axis : {0, 1}) {
    if (std::max(window.pad_before[axis], window.pad_after[axis]) >= pool.kernel[axis]) return std::nullopt;
  }

  Activation limits = pool.activation;
  bool clamps = !limits.is_none();
  if (result.is_quantized()) {
    const StoredRange range = stored_range(pool.activation, result);
    limits = {static_cast<float>(range.low), static_cast<float>(range.high)};
    clamps = range.low > lowest_of(result.element) || range.high < highest_of(result.element);
  }
  const bool averages = pool.kind == PoolKind::Average;
  if (!averages || window.is_padded() || pool.kernel != Pair{input.size(1), input.size(2)}) {
    return sliding_layer(Slide::over_image(node, pool.kernel, window, lowering), averages, limits, clamps);
  }
  return channel_sums_layer(
      node, lowering,
      result.is_quantized()
          ? fmt::format("sprat_clamp_stored(sprat_rounded_mean(sum, {}), {}, {})", count, limits.low, limits.high)
          : fmt::format("sprat_between(sum / {}, {}, {})", count, float_literal(limits.low),
                        float_literal(limits.high)));
}

std::optional<Layer> layer_of_mean(const Node& node, const Reduce& reduce, Lowering& lowering) {
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  const int64_t channels = input.size(input.rank() - 1);
  const int64_t count = input.element_count() / channels;
  const bool keeps_only_channels = result.element_count() == channels && result.size(result.rank() - 1) == channels;
  if (reduce.kind != ReduceKind::Mean || !keeps_only_channels || !can_sum(input, count)) return std::nullopt;
  if (!result.is_quantized()) return channel_sums_layer(node, lowering, fmt::format("(sum / {})", count));

  const FixedScale scale = mean_scale(input, result, count);
  const int64_t zero = result.zero_point();
  return channel_sums_layer(node, lowering,
                            fmt::format("(sprat_clamp_stored(sprat_rescale_safely(sum - {}, {}, {}), {}, {}) + {})",
                                        count * input.zero_point(), scale.multiplier, scale.shift,
                                        result.lowest() - zero, result.highest() - zero, zero));
}

}  // namespace

std::optional<Layer> pool_layer(const Node& node, Lowering& lowering) {
  if ((!node.is<Pool>() && !node.is<Reduce>()) || node.input(0)->constant() != nullptr) return std::nullopt;
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  if (!has_channel_kernels(input) || !has_channel_kernels(result) || input.element != result.element)
    return std::nullopt;
  if (input.rank() == 0 || input.element_count() == 0 || result.element_count() == 0) return std::nullopt;
  if (const auto* pool = node.get_if<Pool>()) return layer_of_pool(node, *pool, lowering);
  return layer_of_mean(node, node.as<Reduce>(), lowering);
}

}  // namespace sprat::c
