#pragma once

#include <cstdint>

#include "support/error.h"

// Arithmetic on sizes that come from a file.

namespace sprat {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) unsupported("a size overflows: {} + {}", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) unsupported("a size overflows: {} x {}", a, b);
  return product;
}

inline int32_t checked_int32(int64_t number) {
  if (number < INT32_MIN || number > INT32_MAX) unsupported("{} does not fit in 32 bits", number);
  return static_cast<int32_t>(number);
}

// Rounds towards minus infinity, as Python does.
inline int64_t floor_divide(int64_t a, int64_t b) {
  if (b == 0) malformed("a size is divided by zero");
  if (b == -1) return checked_multiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

inline int64_t ceil_divide(int64_t a, int64_t b) { return floor_divide(checked_add(a, b - 1), b); }
inline int64_t round_up(int64_t a, int64_t multiple) { return checked_multiply(ceil_divide(a, multiple), multiple); }

}  // namespace sprat
