#pragma once

#include <span>
#include <vector>

#include "ir/type.h"
#include "support/bytes.h"

namespace sprat {

// Dense row-major data of a static type. Copies share the data, which only its maker may write, before sharing it.
class Tensor {
 public:
  Tensor() = default;
  // Keeps a view of `bytes`, unless they are misaligned. Throws Malformed if their count does not fit the type.
  Tensor(Type type, Bytes bytes);

  static Tensor zeros(Type type);
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    return {Type{kElementTypeOf<T>, std::move(shape)}, Bytes::copy_of(values.data(), values.size() * sizeof(T))};
  }
  // A vector.
  template <class T>
  static Tensor of(const std::vector<T>& values) {
    return of({Dim(static_cast<int64_t>(values.size()))}, values);
  }
  // Real values in any type: rounded half away from zero and saturated for integers, through the scales if there are.
  static Tensor from_reals(Type type, std::span<const float> values);
  static Tensor filled(Type type, double real);
  // Stored values for an integer or Bool type, or real ones for a float type. Throws Unsupported if one does not fit.
  static Tensor from_ints(Type type, std::span<const int64_t> values);

  const Type& type() const { return type_; }
  const Bytes& bytes() const { return bytes_; }
  int64_t element_count() const { return static_cast<int64_t>(bytes_.size() / size_of(type_.element)); }

  // T must be the element type. Bool is read as uint8_t, F16 and BF16 as uint16_t.
  template <class T>
  std::span<const T> values() const {
    expect_element(kElementTypeOf<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  std::span<T> mutable_values() {
    const std::span<const T> all = values<T>();
    return {const_cast<T*>(all.data()), all.size()};
  }
  void* mutable_data() { return const_cast<uint8_t*>(bytes_.data()); }

  // Real values of any type, dequantized.
  std::vector<float> to_reals() const;
  double real_at(int64_t index) const;
  // Stored values of an integer or Bool type. Throws Malformed for floats.
  Ints to_ints() const;

  // The same bytes under another type of the same size.
  Tensor reinterpreted(Type type) const { return {std::move(type), bytes_}; }

  uint64_t hash() const;
  // Equal types and bytes.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  void expect_element(ElementType element) const;

  Type type_ = {ElementType::F32, {Dim(0)}};
  Bytes bytes_;
};

}  // namespace sprat
