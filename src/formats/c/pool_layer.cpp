// Pooling, and means of each channel, for int8, uint8, int16 and floats.

#include <algorithm>
#include <bit>

#include "formats/c/slide.h"
#include "ops/fixed_point.h"
#include "ops/lowering.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {
namespace {

bool has_channel_kernels(const Type& type) {
  return type.element == ElementType::F32 || is_per_tensor(type, ElementType::I8) ||
         is_per_tensor(type, ElementType::U8) || is_per_tensor(type, ElementType::I16);
}

// Whether the sum of that many elements, less their zero point, fits 32 bits.
bool can_sum(const Type& type, int64_t count) { return count < (type.element == ElementType::I16 ? 1 << 15 : 1 << 22); }

// As runtime/rows/channels.h takes it.
std::string format_of(const Type& type) {
  return type.is_quantized() ? std::to_string(stored_format(type.element).value_or(0)) : "SPRAT_FLOATS";
}

// Sums along the middle axis, a row of an image at a time if need be, and then stores `output`, an expression of `sum`.
Layer channel_sums_layer(const Node& node, const AroundAxis& around, Lowering& lowering, const std::string& output) {
  const Type& type = node.input(0)->type();
  const auto element = static_cast<int64_t>(size_of(type.element));
  // A single channel is summed as four, which the kernels do at once.
  const bool folds = around.inner == 1 && around.size % 4 == 0;
  const int64_t lanes = folds ? 4 : around.inner;
  const int64_t pixels = around.size * around.inner / lanes;
  const int64_t rows = around.outer == 1 && pixels % Lowering::rows_of(type) == 0 ? Lowering::rows_of(type) : 1;
  const plan::BufferId input = lowering.buffer(node.input(0));
  const plan::BufferId result = lowering.buffer(node.result());
  const double cost = 2.0 * static_cast<double>(type.element_count());

  Layer layer{.kernel = "channel sums"};
  layer.task = {.reads = {{input, plan::RowWindow{}, 0}},
                .writes = {result},
                .scratch = 4 * lanes,
                .steps = rows > 1 ? rows : 0,
                .carry = 4 * lanes,
                .cost = cost,
                .cost_in_steps = cost + static_cast<double>(rows * (40 + 5 * lanes))};
  layer.write = [=, node = &node](const Site& site, Source& source) {
    source.count({type.is_quantized() ? "sums" : "float_sums",
                  {{"whole", lanes >= 4},
                   {"loop", lanes >= 8},
                   {"lone_lanes", lanes % 4},
                   {"bytes", element == 1 && lanes >= 4},
                   {"rescales", node->is<Reduce>()},
                   {"items", around.outer > 1},
                   {"divides", (!type.is_quantized() || node->is<Pool>()) &&
                                   !std::has_single_bit(static_cast<uint64_t>(around.size))}}});
    const bool in_steps = site.in_steps();
    const auto start = [&](const std::string& first, int64_t elements) {
      return around.outer > 1 ? fmt::format("{} + item * {}", first, elements * element) : first;
    };
    const std::string_view sum_type = type.is_quantized() ? "int32_t" : "float";
    std::string text =
        fmt::format("{}sprat_fill_words((int8_t *)sums, 0, {});\n", in_steps ? "if (row == 0) " : "", 4 * lanes);
    text +=
        fmt::format("sprat_sum_pixels((int8_t *)sums, {}, {}, {}, {}, {});\n", start(site.part(input), pixels * lanes),
                    in_steps ? pixels / rows : pixels, lanes * element, lanes, format_of(type));
    if (in_steps) text += fmt::format("if (row < {}) return 0;\n", rows - 1);
    text += fmt::format(
        "for (int32_t c = 0; c < {0}; ++c) {{\n  const {1} sum = {2};\n  (({3} *)(void *)({4}))[c] = ({3}){5};\n}}\n",
        around.inner, sum_type, folds ? "sums[0] + sums[1] + sums[2] + sums[3]" : "sums[c]", type_name(type.element),
        start(site.whole(result), around.inner), output);
    if (around.outer > 1)
      text = fmt::format("for (int32_t item = 0; item < {}; ++item) {{\n{}}}\n", around.outer, indented(text));
    return fmt::format("{} *const sums = (void *)(arena + {});\n{}", sum_type, in_steps ? site.carry() : site.scratch(),
                       text);
  };
  return layer;
}

Piece pool_piece(const Slide& slide, bool is_float, bool averages, bool clamps, bool in_steps) {
  const Window& window = slide.window;
  const int64_t channels = slide.pixel / slide.out_element;
  const bool is_power_of_two = std::has_single_bit(static_cast<uint64_t>(slide.kernel[0] * slide.kernel[1]));
  const int64_t words = averages ? 0 : unrolled(slide.pixel / 4);
  return {is_float ? "float_pool" : "pool",
          {{"averages", averages},
           {"maxima", !averages},
           {"clamps", clamps},
           {"divides", averages && (window.is_padded() || (!is_float && !is_power_of_two))},
           {"padded", window.is_padded()},
           {"padded_before", int{window.pad_before[0] > 0} + int{window.pad_before[1] > 0}},
           {"whole", averages && channels >= 4},
           {"lone_lanes", averages ? channels % 4 : 0},
           {"byte_sums", averages && slide.out_element == 1 && channels >= 4},
           {"words", words},
           {"unpadded_words", window.is_padded() ? 0 : words},
           {"bytes", !averages && slide.pixel % 4 != 0},
           {"one_row", slide.out_height == 1 || in_steps}}};
}

Layer sliding_layer(const Slide& slide, const Type& type, bool averages, const Activation& limits, bool clamps) {
  Layer layer{.task = slide.task(1), .kernel = "pool"};
  layer.task.scratch = layer.task.scratch_in_steps = averages ? 4 * slide.pixel / slide.out_element : 0;
  layer.task.cost =
      3.0 * static_cast<double>(slide.images * slide.out_pixels() * slide.pixel * slide.kernel[0] * slide.kernel[1]);
  layer.task.cost_in_steps = layer.task.cost + 50.0 * static_cast<double>(slide.out_height);
  layer.write = [=](const Site& site, Source& source) {
    source.count(pool_piece(slide, !type.is_quantized(), averages, clamps, site.in_steps()));
    const std::string call =
        fmt::format("sprat_pool_rows(arena, &layer, {}, {});\n", slide.image(), site.row_range(slide.out_height));
    return fmt::format(
        "static const sprat_pool_layer layer = {{\n  .slide = {},\n"
        "  .format = {}, .averages = {}, .clamps = {}, .low = {}, .high = {}}};\n{}",
        slide.initializer(site), format_of(type), int{averages}, int{clamps}, float_literal(limits.low),
        float_literal(limits.high), slide.for_each_image(call, source));
  };
  return layer;
}

bool has_empty_window(const Pool& pool, size_t axis, int64_t inputs, int64_t outputs) {
  const int64_t dilation = pool.window.dilation[axis];
  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t start = output * pool.window.stride[axis] - pool.window.pad_before[axis];
    const int64_t tap = start < 0 ? ceil_divide(-start, dilation) : 0;
    if (tap >= pool.kernel[axis] || start + tap * dilation >= inputs) return true;
  }
  return false;
}

