#pragma once

#include <algorithm>

#include "execute/buffers.h"
#include "execute/fast/tiles.h"

namespace sprat {

// The right-hand side of a product, as panels of columns that the kernel reads in order. For float and int16_t.
template <class T>
class PackedMatrix {
 public:
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  using Word = std::conditional_t<kIsFloat, float, ShortPair>;
  using Sum = std::conditional_t<kIsFloat, float, int32_t>;
  static constexpr int64_t kPerWord = sizeof(Word) / sizeof(T);  // NOLINT(bugprone-sizeof-expression)
  static constexpr int64_t kPanelColumns = 64;
  // Few enough for the cache, and for products of 16 and 8 bits to add up in 32.
  static constexpr int64_t kWordsAtOnce = kIsFloat ? 576 : 128;

  // Element (k, column) is from[k * depth_stride + column * column_stride].
  PackedMatrix(const T* from, int64_t depth, int64_t columns, int64_t depth_stride, int64_t column_stride);

  int64_t words() const { return words_; }
  int64_t panels() const { return (columns_ + kPanelColumns - 1) / kPanelColumns; }
  int64_t width(int64_t panel) const { return std::min(kPanelColumns, columns_ - panel * kPanelColumns); }

  // `product` gives the rows, `a` and `c`; its start and clamp apply to the whole sum over these words of the depth.
  void multiply_panel(int64_t panel, MatrixProduct<Word, Sum> product, int64_t first_word, int64_t end_word) const;

 private:
  int64_t words_;
  int64_t columns_;
  Buffer<Word> packed_;
};

}  // namespace sprat
