#include "execute/fast/dense.h"

#include <cstring>

#include "execute/fast/routine.h"
#include "execute/fast/strided.h"
#include "ops/linear.h"
#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {

template <class T>
PackedMatrix<T>::PackedMatrix(const T* from, int64_t depth, int64_t columns, int64_t depth_stride,
                              int64_t column_stride)
    : words_(ceil_divide(depth, kPerWord)), columns_(columns), packed_(words_ * round_up(columns, kColumnPadding)) {
  parallel_ranges(panels(), kElementsPerTask / (depth * kPanelColumns), [&](int64_t first, int64_t end) {
    for (int64_t panel = first; panel < end; ++panel) {
      const int64_t used = width(panel), padded = round_up(used, kColumnPadding);
      T* to = reinterpret_cast<T*>(packed_.data() + panel * kPanelColumns * words_);
      const T* source = from + panel * kPanelColumns * column_stride;
      if (used < padded || depth % kPerWord != 0) std::memset(to, 0, words_ * padded * sizeof(Word));
      for (int64_t k = 0; k < depth; ++k) {
        T* row = to + k / kPerWord * padded * kPerWord + k % kPerWord;
        for (int64_t i = 0; i < used; ++i) row[i * kPerWord] = source[k * depth_stride + i * column_stride];
      }
    }
  });
}

template <class T>
void PackedMatrix<T>::multiply_panel(int64_t panel, MatrixProduct<Word, Sum> product, int64_t first_word,
                                     int64_t end_word) const {
  const Activation clamp = product.clamp;
  const Word* a = product.a;
  product.columns = width(panel);
  product.b_stride = round_up(product.columns, kColumnPadding);
  for (int64_t word = first_word; word < end_word; word += product.depth) {
    product.depth = std::min(kWordsAtOnce, end_word - word);
    product.a = a + word * product.a_depth_stride;
    product.b = packed_.data() + panel * kPanelColumns * words_ + word * product.b_stride;
    product.clamp = word + product.depth == end_word ? clamp : Activation{};
    multiply(product);
    product.start = product.c;
    product.start_stride = product.c_stride;
  }
}

template class PackedMatrix<float>;
template class PackedMatrix<int16_t>;

Routine matmul_routine(const Operation& operation) {
  const auto* matmul = operation.attributes.get_if<MatMul>();
  if (matmul == nullptr || !operation.is_float()) return {};
  const Ints a = operation.input(0).sizes(), b = operation.input(1).sizes(), c = operation.result().sizes();
  const int64_t rows = c.end()[-2], columns = c.back(), depth = a.end()[matmul->transpose_a ? -2 : -1];
  const StridedWalk batches = StridedWalk::over_matrices(c, a, b);

  return [=, turned = *matmul](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    constexpr int64_t kRowsPerTask = 96;
    parallel_for(batches.count(), [&](size_t batch) {
      const Pair at = batches.offsets(static_cast<int64_t>(batch));
      const PackedMatrix<float> right(data_of<float>(*inputs[1]) + at[1] * depth * columns, depth, columns,
                                      turned.transpose_b ? 1 : columns, turned.transpose_b ? depth : 1);
      parallel_ranges(rows, kRowsPerTask, [&](int64_t first, int64_t end) {
        const int64_t row_stride = turned.transpose_a ? 1 : depth;
        for (int64_t panel = 0; panel < right.panels(); ++panel) {
          right.multiply_panel(panel,
                               {.rows = end - first,
                                .a = data_of<float>(*inputs[0]) + at[0] * rows * depth + first * row_stride,
                                .a_row_stride = row_stride,
                                .a_depth_stride = turned.transpose_a ? rows : 1,
                                .c = mutable_data_of<float>(results[0]) + (batch * rows + first) * columns +
                                     panel * PackedMatrix<float>::kPanelColumns,
                                .c_stride = columns},
                               0, depth);
        }
      });
    });
  };
}

}  // namespace sprat
