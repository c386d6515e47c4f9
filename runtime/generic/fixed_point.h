/* TFLite's integer scaling. A scale is multiplier / 2^31 * 2^shift. */
#pragma once
#include <stdint.h>

/* The multiplier of every scale that is a power of two. Such scales need only shifts. */
#define SPRAT_HALF (1 << 30)

static inline int32_t sprat_clamp_stored(int32_t value, int32_t low, int32_t high) {
  return value < low ? low : value > high ? high : value;
}

/* a * b / 2^31, with ties rounded up. */
static inline int32_t sprat_high_multiply(int32_t a, int32_t b) {
  if (a == INT32_MIN && b == INT32_MIN) return INT32_MAX;
  return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* value / 2^bits, with ties rounded away from zero. `bits` is 0 to 31. */
static inline int32_t sprat_rounding_shift(int32_t value, int32_t bits) {
  const int32_t mask = (int32_t)(((uint32_t)1 << bits) - 1U);
  return (value >> bits) + ((value & mask) > (mask >> 1) + (value < 0));
}

/* It rounds twice, as TFLite Micro does. */
static inline int32_t sprat_rescale(int32_t value, int32_t multiplier, int32_t shift) {
  if (shift > 0) value = (int32_t)((uint32_t)value << shift);
  value = multiplier == SPRAT_HALF ? (value >> 1) + (value & 1) : sprat_high_multiply(value, multiplier);
  return shift > 0 ? value : sprat_rounding_shift(value, -shift);
}

/* For sums of up to 48 bits: it keeps 16 bits of the multiplier and rounds once. `shift` is below 15. */
static inline int32_t sprat_rescale_wide(int64_t value, int32_t multiplier, int32_t shift) {
  const int64_t reduced = multiplier < 0x7FFF0000 ? (multiplier + (1 << 15)) >> 16 : 0x7FFF;
  const uint64_t product = multiplier == SPRAT_HALF ? (uint64_t)value << 14 : (uint64_t)value * (uint64_t)reduced;
  const int64_t scaled = (int64_t)(product + ((uint64_t)1 << (14 - shift))) >> (15 - shift);
  return scaled < INT32_MIN ? INT32_MIN : scaled > INT32_MAX ? INT32_MAX : (int32_t)scaled;
}
