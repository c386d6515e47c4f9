#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "formats/c/filters.h"
#include "formats/c/palette_tiles.h"
#include "formats/c/source.h"

// Choosing a kernel and packing its weights, apart from the loops that call it.

namespace sprat::c {

// Between pixels, in bytes. The assembly's immediate operands hold no more.
inline constexpr int64_t kLargestPitch = 1'000'000;
// Of channels, and of each one's weights.
inline constexpr int64_t kLargestCount = 60'000;

// What a kernel is specialized for.
struct KernelShape {
  int64_t pixels = 1;
  int64_t channels = 0;
  // In bytes, from one pixel to the next.
  int64_t pitch = 0;
  int64_t out_pitch = 0;
  // It does so little of the layer's work that its size matters more than its speed.
  bool is_rare = false;
};

// Of a matrix product. One pixel has no pitch, so more layers can share its kernel.
inline KernelShape tile_shape(int64_t pixels, int64_t channels, int64_t pitch, int64_t out_pitch,
                              bool is_rare = false) {
  return {pixels, channels, pixels > 1 ? pitch : 0, pixels > 1 ? out_pitch : 0, is_rare};
}

// For the size of a kernel that does four channels at a time: how many of them it has code for, whether a shorter group
// follows full ones, and how many there are if that group has code of its own.
inline int64_t lanes_of(const KernelShape& shape) { return std::min<int64_t>(shape.channels, 4); }
inline bool is_ragged(const KernelShape& shape) { return shape.channels > 4 && shape.channels % 4 != 0; }
inline int64_t stores_of(const KernelShape& shape) {
  return lanes_of(shape) + (is_ragged(shape) ? shape.channels % 4 : 0);
}

// Kernels that share one layout of weights.
struct KernelFamily {
  std::string name;
  // The pixels that a matrix product likes to do at once. It can also do one.
  int64_t tile = 1;
  int64_t largest_pitch_in_tile = kLargestPitch;
  // Channels are packed this many at a time.
  int64_t lanes = 4;
  int64_t scratch_per_pixel = 0;
  int64_t overread = 0;
  // The packed weights of `count` channels from `first` on, a whole number of words long.
  std::function<void(int64_t first, int64_t count, std::vector<uint8_t>& packed)> pack;
  // If not empty, a statement that packs weights at run time: from `matrix`, a pointer to a sprat_matrix with the
  // channels from `first` on. The family must have been made for weights of 0, or of 128 if they are uint8.
  std::function<std::string(const std::string& to, const std::string& from, const std::string& first,
                            const std::string& matrix, Source&)>
      pack_at_run_time;
  ElementType packed_as = ElementType::U32;
  std::function<std::string(const KernelShape&, Source&)> define;
  // The cycles, or instructions, for one channel of one pixel: in a full tile, and alone.
  double cost_in_tile = 0;
  double cost_alone = 0;
  WeightPalette palette;
};

struct KernelWish {
  const Core& core;
  bool is_depthwise = false;
  bool small_code = false;
  // A palette may stand for the weights, so each should be one plain byte.
  bool has_palette = false;
};

// Each gives nothing for types or scales that its kernels cannot do exactly.
std::optional<KernelFamily> int8_kernels(const Filters& filters, const KernelWish& wish);
std::optional<KernelFamily> long_kernels(const Filters& filters, const KernelWish& wish);
std::optional<KernelFamily> float_kernels(const Filters& filters, const KernelWish& wish);
std::optional<KernelFamily> cheapest_kernels(const Filters& filters, KernelWish wish);

template <class T>
void append_bytes(std::vector<uint8_t>& bytes, T value) {
  const auto* first = reinterpret_cast<const uint8_t*>(&value);
  bytes.insert(bytes.end(), first, first + sizeof value);
}

}  // namespace sprat::c
