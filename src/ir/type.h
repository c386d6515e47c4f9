#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/element_type.h"

namespace sprat {

// Limits far above real models, which let a damaged file be refused before it costs memory.
inline constexpr int64_t kMaxRank = 12;
inline constexpr int64_t kMaxElements = INT32_MAX;

// real = scale * (stored - zero_point)
struct Quantization {
  // One pair for the tensor, one for each index of `axis`, or one for each block. Blocks run along `axis`, and their
  // pairs are in the order of the tensor's own shape with that axis divided by `block_size`, rounding up.
  std::vector<float> scales;
  Ints zero_points;
  int64_t axis = -1;
  int64_t block_size = 0;
  // How many bits the stored values need, if fewer than the element type has; else 0.
  int64_t bits = 0;
  // The real range that was observed, where the source gives it. It changes no arithmetic, and == ignores it.
  std::vector<float> observed_min;
  std::vector<float> observed_max;

  bool per_tensor() const { return axis < 0; }
  friend bool operator==(const Quantization& a, const Quantization& b);
};

struct Type {
  ElementType element = ElementType::F32;
  Shape shape;
  std::shared_ptr<const Quantization> quantization;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  bool is_static() const { return all_numbers(shape); }
  bool is_quantized() const { return quantization != nullptr; }

  // These throw Unsupported if a dimension is open.
  int64_t size(int64_t axis) const { return shape.at(axis).number(); }
  Ints sizes() const { return to_ints(shape); }
  int64_t element_count() const { return product(shape).number(); }
  int64_t byte_size() const { return element_count() * static_cast<int64_t>(size_of(element)); }

  // These throw Unsupported unless the type is quantized per tensor.
  float scale() const;
  int32_t zero_point() const;
  // The range of stored integers, heeding Quantization::bits.
  int64_t lowest() const;
  int64_t highest() const;

  Type with_shape(Shape other) const { return {element, std::move(other), quantization}; }
  // This shape, holding plain or quantized elements of another kind.
  Type with_element(ElementType other) const { return {other, shape, nullptr}; }
  Type with_quantization(ElementType storage, Quantization parameters) const;
  Type with_quantization(ElementType storage, float scale, int64_t zero_point) const;
  Type with_storage_of(const Type& other) const { return other.with_shape(shape); }

  // Throws Malformed or Unsupported for negative or huge sizes, and for scales that do not fit the shape.
  void validate() const;
  // "f32[1,3]", "i8[4]<0.5:-3>", "i8[2,4]<axis 0, 0.5:0, 0.25:0>"; also "bits 4, " and "block 32, " in the brackets.
  std::string to_string() const;

  friend bool operator==(const Type& a, const Type& b);
};

// Equal element types and quantization, whatever the shapes.
bool same_storage(const Type& a, const Type& b);

}  // namespace sprat
