#pragma once

#include "ir/type.h"

namespace sprat {

// A way to hold a layer's numbers.
struct Scheme {
  enum class Kind : uint8_t {
    Float,        // as it is
    Integer,      // integer weights and activations, which needs calibration
    Dynamic,      // integer weights; activations are quantized at run time
    Weights,      // compact weights, and float arithmetic
    Microscaled,  // both operands of products are rounded in blocks, at run time
  };

  std::string_view name;
  std::string_view summary;
  Kind kind = Kind::Float;
  ElementType activations = ElementType::F32;
  ElementType weights = ElementType::F32;
  bool power_of_two = false;
  // The scheme like it with the other width of activation, of 8 and 16 bits.
  std::string_view other_width;
  // The width of its weights, if less than their element type's.
  int64_t weight_bits = 0;

  bool is_integer() const { return kind == Kind::Integer; }
  bool is_symmetric() const { return power_of_two || activations == ElementType::I16; }
  bool has_activations_of(const Scheme& other) const {
    return activations == other.activations && power_of_two == other.power_of_two;
  }
};

// Without "float", which only a recipe can name.
std::span<const Scheme> all_schemes();
const Scheme& float_scheme();
// Also finds "float". Throws Usage.
const Scheme& find_scheme(std::string_view name);

struct IntegerRange {
  int64_t low = 0;
  int64_t high = 0;
  friend bool operator==(const IntegerRange&, const IntegerRange&) = default;
};

// Integers of 4 to 16 bits, and the element type that holds them.
struct Storage {
  ElementType element = ElementType::I8;
  int64_t bits = 8;
  friend bool operator==(const Storage&, const Storage&) = default;
};

IntegerRange range_of(const Storage& storage);
// The narrowest that holds the range, so -127..127 is int8. Throws Unsupported if none does.
Storage storage_for(const IntegerRange& range);

// Real values from `low` to `high`.
struct Interval {
  float low = 0;
  float high = 0;

  float width() const { return high - low; }
  float magnitude() const { return high > -low ? high : -low; }
  Interval joined(const Interval& other) const {
    return {other.low < low ? other.low : low, other.high > high ? other.high : high};
  }
};

// The scheme's activation type, without a shape, that covers the interval and holds 0 exactly.
Type activation_storage(const Scheme& scheme, Interval interval);
// The same for an operator whose result has a fixed range, such as softmax.
Type fixed_storage(const Scheme& scheme, Interval interval);
// The real values that a type with one scale can hold.
Interval interval_of(const Type& storage);

// Runtimes have no direct way between uint8 and int16.
bool needs_float_between(const Type& from, const Type& to);

float power_of_two_above(float scale);

}  // namespace sprat
