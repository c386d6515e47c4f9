/* TFLite Micro's requantization for multipliers below one half, with both roundings and the zero point in one sum. */
#pragma once

#include "../rows/compiler.h"

/* (a * multiplier + 2^30) >> 31, for a multiplier that is not negative and |a| below 2^30. */
static SPRAT_INLINE int32_t sprat_rounded_high(int32_t a, int32_t multiplier) {
#if defined(__thumb__) && !defined(__thumb2__)
  /* There is no long multiply. These bounds keep the middle sum within 32 bits. */
  const int32_t a_high = a >> 16, m_high = multiplier >> 16;
  const uint32_t a_low = (uint16_t)a, m_low = (uint16_t)multiplier;
  const int32_t carry = (int32_t)(a_low * m_low >> 16) + a_high * (int32_t)m_low + (1 << 14);
  const uint32_t middle = a_low * (uint32_t)m_high + (uint16_t)carry;
  return 2 * (a_high * m_high + (carry >> 16)) + (int32_t)(middle >> 15);
#elif defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP)
  int32_t high;
  __asm__("smmulr %0, %1, %2" : "=r"(high) : "r"(2 * a), "r"(multiplier));
  return high;
#elif defined(__riscv) && __riscv_xlen == 32
  const int32_t twice = 2 * a;
  uint32_t low = (uint32_t)twice * (uint32_t)multiplier;
  return (int32_t)((int64_t)twice * multiplier >> 32) + (int32_t)(low >> 31);
#else
  return (int32_t)(((int64_t)a * multiplier + (1 << 30)) >> 31);
#endif
}

/* `shift` is 1 to 22. A tie below zero rounds down, which shows only when outputs go below the zero point. */
static SPRAT_INLINE int32_t sprat_requantize_small(int32_t sum, int32_t multiplier, int32_t shift, int32_t zero,
                                                   int32_t low, int32_t high) {
  int32_t value = sprat_rounded_high(sum, multiplier) + (2 * zero + 1) * (1 << (shift - 1));
  if (low < zero) value += sum >> 31;
  value >>= shift;
  if (value < low) value = low;
  if (value > high) value = high;
  return value;
}
