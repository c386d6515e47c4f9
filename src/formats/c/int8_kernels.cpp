// The layouts here are described beside their kernels, in runtime/.

#include <algorithm>

#include "formats/c/kernel_family.h"
#include "plan/workload.h"
#include "support/error.h"

namespace sprat::c {
namespace {

using plan::align_up;

// out = clamp(zero + round(round((bias + sum of x * w) * multiplier / 2^31) / 2^shift))
struct Channel {
  int32_t bias = 0;
  int32_t multiplier = 0;
  int32_t shift = 1;
};

// A layer in the form that all the tuned kernels compute, with the input's zero point folded into the biases.
struct Int8Layer {
  Tensor weights;
  int64_t depth = 0;
  std::vector<Channel> channels;
  int32_t zero = 0;
  StoredRange range;
  // The largest |sum of x * w| of any channel.
  int64_t largest_sum = 0;
  bool has_lowest_weight = false;

  bool rounds_negatives() const { return range.low < zero; }
  std::string output_arguments() const { return fmt::format("{}, {}, {}", zero, range.low, range.high); }
};

// The kernels double a sum, and need its scale to be small. A channel that breaks these rules is often one that
// training left with tiny weights, so that its sums from `least` to `most` give just two neighbouring outputs. Any
// scale that steps up at the same sum will then do.
std::optional<Channel> as_one_step(const Filters& filters, FixedScale scale, int64_t least, int64_t most,
                                   int64_t bias) {
  const int64_t upper = stored_output(filters, scale, most);
  if (upper - stored_output(filters, scale, least) != 1) return std::nullopt;
  int64_t below = least;
  int64_t first_upper = most;
  while (first_upper - below > 1) {
    const int64_t middle = below + (first_upper - below) / 2;
    (stored_output(filters, scale, middle) == upper ? first_upper : below) = middle;
  }
  const int64_t steps = upper - filters.result.zero_point();
  for (int32_t shift = 16; shift <= 22; ++shift) {
    if (most - least + 4 > int64_t{2} << shift) continue;
    const int64_t moved = bias - first_upper + (2 * steps - 1) * (int64_t{1} << shift) + (steps > 0 ? -1 : 1);
    if (std::abs(moved) < 1 << 30) return Channel{static_cast<int32_t>(moved), 1 << 30, shift};
  }
  return std::nullopt;
}

// Zeroes the weights if they make no difference.
std::optional<Channel> fold_channel(const Filters& filters, int64_t index, FixedScale scale,
                                    std::span<int8_t> weights) {
  const auto [least, most] = sum_range(filters, index);
  int64_t bias = filters.bias ? filters.bias->values<int32_t>()[index] : 0;
  for (const int8_t weight : weights) bias -= int64_t{weight} * filters.input.zero_point();
  const auto fits = [&, below = least - bias, above = most - bias](int64_t start) {
    return start + below > -(1 << 30) && start + above < 1 << 30 && above - below < 1 << 30;
  };
  if (is_small_scale(scale) && fits(bias)) return Channel{static_cast<int32_t>(bias), scale.multiplier, -scale.shift};
  if (scale.shift > 0 || least < INT32_MIN || most > INT32_MAX) return std::nullopt;
  if (const int32_t output = stored_output(filters, scale, least); output == stored_output(filters, scale, most)) {
    std::ranges::fill(weights, 0);
    return Channel{(output - filters.result.zero_point()) * (1 << 21), 1 << 30, 20};
  }
  const std::optional<Channel> step = as_one_step(filters, scale, least, most, bias);
  return step && fits(step->bias) ? step : std::nullopt;
}

std::optional<Int8Layer> fold_layer(const Filters& filters) {
  if (!is_plain_int8(filters)) return std::nullopt;
  const Bytes& stored = filters.weights.bytes();
  Int8Layer layer{.weights = {filters.weights.type(), Bytes::copy_of(stored.data(), stored.size())},
                  .depth = filters.depth(),
                  .zero = filters.result.zero_point(),
                  .range = stored_range(filters.activation, filters.result)};
  const std::vector<FixedScale> scales = scales_of(filters);
  for (int64_t index = 0; index < filters.channels(); ++index) {
    const std::span<int8_t> weights = layer.weights.mutable_values<int8_t>().subspan(index * layer.depth, layer.depth);
    const std::optional<Channel> channel = fold_channel(filters, index, scales[index], weights);
    if (!channel) return std::nullopt;
    layer.channels.push_back(*channel);
    int64_t reach = 0;
    for (const int8_t weight : weights) reach += int64_t{128} * std::abs(weight);
    layer.largest_sum = std::max(layer.largest_sum, reach);
    layer.has_lowest_weight |= std::ranges::min(weights) == INT8_MIN;
  }
  return layer;
}

// One group of channels, with zeros beyond the layer's own channels and depth.
class ChannelGroup {
 public:
  ChannelGroup(const Int8Layer& layer, int64_t first, int64_t end, std::vector<uint8_t>& packed)
      : layer_(layer), weights_(layer.weights.values<int8_t>()), first_(first), end_(end), packed_(packed) {}

