/* Elementwise operators on integers. The output may be one of the inputs. */
#pragma once

#include "../generic/fixed_point.h"
#include "../scalar/requantize.h"

/* Any function of one byte. */
static inline void sprat_look_up_bytes(const int8_t* in, const uint8_t* table, int8_t* out, int32_t count) {
  const uint8_t* from = (const uint8_t*)in;
  uint8_t* to = (uint8_t*)out;
#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
  __asm__ volatile(
      "dlstp.8 lr, %3\n"
      "1: vldrb.8 q0, [%1], #16\n vldrb.8 q1, [%2, q0]\n vstrb.8 q1, [%0], #16\n"
      "letp lr, 1b"
      : "+r"(to), "+r"(from)
      : "r"(table), "r"(count)
      : "lr", "d0", "d1", "d2", "d3", "memory");
#else
  for (const uint8_t* end = from + (count & ~3); from != end; from += 4, to += 4) {
    const uint8_t a = table[from[0]], b = table[from[1]], c = table[from[2]], d = table[from[3]];
    to[0] = a, to[1] = b, to[2] = c, to[3] = d;
  }
  for (int32_t i = 0; i < (count & 3); ++i) to[i] = table[from[i]];
#endif
}

/* Add, subtract or multiply elements of 1 or 2 bytes. For sums, `a` is the input with the larger scale, which TFLite
 * shifts left by `gain` and then halves exactly; the signs are 1 or -1. */
typedef struct {
  int32_t bytes, multiplies, a_zero, b_zero;
  int32_t gain, a_sign, b_sign, b_multiplier, b_shift;
  int32_t multiplier, shift, zero, low, high;
} sprat_pairwise;

static SPRAT_INLINE int32_t sprat_pairwise_one(int32_t a, int32_t b, const sprat_pairwise* p) {
  int32_t value;
  if (p->multiplies) {
    value = (a - p->a_zero) * (b - p->b_zero);
    /* This product can be too large to double. */
    if (p->bytes == 2) return sprat_clamp_stored(sprat_rescale(value, p->multiplier, -p->shift), p->low, p->high);
  } else {
    value = sprat_rounded_high((b - p->b_zero) * (1 << p->gain), p->b_multiplier);
    if (p->b_shift > 0) value = (value + (value >> 31) + (1 << (p->b_shift - 1))) >> p->b_shift;
    value = p->b_sign * value + p->a_sign * (a - p->a_zero) * (1 << (p->gain - 1));
  }
  return sprat_requantize_small(value, p->multiplier, p->shift, p->zero, p->low, p->high);
}
