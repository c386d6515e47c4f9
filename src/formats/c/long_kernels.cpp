// The layouts here are described beside their kernels, in runtime/long.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "formats/c/kernel_family.h"
#include "ops/lowering.h"
#include "ops/weighted_sums.h"
#include "runtime/generic/fixed_point.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {
namespace {

using Scaling = std::array<int32_t, 4>;

struct LongLayer {
  // Less their zero point.
  std::vector<int16_t> weights;
  int64_t depth = 0;
  ElementType weights_element = ElementType::I8;
  int32_t input_zero = 0;
  bool rounds_once = false, shifts = false, has_limits = false;
  std::vector<Scaling> scalings;
  // What a matrix product takes off the weights to store them as int8.
  int32_t weight_offset = 0;
  // A sprat_long_coding.
  std::string coding;

  int64_t weight_size() const { return static_cast<int64_t>(size_of(weights_element)); }
  int16_t weight(int64_t channel, int64_t end, int64_t k, int32_t offset) const {
    return static_cast<int16_t>(channel < end && k < depth ? weights[channel * depth + k] - offset : 0);
  }
  // A kernel's piece, with the code that scales and stores that many outputs.
  Piece with_stores(Piece piece, int64_t stores) const {
    const auto each = [&](bool has) { return has ? stores : 0; };
    piece.features.insert(piece.features.end(), {{"once", each(rounds_once && !shifts)},
                                                 {"twice", each(!rounds_once && !shifts)},
                                                 {"shifts", each(shifts)},
                                                 {"limits", each(has_limits)}});
    return piece;
  }
  void append_scalings(int64_t first, int64_t lanes, int64_t end, std::vector<uint8_t>& packed) const {
    for (int64_t channel = first; channel < first + lanes; ++channel) {
      append_bytes(packed, channel < end ? scalings[channel] : Scaling{});
    }
  }
};

// sprat_rescale_wide, with the product moved up so that the result is in its upper half.
std::optional<Scaling> scaling_that_rounds_once(FixedScale scale, int64_t bias, int64_t reach) {
  if (scale.multiplier == 0) return Scaling{};
  const int32_t shift = std::max(15 - scale.shift, 32);
  const int32_t gain = shift - (15 - scale.shift);
  if (gain > 16 || shift > 61) return std::nullopt;
  const int64_t multiplier = std::min<int64_t>((int64_t{scale.multiplier} + (1 << 15)) >> 16, INT16_MAX) << gain;
  if ((std::abs(static_cast<double>(bias)) + static_cast<double>(reach)) * static_cast<double>(multiplier) > 0x1p61) {
    return std::nullopt;
  }
  const int64_t constant = bias * multiplier + (int64_t{1} << (shift - 1));
  return Scaling{static_cast<int32_t>(constant), static_cast<int32_t>(constant >> 32), static_cast<int32_t>(multiplier),
                 shift - 32};
}

bool has_long_kernels(const Filters& filters) {
  using enum ElementType;
  if (!is_integer_layer(filters)) return false;
  const ElementType input = filters.input.element;
  const ElementType result = filters.result.element;
  const Type& weights = filters.weights.type();
  const Ints& zeros = weights.quantization->zero_points;
  if (std::ranges::count(zeros, zeros[0]) != std::ssize(zeros)) return false;
  const bool is_gate = result == I32 && filters.result.zero_point() == 0;
  // Padding is made of equal bytes.
  if (input == I16)
    return (result == I16 || is_gate) && filters.input.zero_point() == 0 &&
           (weights.element == I8 || weights.element == I16) && zeros[0] == 0;
  if (input == I8) return weights.element == I8 && (result == I8 || result == I16 || is_gate);
  return input == U8 && result == U8 && size_of(weights.element) == 1 && filters.depth() < 1 << 15;
}

std::optional<LongLayer> long_layer(const Filters& filters) {
  const Type& type = filters.weights.type();
  const int64_t zero = type.quantization->zero_points[0];
  const bool rounds_once = has_wide_sums(filters.input, filters.bias ? &filters.bias->type() : nullptr);
  const StoredRange range = stored_range(filters.activation, filters.result);
  const std::vector<FixedScale> scales = scales_of(filters);
  const bool shifts = std::ranges::all_of(scales, [](FixedScale scale) { return scale.multiplier == SPRAT_HALF; });
  LongLayer layer{.depth = filters.depth(),
                  .weights_element = type.element,
                  .input_zero = filters.input.zero_point(),
                  .rounds_once = rounds_once,
                  .shifts = shifts,
                  .has_limits = range.low > filters.result.lowest() || range.high < filters.result.highest()};
  layer.weight_offset = static_cast<int32_t>((type.element == ElementType::U8 ? 128 : 0) - zero);
  layer.coding = fmt::format("{}, {}, {}, {}, {}, {}, {}", stored_format(filters.input.element).value_or(0),
                             stored_format(filters.result.element).value_or(0), int{rounds_once}, int{shifts},
                             filters.result.zero_point(), range.low, range.high);
  for (const int64_t weight : filters.weights.to_ints()) layer.weights.push_back(static_cast<int16_t>(weight - zero));

  const Ints biases = filters.bias ? filters.bias->to_ints() : Ints(filters.channels());
  for (int64_t channel = 0; channel < filters.channels(); ++channel) {
    int64_t bias = biases[channel];
    if (bias < INT64_MIN / 2 || bias > INT64_MAX / 2) return std::nullopt;
    for (int64_t k = 0; k < layer.depth; ++k) {
      bias -= int64_t{layer.weights[channel * layer.depth + k]} * filters.input.zero_point();
    }
    const FixedScale scale = scales[channel];
    const std::optional<Scaling> scaling =
        rounds_once ? scaling_that_rounds_once(scale, bias, layer.depth << (15 + 8 * layer.weight_size()))
                    : Scaling{static_cast<int32_t>(bias), 0, scale.multiplier, scale.shift};
    if (!scaling) return std::nullopt;
    layer.scalings.push_back(*scaling);
    if (shifts && rounds_once) layer.scalings.back()[2] = std::countr_zero(static_cast<uint32_t>((*scaling)[2]));
  }
  return layer;
}

KernelFamily long_depthwise(const std::shared_ptr<const LongLayer>& layer, const Core& core) {
  const double per_tap = core.instructions == InstructionSet::Helium ? 1.75 : 5;
  KernelFamily family{.name = "long", .overread = 6, .cost_alone = per_tap * static_cast<double>(layer->depth) + 50};
  family.pack = [layer](int64_t first, int64_t count, std::vector<uint8_t>& packed) {
    for (int64_t group = first; group < first + count; group += 4) {
      for (int64_t at = 0; at < 4 * layer->depth; ++at) {
        append_bytes(packed, layer->weight(group + at % 4, first + count, at / 4, 0));
      }
      layer->append_scalings(group, 4, first + count, packed);
    }
  };
  family.define = [layer](const KernelShape& shape, Source& source) {
    return source.kernel("SPRAT_LONG_DEPTHWISE",
                         fmt::format("{}, {}, {}, {}", layer->depth, shape.channels, shape.pitch, layer->coding),
                         layer->with_stores({"long_depthwise",
                                             {{"products", (layer->depth % 3 == 0 ? 3 : 1) * stores_of(shape)},
                                              {"loop", shape.channels >= 8},
                                              {"ragged", is_ragged(shape)}}},
                                            stores_of(shape)));
  };
  return family;
}

// Weights that come at run time change only the biases of sums that round twice.
void add_run_time_packing(KernelFamily& family, const std::shared_ptr<const LongLayer>& layer, int64_t run) {
  if (layer->rounds_once && layer->input_zero != 0) return;
  family.pack_at_run_time = [=](const std::string& to, const std::string& from, const std::string& first,
                                const std::string& matrix, Source& source) {
    const bool are_equal = std::ranges::count(layer->scalings, layer->scalings[0]) == std::ssize(layer->scalings);
    std::vector<int32_t> words;
    for (const Scaling& scaling : std::span(layer->scalings).first(are_equal ? 1 : layer->scalings.size())) {
      words.insert(words.end(), scaling.begin(), scaling.end());
    }
    source.count({"pack_long", {{"padded", layer->depth % 8 != 0}}});
    return fmt::format(
        "sprat_pack_long({0}, {1}, {2} + {3} * {4}, {5}, &(const sprat_long_packing){{{6}, {7}, {8}, {3}}});\n", to,
        from, source.constant(Tensor::of(words)), are_equal ? 0 : 4, first, matrix,
        stored_format(layer->weights_element).value_or(0), run, layer->input_zero);
  };
}

KernelFamily long_matmul(const std::shared_ptr<const LongLayer>& layer, bool widens, const Core& core) {
  struct Dot {
    std::string_view macro;
    int64_t run;
    double in_tile, alone;
  };
  const int64_t size = layer->weight_size();
  const Dot dot = core.instructions == InstructionSet::Helium    ? Dot{"SPRAT_HELIUM_LONG_DOT", 8, 0.26, 0.33}
                  : core.instructions == InstructionSet::Armv7em ? Dot{"SPRAT_DSP_LONG_DOT", size, 1.36, 1.85}
                                                                 : Dot{"SPRAT_SCALAR_LONG_DOT", size, 4, 4.5};
  const int64_t padded = round_up(layer->depth, 8);
  KernelFamily family{.name = "long",
                      .tile = core.instructions == InstructionSet::Armv6m ? 1 : 2,
                      .largest_pitch_in_tile = padded < 2000 ? 4000 : 0,
                      .lanes = 2,
                      .scratch_per_pixel = widens ? 2 * padded : 0,
                      .overread = 14,
                      .cost_in_tile = dot.in_tile * static_cast<double>(padded) + 55,
                      .cost_alone = dot.alone * static_cast<double>(padded) + 60};
  family.pack = [=](int64_t first, int64_t count, std::vector<uint8_t>& packed) {
    for (int64_t pair = first; pair < first + count; pair += 2) {
      for (int64_t at = 0; at < 2 * padded; ++at) {
        const int64_t k = at / (2 * dot.run) * dot.run + at % dot.run;
        const int16_t weight = layer->weight(pair + at / dot.run % 2, first + count, k, layer->weight_offset);
        packed.push_back(static_cast<uint8_t>(weight));
        if (size == 2) packed.push_back(static_cast<uint8_t>(weight >> 8));
      }
      layer->append_scalings(pair, 2, first + count, packed);
    }
  };
  add_run_time_packing(family, layer, dot.run);
  family.define = [=](const KernelShape& shape, Source& source) {
    const int64_t pitch = shape.pixels == 1 ? 0 : widens ? padded : shape.pitch / 2;
    const bool is_inlined = dot.macro == "SPRAT_SCALAR_LONG_DOT";
    const int64_t steps = in_fours(dot.run == 8 ? (layer->depth - 1) / 8 : (layer->depth + 3) / 4);
    const Piece dot_code = is_inlined ? Piece{"inlined_dot"}
                                      : Piece{"long_dot", {{"steps", steps}, {"pixel_steps", steps * shape.pixels}}};
    const int64_t terms = !is_inlined ? 0 : size == 2 ? 1 : unrolled(std::min<int64_t>(layer->depth, 256));
    const Piece code{"long_matmul",
                     {{"terms", terms * shape.pixels},
                      {"long_terms", is_inlined && layer->depth > 256 ? shape.pixels : 0},
                      {"wide", size == 2 ? shape.pixels : 0},
                      {"widened", widens ? unrolled(layer->depth) : 0},
                      {"widened_pixels", widens ? shape.pixels - 1 : 0},
                      {"offsets", layer->weight_offset != 0 ? unrolled(layer->depth) : 0},
                      {"loop", shape.channels > 2},
                      {"odd", shape.channels > 2 ? shape.channels % 2 * shape.pixels : 0}}};
    const std::string function =
        source.kernel(dot.macro, fmt::format("{}, {}, {}, {}", shape.pixels, layer->depth, pitch, size), dot_code);
    return source.kernel(
        "SPRAT_LONG_MATMUL",
        fmt::format("{}, {}, {}, {}, {}, {}, {}, {}, {}", function, shape.pixels, layer->depth, shape.pitch,
                    shape.channels, shape.out_pitch, size, layer->weight_offset, layer->coding),
        layer->with_stores(code, shape.pixels * std::min<int64_t>(shape.channels, 2)));
  };
  return family;
}

}  // namespace

std::optional<KernelFamily> long_kernels(const Filters& filters, const KernelWish& wish) {
  if (!has_long_kernels(filters)) return std::nullopt;
  // Depthwise sums have 32 bits.
  if (wish.is_depthwise &&
      (filters.input.element != filters.result.element || filters.weights.type().element == ElementType::I16))
    return std::nullopt;
  std::optional<LongLayer> layer = long_layer(filters);
  if (!layer) return std::nullopt;
  const auto shared = std::make_shared<const LongLayer>(std::move(*layer));
  if (wish.is_depthwise) return long_depthwise(shared, wish.core);
  return long_matmul(shared, filters.input.element != ElementType::I16, wish.core);
}

}  // namespace sprat::c