// The tensor as [outer, size, inner], if the axes that are reduced make one run in the middle.
std::optional<AroundAxis> around_reduced(const Type& type, const Ints& axes) {
  AroundAxis around;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (is_reduced && around.inner > 1 && type.size(axis) > 1) return std::nullopt;
    (is_reduced ? around.size : around.size > 1 ? around.inner : around.outer) *= type.size(axis);
  }
  return around;
}

std::optional<Layer> layer_of_pool(const Node& node, const Pool& pool, Lowering& lowering) {
  const Window& window = pool.window;
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  const int64_t count = pool.kernel[0] * pool.kernel[1];
  if (pool.layout != Layout::ChannelsLast || window.same_padding) return std::nullopt;
  if (!same_storage(input, result) || !can_sum(input, count)) return std::nullopt;
  for (const size_t axis : {0, 1}) {
    if (has_empty_window(pool, axis, input.size(1 + axis), result.size(1 + axis))) return std::nullopt;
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
    return sliding_layer(Slide::over_image(node, pool.kernel, window, lowering), input, averages, limits, clamps);
  }
  return channel_sums_layer(
      node, {input.size(0), count, input.size(3)}, lowering,
      result.is_quantized()
          ? fmt::format("sprat_clamp_stored(sprat_rounded_mean(sum, {}), {}, {})", count, limits.low, limits.high)
          : fmt::format("sprat_between(sum / {}, {}, {})", count, float_literal(limits.low),
                        float_literal(limits.high)));
}

std::optional<Layer> layer_of_mean(const Node& node, const Reduce& reduce, Lowering& lowering) {
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  const std::optional<AroundAxis> around = around_reduced(input, reduce.axes);
  if (reduce.kind != ReduceKind::Mean || !around || !can_sum(input, around->size)) return std::nullopt;
  // Each result has a sum of four bytes in scratch.
  constexpr int64_t kMostSums = 256;
  if (around->inner > std::max(kMostSums, input.size(input.rank() - 1))) return std::nullopt;
  const int64_t count = around->size;
  if (!result.is_quantized()) return channel_sums_layer(node, *around, lowering, fmt::format("(sum / {})", count));

  const FixedScale scale = mean_scale(input, result, count);
  const int64_t zero = result.zero_point();
  return channel_sums_layer(node, *around, lowering,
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