  int64_t depth() const { return layer_.depth; }
  int32_t weight(int64_t lane, int64_t k) const {
    return first_ + lane < end_ && k < depth() ? weights_[(first_ + lane) * depth() + k] : 0;
  }
  Channel channel(int64_t lane) const { return first_ + lane < end_ ? layer_.channels[first_ + lane] : Channel{}; }

  void byte(int32_t value) const { packed_.push_back(static_cast<uint8_t>(value)); }
  void halfword(int32_t value) const { append_bytes(packed_, static_cast<int16_t>(value)); }
  // One field of four channels, which are `step` apart.
  void words(int32_t Channel::* field, int32_t factor, int64_t first = 0, int64_t step = 1) const {
    for (int64_t i = 0; i < 4; ++i) append_bytes(packed_, channel(first + i * step).*field * factor);
  }

  void plain_scales() const {
    words(&Channel::bias, 1);
    words(&Channel::multiplier, 1);
    words(&Channel::shift, -1);
  }
  void dsp_scales(int32_t bias_factor) const {
    words(&Channel::bias, bias_factor);
    words(&Channel::multiplier, 1);
    for (int64_t i = 0; i < 4; ++i) append_bytes(packed_, (2 * layer_.zero + 1) * (1 << (channel(i).shift - 1)));
    words(&Channel::shift, 1);
  }

