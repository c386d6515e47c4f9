#pragma once

#include "ir/tensor.h"
#include "support/file.h"

namespace sprat {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Also takes Fortran order and big-endian data. Never runs a pickle.
Tensor read_npy(const Bytes& file);
std::vector<NamedTensor> read_npz(const Bytes& file);

// Quantized tensors are written as their stored integers.
OutputFile write_npy(std::string path, const Tensor& tensor);
OutputFile write_npz(std::string path, std::span<const NamedTensor> tensors);

}  // namespace sprat
