#pragma once

#include <map>

#include "formats/onnx/proto.h"
#include "ir/tensor.h"

namespace sprat::onnx {

// Makes tensors from wherever a model keeps their data.
class TensorLoader {
 public:
  // External data may lie only in or below `folder`.
  explicit TensorLoader(std::string folder) : folder_(std::move(folder)) {}

  // Integers narrower than a byte come back quantized with a scale of 1, which records their width.
  Tensor load(const TensorProto& proto);

 private:
  Tensor load_sparse(const TensorProto& proto, const Type& type);
  Bytes stored_bytes(const TensorProto& proto, size_t width, int64_t size);
  const Bytes& external_file(const std::string& location);

  std::string folder_;
  std::map<std::string, Bytes> files_;
};

// Spreads integers of 2 or 4 bits, lowest first, to one in each byte of `type`.
Tensor unpack_narrow(const Type& type, int64_t bits, const Bytes& packed);

}  // namespace sprat::onnx
