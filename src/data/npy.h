#pragma once

#include "ir/tensor.h"
#include "support/file.h"

namespace sprat {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// A .npy file whose data is read only when asked for. Also takes Fortran order and big-endian data, and never runs a
// pickle.
class NpyArray {
 public:
  explicit NpyArray(const Bytes& file);

  const Ints& sizes() const { return sizes_; }
  size_t byte_size() const { return data_.size(); }
  Tensor whole() const;
  // One index of the first axis, without that axis.
  Tensor row(int64_t index) const;

 private:
  Tensor tensor_of(std::span<const int64_t> sizes, const Bytes& data) const;

  ElementType element_ = ElementType::F32;
  Ints sizes_;
  bool big_endian_ = false;
  Bytes data_;
};

Tensor read_npy(const Bytes& file);
std::vector<NamedTensor> read_npz(const Bytes& file);

// Quantized tensors are written as their stored integers.
OutputFile write_npy(std::string path, const Tensor& tensor);
OutputFile write_npz(std::string path, std::span<const NamedTensor> tensors);

}  // namespace sprat
