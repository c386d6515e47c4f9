#pragma once

#include "formats/c/filters.h"
#include "formats/c/source.h"

// Storing a kernel's packed weights as indices into a palette, without loss. 4-bit weights are a palette of 16.

namespace sprat::c {

struct WeightPalette {
  // Sorted, with 0 for padding. Empty if the weights take a byte each.
  std::vector<int8_t> values;
  // The most that is unpacked at once, unless the user sets the size of the buffer.
  int64_t tile_bytes = 0;
};

// For the weights of an integer layer that are narrower than a byte, or, with `is_expected`, have few values.
WeightPalette palette_of(const Filters& filters, bool is_expected);

// Works on any layout that repeats for each group of channels: the longest stretch of a group that holds only values
// of the palette becomes indices.
class PaletteTiles {
 public:
  // `packed` is tiles of `groups` groups, each of `group_bytes`. Empty if too little would be saved.
  static std::optional<PaletteTiles> of(std::span<const uint8_t> packed, int64_t group_bytes, int64_t groups,
                                        const std::vector<int8_t>& palette);

  int64_t bits() const { return bits_; }
  // Of one tile: a whole number of words.
  int64_t stored_bytes() const;
  std::vector<uint8_t> encode(std::span<const uint8_t> packed) const;
  // A statement that unpacks one tile.
  std::string unpacking(const std::string& to, const std::string& from, Source& source) const;

 private:
  std::vector<int8_t> palette_;
  int64_t bits_ = 0, groups_ = 0, before_ = 0, count_ = 0, after_ = 0;
};

}  // namespace sprat::c
