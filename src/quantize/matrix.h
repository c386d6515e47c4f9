#pragma once

#include <functional>

#include "execute/buffers.h"

// The linear algebra of fitting a layer, on the executor's kernels. Sums are taken in a fixed order, so results do not
// depend on the processor or the threads.

namespace sprat {

// A view of row-major floats. Copies share the memory.
class Matrix {
 public:
  Matrix() = default;
  // Of zeros.
  Matrix(int64_t rows, int64_t columns);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t stride() const { return stride_; }
  float* operator[](int64_t row) const { return data_ + row * stride_; }

  Matrix row_range(int64_t first, int64_t count) const;
  // The first must be a multiple of kColumnPadding.
  Matrix column_range(int64_t first, int64_t count) const;
  Matrix copy() const;
  Matrix transposed() const;

 private:
  Bytes memory_;
  float* data_ = nullptr;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t stride_ = 0;
};

// to += factor * from
void add_scaled(const Matrix& to, float factor, const Matrix& from);
// to += a b
void add_product(const Matrix& to, const Matrix& a, const Matrix& b);
// a b^T. If they are one matrix, only the upper triangle is sure to be filled.
Matrix times_transposed(const Matrix& a, const Matrix& b);
// The sum of the products of their elements.
double inner_product(const Matrix& a, const Matrix& b);

// U, with U^T U = H for a positive definite H, of which the upper triangle is read.
class Cholesky {
 public:
  explicit Cholesky(const Matrix& h);

  int64_t size() const { return negated_.rows(); }
  float diagonal(int64_t k) const { return -negated_[k][k]; }
  // Replaces b by H^-1 b.
  void solve(const Matrix& b) const;
  // From the last row to the first: takes U's multiples of the later rows from row k, then calls finish(k).
  void substitute_backwards(const Matrix& rows, const std::function<void(int64_t)>& finish) const;

 private:
  Matrix negated_;
};

}  // namespace sprat
