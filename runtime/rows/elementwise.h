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
      : "+&r"(to), "+&r"(from)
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

/* What b adds to a sum, doubled, with a's zero point. */
static SPRAT_INLINE int32_t sprat_pairwise_term(int32_t b, const sprat_pairwise* p) {
  const int32_t twice = (b - p->b_zero) * (2 << p->gain);
  const int32_t rounding = p->b_shift > 0 ? (1 << (p->b_shift - 1)) + (twice >> 31) : 0;
  const int32_t scaled = p->b_multiplier == SPRAT_HALF ? (twice >> 2) + rounding
                                                       : sprat_add_rounded_high(twice, p->b_multiplier, rounding);
  return 2 * p->b_sign * (scaled >> p->b_shift) - p->a_sign * p->a_zero * (1 << p->gain);
}

static SPRAT_INLINE int32_t sprat_pairwise_result(int32_t twice, const sprat_pairwise* p) {
  const int shifts = p->multiplier == SPRAT_HALF;
  return sprat_requantize_doubled(twice + 2 * shifts, p->multiplier, p->shift, p->zero, p->low, p->high, shifts);
}

static SPRAT_INLINE int32_t sprat_pairwise_sum(int32_t a, int32_t term, const sprat_pairwise* p) {
  return sprat_pairwise_result(term + p->a_sign * a * (1 << p->gain), p);
}

static SPRAT_INLINE int32_t sprat_pairwise_one(int32_t a, int32_t b, const sprat_pairwise* p) {
  if (!p->multiplies) return sprat_pairwise_sum(a, sprat_pairwise_term(b, p), p);
  const int32_t product = (a - p->a_zero) * (b - p->b_zero);
  /* That of two int16_t can be too large to double. */
  if (p->bytes == 2) return sprat_limit(sprat_rescale(product, p->multiplier, -p->shift), p->low, p->high);
  return sprat_pairwise_result(2 * product, p);
}

/* Some neighbouring int8_t. Their loads come first, since loads in a row are the quickest. */
static SPRAT_INLINE void sprat_pairwise_few(const int8_t* a, const int8_t* b, int8_t* out, int32_t count,
                                            const int32_t* terms, const sprat_pairwise* p) {
  int32_t x[2], y[2];
  SPRAT_UNROLL
  for (int32_t i = 0; i < count; ++i) x[i] = a[i], y[i] = terms ? terms[(uint8_t)b[i]] : b[i];
  SPRAT_UNROLL
  for (int32_t i = 0; i < count; ++i) {
    out[i] = (int8_t)(terms ? sprat_pairwise_sum(x[i], y[i], p) : sprat_pairwise_one(x[i], y[i], p));
  }
}

/* `terms` is null, or has sprat_pairwise_term for each bit pattern of b. */
static SPRAT_INLINE void sprat_pairwise_run(const int8_t* a, const int8_t* b, int8_t* out, int32_t count,
                                            const int32_t* terms, const sprat_pairwise* p) {
  for (const int8_t* end = a + (count & ~3); a != end; a += 4, b += 4, out += 4) {
    sprat_pairwise_few(a, b, out, 2, terms, p);
    sprat_pairwise_few(a + 2, b + 2, out + 2, 2, terms, p);
    /* Left alone, GCC steps the pointers one element at a time. */
    SPRAT_KEEP(b);
    SPRAT_KEEP(out);
  }
  for (int32_t i = 0; i < (count & 3); ++i) sprat_pairwise_few(a + i, b + i, out + i, 1, terms, p);
}
