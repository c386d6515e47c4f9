/* Functions of two quantized values, as TFLite Micro computes them. */
#pragma once
#include <stdint.h>

#include "binary.h"
#include "fixed_math.h"
#include "quantized.h"

/* Where the operands must share a scale, each is shifted left by `gain` and has its own multiplier. */
typedef struct {
  int32_t gain, a_multiplier, a_shift, b_multiplier, b_shift;
  int32_t multiplier, shift;
} sprat_pairing;

/* Defines a kernel that stores `expression` of each pair x, y. All three are counted from their zero points. */
#define SPRAT_ZIP_QUANTIZED(name, expression)                                                                          \
  static inline void name(const void* a, const sprat_coding* a_in, const void* b, const sprat_coding* b_in, void* to,  \
                          const sprat_coding* out, const int32_t* walk, const sprat_pairing* p) {                      \
    (void)p;                                                                                                           \
    SPRAT_EACH_PAIR(walk, const int32_t x = sprat_load_centred(a, a_in, first);                                        \
                    const int32_t y = sprat_load_centred(b, b_in, second); sprat_put_centred(to, out, at, expression)) \
  }

static inline int32_t sprat_aligned_a(const sprat_pairing* p, int32_t x) {
  return sprat_rescale(x * (1 << p->gain), p->a_multiplier, p->a_shift);
}

static inline int32_t sprat_aligned_b(const sprat_pairing* p, int32_t y) {
  return sprat_rescale(y * (1 << p->gain), p->b_multiplier, p->b_shift);
}

static inline int32_t sprat_aligned_difference(const sprat_pairing* p, int32_t x, int32_t y) {
  return sprat_aligned_a(p, x) - sprat_aligned_b(p, y);
}

static inline int32_t sprat_pair_result(const sprat_pairing* p, int32_t value) {
  return sprat_rescale_safely(value, p->multiplier, p->shift);
}

static inline int32_t sprat_pair_square(const sprat_pairing* p, int32_t x) { return sprat_pair_result(p, x * x); }

/* The first operand's scale takes positive values to the result. */
static inline int32_t sprat_pair_prelu(const sprat_pairing* p, int32_t x, int32_t y) {
  return x < 0 ? sprat_pair_result(p, x * y) : sprat_rescale_safely(x, p->a_multiplier, p->a_shift);
}

/* A divisor of zero saturates, as the infinity of real division would. */
static inline int32_t sprat_pair_quotient(const sprat_pairing* p, int32_t x, int32_t y) {
  if (y == 0) return x > 0 ? INT32_MAX : x < 0 ? INT32_MIN : 0;
  const int32_t dividend = y < 0 ? -x : x;
  const int32_t headroom = sprat_leading_zeros((uint32_t)(dividend < 0 ? ~dividend : dividend)) - 1;
  int32_t bits = 0;
  const int32_t reciprocal = sprat_fixed_reciprocal((uint32_t)(y < 0 ? -y : y), &bits);
  return sprat_rescale_safely(sprat_rescale(dividend, reciprocal, headroom), p->multiplier, p->shift - bits - headroom);
}

SPRAT_ZIP_QUANTIZED(sprat_add_quantized, sprat_pair_result(p, sprat_aligned_a(p, x) + sprat_aligned_b(p, y)))
SPRAT_ZIP_QUANTIZED(sprat_sub_quantized, sprat_pair_result(p, sprat_aligned_difference(p, x, y)))
SPRAT_ZIP_QUANTIZED(sprat_mul_quantized, sprat_pair_result(p, (x * y)))
SPRAT_ZIP_QUANTIZED(sprat_div_quantized, sprat_pair_quotient(p, x, y))
SPRAT_ZIP_QUANTIZED(sprat_maximum_quantized, x > y ? x : y)
SPRAT_ZIP_QUANTIZED(sprat_minimum_quantized, x < y ? x : y)
SPRAT_ZIP_QUANTIZED(sprat_squared_difference_quantized, sprat_pair_square(p, sprat_aligned_difference(p, x, y)))
SPRAT_ZIP_QUANTIZED(sprat_prelu_quantized, sprat_pair_prelu(p, x, y))
SPRAT_ZIP_QUANTIZED(sprat_equal_quantized, sprat_aligned_difference(p, x, y) == 0)
SPRAT_ZIP_QUANTIZED(sprat_not_equal_quantized, sprat_aligned_difference(p, x, y) != 0)
SPRAT_ZIP_QUANTIZED(sprat_less_quantized, sprat_aligned_difference(p, x, y) < 0)
SPRAT_ZIP_QUANTIZED(sprat_less_equal_quantized, sprat_aligned_difference(p, x, y) <= 0)
