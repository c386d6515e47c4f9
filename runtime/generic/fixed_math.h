/* Functions of fixed-point numbers, which round at the same steps as TFLite's. Qm is an int32_t with m integer bits. */
#pragma once
#include <stdint.h>

#include "fixed_point.h"

static inline int32_t sprat_leading_zeros(uint32_t value) {
  int32_t zeros = 32;
  for (int32_t step = 16; step > 0; step >>= 1) {
    if (value >> step != 0) {
      value >>= step;
      zeros -= step;
    }
  }
  return zeros - (int32_t)value;
}

static inline int32_t sprat_saturating_shift(int32_t value, int32_t bits) {
  const int32_t limit = INT32_MAX >> bits;
  return value > limit ? INT32_MAX : value < -limit ? INT32_MIN : (int32_t)((uint32_t)value << bits);
}

/* exp(x) in Q0, for x <= 0 with up to 5 integer bits. */
static inline int32_t sprat_fixed_exp(int32_t x, int32_t integer_bits) {
  /* exp(-1/4), exp(-1/2), ..., exp(-16) */
  static const int32_t factors[7] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  const int32_t exp_of_minus_eighth = 1895147668, third = 715827883;
  /* x is -quarters / 4 - 1/8 + d, with d small enough for a Taylor series. */
  const int32_t quarter_bit = 29 - integer_bits;
  const int32_t quarters = ~x >> quarter_bit;
  const int32_t d = ((x & ((1 << quarter_bit) - 1)) << integer_bits) - (1 << 28);
  const int32_t d2 = sprat_high_multiply(d, d), d3 = sprat_high_multiply(d2, d), d4 = sprat_high_multiply(d2, d2);
  const int32_t tail = sprat_rounding_shift(sprat_high_multiply(sprat_rounding_shift(d4, 2) + d3, third) + d2, 1);
  if (x == 0) return INT32_MAX;
  int32_t result = exp_of_minus_eighth + sprat_high_multiply(exp_of_minus_eighth, d + tail);
  for (int32_t bit = 0; quarters >> bit != 0; ++bit) {
    if (quarters >> bit & 1) result = sprat_high_multiply(result, factors[bit]);
  }
  return result;
}

/* 2 / (1 + x) in Q2, for x >= 0 in Q0, by three Newton steps from 48/17 - 32/17 * (1 + x) / 2. */
static inline int32_t sprat_two_over_one_plus(int32_t x) {
  const int32_t half = (x >> 1) + (1 << 30);
  int32_t guess = 1515870810 + sprat_high_multiply(half, -1010580540);
  for (int32_t step = 0; step < 3; ++step) {
    guess += sprat_saturating_shift(sprat_high_multiply(guess, (1 << 29) - sprat_high_multiply(half, guess)), 2);
  }
  return guess;
}

/* 1 / (1 + x), in Q0 as x is. */
static inline int32_t sprat_one_over_one_plus(int32_t x) {
  return sprat_saturating_shift(sprat_two_over_one_plus(x), 1);
}

/* 1 / value is the result, in Q0, divided by 2^*bits. `value` is positive. */
static inline int32_t sprat_fixed_reciprocal(uint32_t value, int32_t* bits) {
  const int32_t zeros = sprat_leading_zeros(value);
  *bits = 31 - zeros;
  return sprat_one_over_one_plus((int32_t)(value << zeros & 0x7FFFFFFFU));
}

/* 1 / sqrt(value) as a multiplier and a shift, by five Newton steps in Q3. Values below 2 give 1. */
static inline int32_t sprat_fixed_rsqrt(int32_t value, int32_t* shift) {
  const int32_t half_root_two = 1518500250;
  int32_t guess = 1 << 28;
  *shift = 0;
  if (value <= 1) return INT32_MAX;
  for (*shift = -11; value >= 1 << 29; value /= 4) --*shift;
  for (; value < 1 << 27; value *= 4) ++*shift;
  const int32_t half = sprat_rounding_shift(value >> 1, 1);
  for (int32_t step = 0; step < 5; ++step) {
    const int32_t cube = sprat_saturating_shift(sprat_high_multiply(sprat_high_multiply(guess, guess), guess), 6);
    guess = sprat_saturating_shift(sprat_high_multiply(3 << 27, guess) - sprat_high_multiply(half, cube), 3);
  }
  guess = sprat_high_multiply(guess, half_root_two);
  for (; *shift > 0; --*shift) guess *= 2;
  return guess;
}

/* log(x) in Q5, for x >= 1 in Q12. x is r * 2^(exponent + 1/4) for the r nearest 2^(-1/4), whose logarithm is a ratio
 * of polynomials. */
static inline int32_t sprat_fixed_log(int32_t x) {
  const int32_t log_of_two = 1488522236, root_half = 1518500250, centre = 1805811301, quarter = 1 << 23;
  const int32_t zeros = sprat_leading_zeros((uint32_t)x);
  const int32_t lower_zeros = sprat_leading_zeros((uint32_t)sprat_high_multiply(x, root_half)) - 1;
  const int32_t r_above = sprat_saturating_shift(sprat_high_multiply(x << (zeros - 1), root_half), 1);
  const int32_t r_below = sprat_saturating_shift(x, lower_zeros);
  const int32_t exponent_above = (12 - zeros) * (1 << 25) + quarter;
  const int32_t exponent_below = (12 - lower_zeros) * (1 << 25) - quarter;
  const int32_t r = r_above < r_below ? r_above : r_below;
  const int32_t exponent = exponent_above > exponent_below ? exponent_above : exponent_below;

  const int32_t mean = (int32_t)(((uint32_t)r + (uint32_t)centre + 1U) >> 1);
  const int32_t q = 2 * (r - centre), q2 = sprat_high_multiply(q, q);
  const int32_t above = sprat_high_multiply(q, r) + sprat_high_multiply(sprat_high_multiply(q, q2), 117049297);
  const int32_t below = sprat_high_multiply(mean, 1057819769 + q + sprat_high_multiply(127690142, q2)) +
                        sprat_high_multiply(638450708, q);
  const int32_t rest = sprat_high_multiply(sprat_rounding_shift(above, 6), sprat_one_over_one_plus(below));
  return sprat_saturating_shift(sprat_high_multiply(exponent, log_of_two) + rest, 1);
}
