#include "formats/tflite/sparse.h"

#include <cstring>

#include "ir/axes.h"
#include "support/checked_math.h"

namespace sprat::tflite {
namespace {

// A few bytes can describe a huge tensor of zeros.
constexpr int64_t kMostDenseBytes = int64_t{1} << 28;

class Densifier {
 public:
  Densifier(const Type& type, const Sparsity& sparsity, const Bytes& values)
      : sparsity_(sparsity), values_(values), width_(size_of(type.element)) {
    measure_levels(type.sizes());
    if (type.byte_size() > kMostDenseBytes) unsupported("a sparse tensor is larger than 256 MiB when dense");
    dense_ = Tensor::zeros(type);
    if (type.element_count() > 0) visit(0, 0, 0);
  }

  const Tensor& dense() const { return dense_; }

 private:
  // Finds the size and the stride of each of the tensor's axes, counted in blocks, and of each axis of a block.
  void measure_levels(const Ints& shape) {
    const size_t count = shape.size() + sparsity_.block_axes.size();
    if (count > 2 * kMaxRank || sparsity_.order.size() != count || sparsity_.levels.size() != count ||
        !is_permutation(sparsity_.order)) {
      malformed("a sparse tensor's levels do not fit its rank");
    }
    sizes_ = shape;
    strides_ = strides_of(shape);
    const Ints level_of_axis = inverse(sparsity_.order);
    for (const int64_t block_axis : sparsity_.block_axes) {
      const int64_t axis = normalize_axis(block_axis, std::ssize(shape));
      const int64_t block = sparsity_.levels[level_of_axis[sizes_.size()]].size;
      if (block < 1 || sizes_[axis] % block != 0) malformed("a sparse tensor's blocks do not fit its shape");
      const int64_t stride = strides_[axis];
      sizes_.push_back(block);
      strides_.push_back(stride);
      sizes_[axis] /= block;
      strides_[axis] *= block;
    }
  }

  // `entry` counts the stored entries of the level above, and `place` is an index into the dense tensor.
  void visit(size_t depth, int64_t entry, int64_t place) {
    if (depth == sparsity_.levels.size()) {
      if ((entry + 1) * width_ > values_.size()) malformed("a sparse tensor has too few values");
      std::memcpy(static_cast<char*>(dense_.mutable_data()) + place * width_, values_.data() + entry * width_, width_);
      return;
    }
    const SparseLevel& level = sparsity_.levels[depth];
    const int64_t size = sizes_[sparsity_.order[depth]];
    const int64_t stride = strides_[sparsity_.order[depth]];
    if (!level.is_sparse) {
      for (int64_t i = 0; i < size; ++i) visit(depth + 1, entry * size + i, place + i * stride);
      return;
    }
    if (entry + 1 >= std::ssize(level.segments)) malformed("a sparse tensor has too few segments");
    const int64_t first = level.segments[entry];
    const int64_t end = level.segments[entry + 1];
    if (first < 0 || end < first || end - first > size || end > std::ssize(level.indices)) {
      malformed("a sparse tensor has a segment out of range");
    }
    for (int64_t i = first; i < end; ++i) {
      if (level.indices[i] < 0 || level.indices[i] >= size) malformed("a sparse tensor has an index out of range");
      visit(depth + 1, i, place + level.indices[i] * stride);
    }
  }

  const Sparsity& sparsity_;
  const Bytes& values_;
  size_t width_;
  Ints sizes_;
  Ints strides_;
  Tensor dense_;
};

}  // namespace

Tensor densified(const Type& type, const Sparsity& sparsity, const Bytes& values) {
  return Densifier(type, sparsity, values).dense();
}

bool sparsify(FileTensor& tensor) {
  const bool has_kernel =
      tensor.type == TensorType::F32 || tensor.type == TensorType::F16 || tensor.type == TensorType::I8;
  if (!has_kernel || tensor.shape.size() < 2 || tensor.content.empty()) return false;
  const std::string_view dense = tensor.content.text();
  const int64_t count = product(tensor.shape);
  const size_t width = dense.size() / count;
  const int64_t row = tensor.shape.back();

  SparseLevel last{.is_sparse = true, .segments = {0}};
  std::string values;
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view element = dense.substr(i * width, width);
    if (element.find_first_not_of('\0') != std::string_view::npos) {
      values += element;
      last.indices.push_back(i % row);
    }
    if (i % row == row - 1) last.segments.push_back(std::ssize(last.indices));
  }
  const size_t index_width = row <= 1 << 8 ? 1 : row <= 1 << 16 ? 2 : 4;
  const size_t tables = 64 * tensor.shape.size() + 4 * last.segments.size() + index_width * last.indices.size();
  if (values.empty() || 4 * (values.size() + tables) > 3 * dense.size()) return false;

  tensor.sparsity = Sparsity{.order = axis_range(0, std::ssize(tensor.shape))};
  for (const int64_t size : tensor.shape) tensor.sparsity->levels.push_back({.size = size});
  tensor.sparsity->levels.back() = std::move(last);
  tensor.content = Bytes(std::move(values));
  return true;
}

}  // namespace sprat::tflite
