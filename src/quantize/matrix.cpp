#include "quantize/matrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "execute/fast/dense.h"
#include "execute/fast/loops.h"
#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr int64_t kBlockRows = 24;
constexpr int64_t kPanel = PackedMatrix<float>::kPanelColumns;

// to += a b, where a[i][k] is at a + i * row_stride + k * depth_stride.
void accumulate(const Matrix& to, const float* a, int64_t row_stride, int64_t depth_stride, const Matrix& b) {
  if (b.rows() == 0) return;
  multiply(MatrixProduct<float, float>{to.rows(), to.columns(), b.rows(), a, row_stride, depth_stride, b[0], b.stride(),
                                       to[0], to.stride(), to[0], to.stride()});
}

void scale_row(float* row, int64_t count, float factor) {
  loops().binary({{BinaryKind::Mul}, row, 1, &factor, 0}, row, count);
}

}  // namespace

Matrix::Matrix(int64_t rows, int64_t columns)
    // An odd number of cache lines keeps the rows from meeting in the cache.
    : rows_(rows), columns_(columns), stride_((ceil_divide(columns, kColumnPadding) | 1) * kColumnPadding) {
  memory_ = reusable_bytes(rows * stride_ * sizeof(float));
  data_ = reinterpret_cast<float*>(const_cast<uint8_t*>(memory_.data()));
  std::memset(data_, 0, memory_.size());
}

Matrix Matrix::row_range(int64_t first, int64_t count) const {
  Matrix part = *this;
  part.data_ += first * stride_;
  part.rows_ = count;
  return part;
}

Matrix Matrix::column_range(int64_t first, int64_t count) const {
  Matrix part = *this;
  part.data_ += first;
  part.columns_ = count;
  return part;
}

Matrix Matrix::copy() const {
  Matrix result(rows_, columns_);
  for (int64_t row = 0; row < rows_; ++row) std::copy_n((*this)[row], columns_, result[row]);
  return result;
}

Matrix Matrix::transposed() const {
  Matrix result(columns_, rows_);
  for (int64_t top = 0; top < rows_; top += kColumnPadding) {
    const int64_t bottom = std::min(rows_, top + kColumnPadding);
    for (int64_t column = 0; column < columns_; ++column) {
      for (int64_t row = top; row < bottom; ++row) result[column][row] = (*this)[row][column];
    }
  }
  return result;
}

void add_scaled(const Matrix& to, float factor, const Matrix& from) {
  for (int64_t row = 0; row < to.rows(); ++row) loops().add_scaled(factor, from[row], to[row], to.columns());
}

void add_product(const Matrix& to, const Matrix& a, const Matrix& b) {
  constexpr int64_t kDepthAtOnce = 256;
  parallel_ranges(to.columns(), 8 * kPanel, [&](int64_t first, int64_t end) {
    for (int64_t k = 0; k < b.rows(); k += kDepthAtOnce) {
      accumulate(to.column_range(first, end - first), a[0] + k, a.stride(), 1,
                 b.row_range(k, std::min(kDepthAtOnce, b.rows() - k)).column_range(first, end - first));
    }
  });
}

Matrix times_transposed(const Matrix& a, const Matrix& b) {
  constexpr int64_t kFewRows = 32;
  Matrix result(a.rows(), b.rows());
  const bool is_symmetric = a[0] == b[0];
  if (a.rows() < kFewRows || b.rows() < kFewRows / 4) {
    const auto dot = loops().dot;
    for (int64_t i = 0; i < a.rows(); ++i) {
      for (int64_t j = is_symmetric ? i : 0; j < b.rows(); ++j) result[i][j] = dot(a[i], b[j], a.columns());
    }
    return result;
  }
  const int64_t panels = ceil_divide(b.rows(), kPanel);
  parallel_for(panels, [&](size_t task) {
    // The tallest first, so that the threads finish together.
    const int64_t first = (panels - 1 - static_cast<int64_t>(task)) * kPanel,
                  width = std::min(kPanel, b.rows() - first);
    const PackedMatrix<float> packed(b[first], b.columns(), width, 1, b.stride());
    packed.multiply_panel(0,
                          {.rows = is_symmetric ? first + width : a.rows(),
                           .a = a[0],
                           .a_row_stride = a.stride(),
                           .c = result[0] + first,
                           .c_stride = result.stride()},
                          0, b.columns());
  });
  return result;
}

double inner_product(const Matrix& a, const Matrix& b) {
  double sum = 0;
  for (int64_t row = 0; row < a.rows(); ++row) sum += loops().dot(a[row], b[row], a.columns());
  return sum;
}

Cholesky::Cholesky(const Matrix& h) : negated_(h.rows(), h.rows()) {
  const int64_t n = h.rows();
  const Matrix upper = h.copy();
  for (int64_t top = 0; top < n; top += kBlockRows) {
    const int64_t left = top / kColumnPadding * kColumnPadding, height = std::min(kBlockRows, n - top);
    const Matrix rest = upper.column_range(left, n - left);
    accumulate(rest.row_range(top, height), negated_[0] + top, 1, negated_.stride(), rest.row_range(0, top));
    for (int64_t k = top; k < top + height; ++k) {
      accumulate(rest.row_range(k, 1), negated_[top] + k, 1, negated_.stride(), rest.row_range(top, k - top));
      // Rounding could take a pivot to zero or below.
      upper[k][k] = std::max({upper[k][k], 1e-5F * h[k][k], 1e-30F});
      std::fill(upper[k], upper[k] + k, 0.0F);
      scale_row(upper[k] + k, n - k, 1 / std::sqrt(upper[k][k]));
      loops().add_scaled(-1, upper[k] + k, negated_[k] + k, n - k);
    }
  }
}

void Cholesky::solve(const Matrix& b) const {
  parallel_ranges(b.columns(), kPanel, [&](int64_t first, int64_t end) {
    const Matrix part = b.column_range(first, end - first);
    const auto divide = [&](int64_t k) { scale_row(part[k], part.columns(), 1 / diagonal(k)); };
    for (int64_t top = 0; top < size(); top += kBlockRows) {
      const int64_t height = std::min(kBlockRows, size() - top);
      accumulate(part.row_range(top, height), negated_[0] + top, 1, negated_.stride(), part.row_range(0, top));
      for (int64_t k = top; k < top + height; ++k) {
        accumulate(part.row_range(k, 1), negated_[top] + k, 1, negated_.stride(), part.row_range(top, k - top));
        divide(k);
      }
    }
    substitute_backwards(part, divide);
  });
}

void Cholesky::substitute_backwards(const Matrix& rows, const std::function<void(int64_t)>& finish) const {
  for (int64_t end = size(); end > 0; end -= kBlockRows) {
    const int64_t top = std::max<int64_t>(0, end - kBlockRows);
    accumulate(rows.row_range(top, end - top), negated_[top] + end, negated_.stride(), 1,
               rows.row_range(end, size() - end));
    for (int64_t k = end; k-- > top;) {
      accumulate(rows.row_range(k, 1), negated_[k] + k + 1, negated_.stride(), 1, rows.row_range(k + 1, end - k - 1));
      finish(k);
    }
  }
}

}  // namespace sprat
