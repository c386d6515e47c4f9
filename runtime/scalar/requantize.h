/* TFLite Micro's requantization for multipliers below one half, with both roundings and the zero point in one sum. */
#pragma once

#include "../rows/compiler.h"

/* offset + (twice * multiplier + 2^31) >> 32, for an even `twice` and a multiplier that is not negative. */
static SPRAT_INLINE int32_t sprat_add_rounded_high(int32_t twice, int32_t multiplier, int32_t offset) {
#if defined(__thumb__) && !defined(__thumb2__)
  /* There is no long multiply. Halving keeps the middle sum within 32 bits. */
  const int32_t a_high = twice >> 17, m_high = multiplier >> 16;
  const uint32_t a_low = (uint16_t)(twice >> 1), m_low = (uint16_t)multiplier;
  const int32_t carry = (int32_t)(a_low * m_low >> 16) + a_high * (int32_t)m_low + (1 << 14);
  const uint32_t middle = a_low * (uint32_t)m_high + (uint16_t)carry;
  return 2 * (a_high * m_high + (carry >> 16)) + (int32_t)(middle >> 15) + offset;
#elif defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP)
  int32_t high;
  __asm__("smmlar %0, %1, %2, %3" : "=r"(high) : "r"(twice), "r"(multiplier), "r"(offset));
  return high;
#elif defined(__riscv) && __riscv_xlen == 32
  const uint32_t low = (uint32_t)twice * (uint32_t)multiplier;
  return (int32_t)((int64_t)twice * multiplier >> 32) + (int32_t)(low >> 31) + offset;
#else
  return (int32_t)(((int64_t)twice * multiplier + ((int64_t)1 << 31)) >> 32) + offset;
#endif
}

static SPRAT_INLINE int32_t sprat_limit(int32_t value, int32_t low, int32_t high) {
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_SAT)
  if (low == INT8_MIN && high == INT8_MAX) {
    __asm__("ssat %0, #8, %0" : "+r"(value));
    return value;
  }
  if (low == INT16_MIN && high == INT16_MAX) {
    __asm__("ssat %0, #16, %0" : "+r"(value));
    return value;
  }
#endif
  if (value < low) value = low;
  if (value > high) value = high;
  return value;
}

/* `shift` is 1 to 22. A tie below zero rounds down, which shows only when outputs go below the zero point.
 *
 * With `shifts`, the scale is a power of two. Its multiplier is a half, which a shift can do if the sum comes with
 * the 1 that rounds it. Kernels have that 1 in their biases. */
static SPRAT_INLINE int32_t sprat_requantize_doubled(int32_t twice, int32_t multiplier, int32_t shift, int32_t zero,
                                                     int32_t low, int32_t high, int shifts) {
  int32_t offset = (2 * zero + 1) * (1 << (shift - 1));
  if (low < zero) offset += twice >> 31;
  const int32_t scaled = shifts ? (twice >> 2) + offset : sprat_add_rounded_high(twice, multiplier, offset);
  return sprat_limit(scaled >> shift, low, high);
}

/* The sum's size is below 2^30. */
static SPRAT_INLINE int32_t sprat_requantize_small(int32_t sum, int32_t multiplier, int32_t shift, int32_t zero,
                                                   int32_t low, int32_t high, int shifts) {
  return sprat_requantize_doubled(2 * sum, multiplier, shift, zero, low, high, shifts);
}

/* Matrix products also make the gates of recurrent layers, which are wider than a byte and have no other limits. */
static SPRAT_INLINE int32_t sprat_output_size(int32_t high) { return high > INT16_MAX ? 4 : high > INT8_MAX ? 2 : 1; }

static SPRAT_INLINE void sprat_put_output(int8_t *out, int32_t index, int32_t sum, int32_t multiplier, int32_t shift,
                                          int32_t zero, int32_t low, int32_t high, int shifts) {
  const int32_t value = sprat_requantize_small(sum, multiplier, shift, zero, low, high, shifts);
  if (sprat_output_size(high) == 1) out[index] = (int8_t)value;
  if (sprat_output_size(high) == 2) ((int16_t *)(void *)out)[index] = (int16_t)value;
  if (sprat_output_size(high) == 4) ((int32_t *)(void *)out)[index] = value;
}
