#pragma once

#include "ir/tensor.h"

// Memory that is not cleared. Large blocks are used again, since fresh pages cost more than most layers do.

namespace sprat {

Bytes reusable_bytes(size_t size);
Tensor reusable_tensor(const Type& type);

template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count) : bytes_(reusable_bytes(count * sizeof(T))) {}
  T* data() const { return reinterpret_cast<T*>(const_cast<uint8_t*>(bytes_.data())); }

 private:
  Bytes bytes_;
};

template <class T>
const T* data_of(const Tensor& tensor) {
  return reinterpret_cast<const T*>(tensor.bytes().data());
}

template <class T>
T* mutable_data_of(Tensor& tensor) {
  return static_cast<T*>(tensor.mutable_data());
}

}  // namespace sprat
