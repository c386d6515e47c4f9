#include "formats/c/palette_tiles.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/checked_math.h"

namespace sprat::c {

WeightPalette palette_of(const Filters& filters, bool is_expected) {
  constexpr size_t kMostValues = 128;
  const Type& type = filters.weights.type();
  if (!is_integer_layer(filters) || type.element != ElementType::I8) return {};
  if (!is_expected && type.quantization->bits == 0) return {};
  std::array<bool, 256> is_used = {true};
  for (const int8_t weight : filters.weights.values<int8_t>()) is_used[static_cast<uint8_t>(weight)] = true;
  WeightPalette palette;
  for (int value = INT8_MIN; value <= INT8_MAX; ++value) {
    if (is_used[static_cast<uint8_t>(value)]) palette.values.push_back(static_cast<int8_t>(value));
  }
  // A layer in several tiles cannot write over its input, which costs about this much RAM.
  palette.tile_bytes =
      std::clamp<int64_t>(std::min(filters.input.byte_size(), filters.result.byte_size()), 1024, 16384);
  return palette.values.size() <= kMostValues ? palette : WeightPalette{};
}

std::optional<PaletteTiles> PaletteTiles::of(std::span<const uint8_t> packed, int64_t group_bytes, int64_t groups,
                                             const std::vector<int8_t>& palette) {
  constexpr int64_t kCallBytes = 64;
  std::array<bool, 256> is_known = {};
  for (const int8_t value : palette) is_known[static_cast<uint8_t>(value)] = true;
  std::vector<bool> holds_others(group_bytes);
  for (size_t at = 0; at < packed.size(); ++at) {
    if (!is_known[packed[at]]) holds_others[at % group_bytes] = true;
  }
  PaletteTiles tiles;
  for (int64_t at = 0, start = 0; at < group_bytes; ++at) {
    if (holds_others[at]) start = at + 1;
    if (const int64_t count = (at + 1 - start) / 2 * 2; count > tiles.count_) {
      tiles.before_ = start;
      tiles.count_ = count;
    }
  }
  tiles.after_ = group_bytes - tiles.before_ - tiles.count_;
  tiles.bits_ = std::max<int64_t>(std::bit_width(palette.size() - 1), 1);
  tiles.groups_ = groups;
  tiles.palette_ = palette;
  const int64_t stored = std::ssize(packed) / (groups * group_bytes) * tiles.stored_bytes();
  if (stored + std::ssize(palette) + kCallBytes >= std::ssize(packed)) return std::nullopt;
  return tiles;
}

int64_t PaletteTiles::stored_bytes() const {
  return round_up(groups_ * (before_ + ceil_divide(count_ * bits_, 8) + after_), 4);
}

std::vector<uint8_t> PaletteTiles::encode(std::span<const uint8_t> packed) const {
  std::array<uint32_t, 256> indices = {};
  for (uint32_t index = 0; index < palette_.size(); ++index) indices[static_cast<uint8_t>(palette_[index])] = index;
  std::vector<uint8_t> stored;
  const uint8_t* from = packed.data();
  for (int64_t group = 1; from != packed.data() + packed.size(); ++group) {
    stored.insert(stored.end(), from, from + before_);
    from += before_;
    uint32_t pending = 0;
    int64_t held = 0;
    for (int64_t i = 0; i < count_; ++i) {
      pending |= indices[*from++] << held;
      for (held += bits_; held >= 8; held -= 8, pending >>= 8) stored.push_back(static_cast<uint8_t>(pending));
    }
    if (held > 0) stored.push_back(static_cast<uint8_t>(pending));
    stored.insert(stored.end(), from, from + after_);
    from += after_;
    if (group % groups_ == 0) stored.resize(round_up(std::ssize(stored), 4));
  }
  return stored;
}

std::string PaletteTiles::unpacking(const std::string& to, const std::string& from, Source& source) const {
  const std::vector<int32_t> shape = {checked_int32(bits_), checked_int32(groups_), checked_int32(before_),
                                      checked_int32(count_), checked_int32(after_)};
  source.count_call("sprat_unpack_tile", 4);
  return fmt::format("SPRAT_ONE_COPY(sprat_unpack_tile)({}, {}, {}, &{}.value);\n", to, from,
                     source.constant(Tensor::of(palette_)), source.record("sprat_palette_tile", shape));
}

}  // namespace sprat::c