 private:
  const Int8Layer& layer_;
  std::span<const int8_t> weights_;
  int64_t first_, end_;
  std::vector<uint8_t>& packed_;
};

void pack_runs(const ChannelGroup& group, int64_t run, int64_t padded_depth) {
  for (int64_t start = 0; start < padded_depth; start += run) {
    for (int64_t lane = 0; lane < 4; ++lane) {
      for (int64_t k = start; k < start + run; ++k) group.byte(group.weight(lane, k));
    }
  }
  group.plain_scales();
}

void pack_dsp_matmul(const ChannelGroup& group, bool merged) {
  for (int64_t step = 0; step < align_up(group.depth(), 4) / 2; ++step) {
    const int64_t first = step / 2 * 4 + step % 2;
    for (const int64_t lane : {0, 2}) {
      for (const int64_t k : {first, first + 2}) {
        const int32_t even = group.weight(lane, k);
        group.halfword(256 * group.weight(lane + 1, k) + (merged ? even : even & 255));
      }
    }
  }
  group.dsp_scales(2);
}

void pack_dsp_depthwise(const ChannelGroup& group, bool wide) {
  const int32_t factor = wide ? 2 : 1;
  for (int64_t tap = 0; tap + 1 < group.depth(); tap += 2) {
    for (int64_t i = 0; i < 8; ++i) {
      if (wide) {
        group.halfword(2 * group.weight(i / 2, tap + i % 2));
      } else {
        group.byte(group.weight(i / 4 * 2 + i % 2, tap + i / 2 % 2));
      }
    }
  }
  if (group.depth() % 2 == 1) {
    for (const int64_t lane : {0, 2, 1, 3}) group.halfword(factor * group.weight(lane, group.depth() - 1));
  }
  group.dsp_scales(factor);
}

void pack_helium_depthwise(const ChannelGroup& group) {
  for (const int64_t parity : {0, 1}) group.words(&Channel::bias, 1, parity, 2);
  for (int64_t tap = 0; tap < group.depth(); ++tap) {
    for (int64_t lane = 0; lane < 8; ++lane) group.byte(group.weight(lane, tap));
  }
  for (const int64_t parity : {0, 1}) {
    group.words(&Channel::multiplier, 1, parity, 2);
    group.words(&Channel::shift, -1, parity, 2);
  }
}

// What differs between the instruction sets.
struct Variant {
  KernelFamily family;
  std::string macro;
  std::string extra_arguments;
  std::function<void(const ChannelGroup&)> pack;
  // Of the kernel for that many pixels.
  std::function<int64_t(int64_t pixels)> code_bytes;
};

KernelFamily family_of(std::string name, int64_t tile, int64_t overread, double in_tile, double alone) {
  return {.name = std::move(name), .tile = tile, .overread = overread, .cost_in_tile = in_tile, .cost_alone = alone};
}

// The length of an unrolled loop, at most `most`, that leaves the least to do before it. One round is always left.
int64_t best_unroll(int64_t rounds, int64_t most) {
  if (rounds <= most) return most;
  int64_t best = most;
  for (int64_t unroll = most; unroll > most * 3 / 4; --unroll) {
    if ((rounds - 1) % unroll < (rounds - 1) % best) best = unroll;
  }
  return best;
}

// The bytes of the code that rounds and limits one output, beyond the usual.
int64_t extra_store_bytes(const Int8Layer& layer) {
  return (layer.rounds_negatives() ? 4 : 0) + (layer.range.low > -128 ? 10 : 0) + (layer.range.high < 127 ? 10 : 0);
}

Variant dsp_matmul(const Int8Layer& layer, bool small_code) {
  const bool merged = layer.largest_sum < 1 << 23 && !layer.has_lowest_weight;
  const int64_t steps = align_up(layer.depth, 4) / 2;
  const int64_t unroll = best_unroll(steps, small_code ? 4 : 32);
  const int64_t written = steps <= unroll ? steps : (steps - 1) % unroll + 1 + unroll;
  const double depth = 2.0 * static_cast<double>(steps);
  Variant variant{family_of("dsp", 2, 3, (merged ? 0.96 : 1.15) * depth + 10, (merged ? 1.28 : 1.6) * depth + 14),
                  "SPRAT_DSP_MATMUL", fmt::format(", {}, {}", int{merged}, unroll)};
  variant.family.largest_pitch_in_tile = 4000;
  variant.family.scratch_per_pixel = 4 * steps;
  variant.pack = [merged](const ChannelGroup& group) { pack_dsp_matmul(group, merged); };
  variant.code_bytes = [=, store = extra_store_bytes(layer)](int64_t pixels) {
    const int64_t widened = std::min(steps / 2, (unroll + 3) / 4 * 2);
    return written * ((merged ? 16 : 24) + 19 * pixels) + (widened * 15 + 4 * (22 + store)) * pixels + 170;
  };
  return variant;
}

Variant helium_matmul(const Int8Layer& layer, bool small_code) {
  const int64_t runs = align_up(layer.depth, 16) / 16;
  const int64_t unroll = best_unroll(runs, small_code ? 2 : 9);
  const int64_t written = runs <= 2 * unroll ? runs : (runs - 1) % unroll + 1 + unroll;
  const auto per_run = static_cast<double>(runs);
  return {family_of("helium", 3, 15, 1.85 * per_run + 3.1, 2.3 * per_run + 3.8), "SPRAT_HELIUM_MATMUL",
          fmt::format(", {}", unroll), [runs](const ChannelGroup& group) { pack_runs(group, 16, 16 * runs); },
          [written](int64_t pixels) { return pixels == 1 ? 36 * written + 150 : 88 * written + 290; }};
}

Variant matmul_variant(const Int8Layer& layer, const KernelWish& wish) {
  const auto depth = static_cast<double>(layer.depth);
  switch (wish.core.instructions) {
    case InstructionSet::Armv7em: return dsp_matmul(layer, wish.small_code);
    case InstructionSet::Helium: return helium_matmul(layer, wish.small_code);
    case InstructionSet::Armv6m:
      return {family_of("thumb1", 1, 3, 3.7 * depth + 50, 3.7 * depth + 50), "SPRAT_THUMB1_MATMUL", "",
              [](const ChannelGroup& group) { pack_runs(group, 1, align_up(group.depth(), 4)); },
              [](int64_t) { return 520; }};
    default:
      return {family_of("scalar", 4, 0, 2.55 * depth + 14, 3.45 * depth + 18), "SPRAT_SCALAR_MATMUL", "",
              [](const ChannelGroup& group) { pack_runs(group, 1, group.depth()); },
              [](int64_t pixels) { return 340 * pixels + 200; }};
  }
}

Variant depthwise_variant(const Int8Layer& layer, const KernelWish& wish) {
  const int64_t taps = layer.depth;
  const auto cost = [&](double each, double more) { return each * static_cast<double>(taps) + more; };
  if (wish.core.instructions == InstructionSet::Armv7em) {
    // Wide weights save a tenth of the time. For large windows they cost too much flash.
    const bool wide = taps <= 9 && !wish.small_code;
    return {family_of("dsp", 1, 3, 0, cost(2.5, 10)), "SPRAT_DSP_DEPTHWISE", fmt::format(", {}", int{wide}),
            [wide](const ChannelGroup& group) { pack_dsp_depthwise(group, wide); },
            [taps, store = extra_store_bytes(layer)](int64_t) { return 40 * taps + 200 + 4 * store; }};
  }
  if (wish.core.instructions == InstructionSet::Helium) {
    Variant variant{family_of("helium", 1, 7, 0, cost(0.95, 2.5)), "SPRAT_HELIUM_DEPTHWISE", "", pack_helium_depthwise,
                    [taps](int64_t) { return 28 * taps + 170; }};
    variant.family.lanes = 8;
    return variant;
  }
  const bool is_armv6m = wish.core.instructions == InstructionSet::Armv6m;
  return {family_of("scalar", 1, 0, 0, is_armv6m ? cost(7, 45) : cost(4.7, 16)), "SPRAT_SCALAR_DEPTHWISE", "",
          [](const ChannelGroup& group) { pack_runs(group, 1, group.depth()); }, [](int64_t) { return 700; }};
}

}  // namespace

std::optional<KernelFamily> int8_kernels(const Filters& filters, const KernelWish& wish) {
  const std::optional<Int8Layer> layer = fold_layer(filters);
  if (!layer) return std::nullopt;
  const Variant variant = wish.is_depthwise ? depthwise_variant(*layer, wish) : matmul_variant(*layer, wish);

  KernelFamily family = variant.family;
  family.pack = [layer = std::make_shared<const Int8Layer>(*layer), variant](int64_t first, int64_t count,
                                                                             std::vector<uint8_t>& packed) {
    for (int64_t start = first; start < first + count; start += variant.family.lanes) {
      variant.pack(ChannelGroup(*layer, start, first + count, packed));
    }
  };
  family.define = [variant, depth = layer->depth, output = layer->output_arguments(), is_depthwise = wish.is_depthwise](
                      const KernelShape& shape, Source& source) {
    const std::string sizes = is_depthwise ? fmt::format("{}, {}, {}", depth, shape.channels, shape.pitch)
                                           : fmt::format("{}, {}, {}, {}, {}", shape.pixels, depth, shape.pitch,
                                                         shape.channels, shape.out_pitch);
    return source.kernel(variant.macro, sizes + ", " + output + variant.extra_arguments,
                         variant.code_bytes(shape.pixels));
  };
  return family;
}

}  // namespace sprat::c
