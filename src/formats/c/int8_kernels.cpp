// The layouts here are described beside their kernels, in runtime/.

#include <algorithm>

#include "formats/c/int8_layer.h"
#include "formats/c/kernel_family.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {
namespace {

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
    for (int64_t i = 0; i < 4; ++i) append_bytes(packed_, layer_.offset(channel(i)));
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
  for (int64_t step = 0; step < round_up(group.depth(), 4) / 2; ++step) {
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

void pack_paired_depthwise(const ChannelGroup& group) {
  for (const int64_t first : {0, 2, 1, 3}) group.words(&Channel::bias, 1, first, 4);
  for (int64_t tap = 0; tap < group.depth(); ++tap) {
    for (int64_t lane = 0; lane < 16; ++lane) group.byte(group.weight(lane, tap));
  }
  for (const int64_t first : {0, 2, 1, 3}) {
    group.words(&Channel::multiplier, 1, first, 4);
    group.words(&Channel::shift, -1, first, 4);
  }
}

// What differs between the instruction sets.
struct Variant {
  KernelFamily family;
  std::string macro;
  std::string extra_arguments;
  std::function<void(const ChannelGroup&)> pack;
  // A kernel's code without its stores, and how many of those it has.
  std::function<std::pair<Piece, int64_t>(const KernelShape&)> code;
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

std::pair<Piece, int64_t> scalar_matmul_code(int64_t depth, const KernelShape& shape) {
  // It works out all four lanes, even if it stores fewer.
  const int64_t sums = 4 * shape.pixels;
  const int64_t steps = (depth >= 4 ? 4 : 0) + (depth % 4 != 0 ? 1 : 0);
  return {{"scalar_matmul",
           {{"products", steps * sums},
            {"loads", steps * (shape.pixels + 4)},
            {"tail", depth % 4 > 1 ? sums : 0},
            {"loop", shape.channels > 4 ? shape.pixels : 0},
            {"ragged", is_ragged(shape)}}},
          shape.pixels * lanes_of(shape)};
}

Variant dsp_matmul(const Int8Layer& layer, bool small_code, bool has_palette) {
  const bool merged = !has_palette && layer.largest_sum < 1 << 23 && !layer.has_lowest_weight;
  const int64_t steps = round_up(layer.depth, 4) / 2;
  const int64_t unroll = best_unroll(steps, small_code ? 4 : 32);
  const int64_t written = steps <= unroll ? steps : (steps - 1) % unroll + 1 + unroll;
  const double depth = 2.0 * static_cast<double>(steps);
  Variant variant{family_of("dsp", 2, 3, (merged ? 0.96 : 1.15) * depth + 10, (merged ? 1.28 : 1.6) * depth + 14),
                  "SPRAT_DSP_MATMUL", fmt::format(", {}, {}", int{merged}, unroll)};
  variant.family.largest_pitch_in_tile = 4000;
  variant.family.scratch_per_pixel = 4 * steps;
  variant.pack = [merged](const ChannelGroup& group) { pack_dsp_matmul(group, merged); };
  const int64_t batch = (unroll + 3) / 4;
  const int64_t widened = steps / 2 < 2 * batch ? steps / 2 : batch + steps / 2 % batch;
  variant.code = [=](const KernelShape& shape) {
    return std::pair(
        Piece{"dsp_matmul",
              {{"steps", written},
               {"pixel_steps", written * shape.pixels},
               {"unmerged_steps", merged ? 0 : written},
               {"far_steps", std::max<int64_t>(std::min(steps, unroll) - 16, 0) * (written > unroll * 3 / 2 ? 2 : 1)},
               {"widened", widened * shape.pixels},
               {"loops", int{written < steps} + int{widened < steps / 2}}}},
        4 * shape.pixels);
  };
  return variant;
}

Variant helium_matmul(const Int8Layer& layer, bool small_code) {
  const int64_t runs = round_up(layer.depth, 16) / 16;
  const int64_t unroll = best_unroll(runs, small_code ? 2 : 9);
  const int64_t written = runs <= 2 * unroll ? runs : (runs - 1) % unroll + 1 + unroll;
  const auto per_run = static_cast<double>(runs);
  return {family_of("helium", 3, 15, 1.85 * per_run + 3.1, 2.3 * per_run + 3.8), "SPRAT_HELIUM_MATMUL",
          fmt::format(", {}", unroll), [runs](const ChannelGroup& group) { pack_runs(group, 16, 16 * runs); },
          [written, loops = written < runs](const KernelShape& shape) {
            const bool is_tile = shape.pixels > 1;
            return std::pair(Piece{"helium_matmul",
                                   {{"runs", written},
                                    {"tile_runs", is_tile ? written : 0},
                                    {"loops", loops ? 1 + int{is_tile} : 0},
                                    {"ragged", shape.channels % 4 != 0 ? shape.pixels : 0}}},
                             shape.pixels);
          }};
}

Variant matmul_variant(const Int8Layer& layer, const KernelWish& wish) {
  const auto depth = static_cast<double>(layer.depth);
  switch (wish.core.instructions) {
    case InstructionSet::Armv7em: return dsp_matmul(layer, wish.small_code, wish.has_palette);
    case InstructionSet::Helium: return helium_matmul(layer, wish.small_code);
    case InstructionSet::Armv6m:
      return {family_of("thumb1", 1, 3, 3.7 * depth + 50, 3.7 * depth + 50), "SPRAT_THUMB1_MATMUL", "",
              [](const ChannelGroup& group) { pack_runs(group, 1, round_up(group.depth(), 4)); },
              [](const KernelShape& shape) {
                return std::pair(Piece{"thumb1_matmul", {{"loop", shape.channels > 4}, {"ragged", is_ragged(shape)}}},
                                 lanes_of(shape));
              }};
    default:
      return {family_of("scalar", 4, 0, 2.55 * depth + 14, 3.45 * depth + 18), "SPRAT_SCALAR_MATMUL", "",
              [](const ChannelGroup& group) { pack_runs(group, 1, group.depth()); },
              [count = layer.depth](const KernelShape& shape) { return scalar_matmul_code(count, shape); }};
  }
}

// Sixteen lanes do more in each instruction than eight, but more of them may be idle.
Variant helium_depthwise(const Int8Layer& layer) {
  const int64_t taps = layer.depth;
  const auto count = static_cast<double>(taps);
  Variant eight{family_of("helium", 1, 7, 0, 0.94 * count + 2.5), "SPRAT_HELIUM_DEPTHWISE", "", pack_helium_depthwise,
                [taps](const KernelShape& shape) {
                  return std::pair(Piece{"helium_depthwise", {{"taps", taps}, {"ragged", shape.channels % 8 != 0}}}, 1);
                }};
  Variant sixteen{
      family_of("helium paired", 1, 15, 0, (taps <= 9 ? 0.6 : 0.69) * count + 2.3), "SPRAT_HELIUM_PAIRED_DEPTHWISE", "",
      pack_paired_depthwise, [taps](const KernelShape& shape) {
        return std::pair(
            Piece{"paired_depthwise",
                  {{"taps", taps}, {"pointers", taps <= 9 ? taps : 0}, {"ragged", shape.channels % 16 != 0}}},
            1);
      }};
  eight.family.lanes = 8;
  sixteen.family.lanes = 16;
  const auto cost = [&](const KernelFamily& family) {
    return family.cost_alone * static_cast<double>(round_up(std::ssize(layer.channels), family.lanes));
  };
  return !layer.has_lowest_weight && cost(sixteen.family) < cost(eight.family) ? sixteen : eight;
}

Variant depthwise_variant(const Int8Layer& layer, const KernelWish& wish) {
  const int64_t taps = layer.depth;
  const auto cost = [&](double each, double more) { return each * static_cast<double>(taps) + more; };
  if (wish.core.instructions == InstructionSet::Armv7em) {
    // Wide weights save a tenth of the time. For large windows they cost too much flash.
    const bool wide = taps <= 9 && !wish.small_code && !wish.has_palette;
    return {family_of("dsp", 1, 3, 0, cost(2.5, 11)), "SPRAT_DSP_DEPTHWISE", fmt::format(", {}", int{wide}),
            [wide](const ChannelGroup& group) { pack_dsp_depthwise(group, wide); },
            [taps, wide](const KernelShape& shape) {
              return std::pair(Piece{"dsp_depthwise",
                                     {{"pairs", taps / 2},
                                      {"odd", taps % 2},
                                      {"narrow_pairs", wide ? 0 : taps / 2},
                                      {"ragged", shape.channels % 4 != 0}}},
                               4);
            }};
  }
  if (wish.core.instructions == InstructionSet::Helium) return helium_depthwise(layer);
  const bool is_armv6m = wish.core.instructions == InstructionSet::Armv6m;
  return {family_of("scalar", 1, 0, 0, is_armv6m ? cost(10, 45) : cost(5.3, 16)), "SPRAT_SCALAR_DEPTHWISE", "",
          [](const ChannelGroup& group) { pack_runs(group, 1, group.depth()); },
          [batch = taps % 3 == 0 ? 3 : 1](const KernelShape& shape) {
            return std::pair(Piece{"scalar_depthwise",
                                   {{"products", batch * stores_of(shape)},
                                    {"loop", shape.channels >= 8},
                                    {"ragged", is_ragged(shape)}}},
                             stores_of(shape));
          }};
}

}  // namespace

std::optional<KernelFamily> int8_kernels(const Filters& filters, const KernelWish& wish) {
  const std::optional<Int8Layer> layer = fold_layer(filters);
  if (!layer || (wish.is_depthwise && filters.result.element != ElementType::I8)) return std::nullopt;
  const Variant variant = wish.is_depthwise ? depthwise_variant(*layer, wish) : matmul_variant(*layer, wish);

  // How far a matrix product is unrolled makes no difference to its weights.
  const Variant compact =
      wish.is_depthwise ? variant : matmul_variant(*layer, {wish.core, false, true, wish.has_palette});

  KernelFamily family = variant.family;
  const auto shared = std::make_shared<const Int8Layer>(*layer);
  family.pack = [layer = shared, variant](int64_t first, int64_t count, std::vector<uint8_t>& packed) {
    for (int64_t start = first; start < first + count; start += variant.family.lanes) {
      variant.pack(ChannelGroup(*layer, start, first + count, packed));
    }
  };
  family.define = [variant, compact, layer = shared, depth = layer->depth, is_depthwise = wish.is_depthwise](
                      const KernelShape& shape, Source& source) {
    const std::string sizes = is_depthwise ? fmt::format("{}, {}, {}", depth, shape.channels, shape.pitch)
                                           : fmt::format("{}, {}, {}, {}, {}", shape.pixels, depth, shape.pitch,
                                                         shape.channels, shape.out_pitch);
    const Variant& chosen = shape.is_rare ? compact : variant;
    const auto [piece, stores] = chosen.code(shape);
    return source.kernel(chosen.macro, sizes + ", " + layer->output_arguments() + chosen.extra_arguments,
                         layer->with_stores(piece, stores));
  };
  return family;
}

}  // namespace sprat::c
