/* Softmax and its logarithm along each line. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "fixed_math.h"
#include "quantized_unary.h"
#include "reduce.h"

static inline void sprat_softmax_f32(const float* from, float* to, const sprat_lines* lines, float beta,
                                     int32_t logarithm) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line);
    float top = from[start];
    SPRAT_ALONG(lines, start) {
      if (beta < 0.0F ? from[at] < top : from[at] > top) top = from[at];
    }
    SPRAT_ALONG(lines, start) { to[at] = expf((from[at] - top) * beta); }
    const float sum = sprat_line_sum(to, lines, start, 0.0F, 0);
    if (logarithm) {
      const float log_sum = logf(sum);
      SPRAT_ALONG(lines, start) { to[at] = (from[at] - top) * beta - log_sum; }
    } else {
      SPRAT_ALONG(lines, start) { to[at] /= sum; }
    }
  }
}

/* The scale takes a distance below the line's maximum to Q5. Those beyond `radius` would overflow, and count as 0. */
typedef struct {
  int32_t multiplier, shift, radius;
} sprat_softmax_scales;

/* In Q0. `table`, unless it is null, holds the answer for each distance. */
static inline int32_t sprat_softmax_term(const sprat_softmax_scales* p, const int32_t* table, int32_t distance) {
  if (distance > p->radius) return 0;
  return table ? table[distance] : sprat_fixed_exp(sprat_rescale(-distance, p->multiplier, p->shift), 5);
}

/* In Q12, after `*halvings` that only lines of 4096 or more elements can need. */
static inline int32_t sprat_softmax_sum(const void* from, const sprat_coding* in, const sprat_lines* lines,
                                        int32_t start, int32_t top, const sprat_softmax_scales* p, const int32_t* table,
                                        int32_t* halvings) {
  int64_t sum = 0;
  SPRAT_ALONG(lines, start) {
    sum += sprat_rounding_shift(sprat_softmax_term(p, table, top - sprat_load_stored(from, in->format, at)), 12);
  }
  for (*halvings = 0; sum > INT32_MAX; ++*halvings) sum >>= 1;
  return (int32_t)sum;
}

/* From bytes, to results with a scale of 2^-bits. */
static inline void sprat_softmax_bytes(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                       const sprat_lines* lines, const sprat_softmax_scales* p, const int32_t* table,
                                       int32_t bits) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line), top = sprat_line_extreme(from, in, lines, start, 1);
    int32_t halvings = 0, sum_bits = 0;
    const int32_t sum = sprat_softmax_sum(from, in, lines, start, top, p, table, &halvings);
    const int32_t reciprocal = sprat_fixed_reciprocal((uint32_t)sum, &sum_bits);
    SPRAT_ALONG(lines, start) {
      const int32_t term = sprat_softmax_term(p, table, top - sprat_load_stored(from, in->format, at));
      sprat_put_centred(to, out, at, sprat_rescale_safely(term, reciprocal, bits - 12 - sum_bits - halvings));
    }
  }
}

/* Results have a scale of 1/16. The inverse scale takes Q5 back to a distance. */
static inline void sprat_log_softmax_bytes(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                           const sprat_lines* lines, const sprat_softmax_scales* p,
                                           const int32_t* table, int32_t inverse_multiplier, int32_t inverse_shift) {
  const int32_t log_of_two = 46516320;
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line), top = sprat_line_extreme(from, in, lines, start, 1);
    int32_t halvings = 0;
    const int32_t sum = sprat_softmax_sum(from, in, lines, start, top, p, table, &halvings);
    const int32_t log_sum = sprat_fixed_log(sum) + halvings * log_of_two;
    const int32_t overflowing = -sprat_rescale(log_sum + INT32_MIN, inverse_multiplier, inverse_shift);
    SPRAT_ALONG(lines, start) {
      const int32_t distance = top - sprat_load_stored(from, in->format, at);
      int32_t y = INT32_MIN;
      if (distance <= p->radius && distance < overflowing) {
        y = sprat_rounding_shift(sprat_rescale(-distance, p->multiplier, p->shift) - log_sum, 22);
      }
      sprat_put_centred(to, out, at, y);
    }
  }
}

/* To Q0.15. The scale takes a distance of 10 to 65535. The tables hold exp on [-10, 0] and 1 / (1 + x) on [0, 1]. */
static inline void sprat_softmax_i16(const int16_t* from, int16_t* to, const sprat_lines* lines, int32_t multiplier,
                                     int32_t shift, const int16_t* exps, const int16_t* reciprocals) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line);
    int32_t top = INT16_MIN, sum = 0;
    SPRAT_ALONG(lines, start) { top = from[at] > top ? from[at] : top; }
    SPRAT_ALONG(lines, start) {
      const int32_t x = sprat_rescale_safely(from[at] - top, multiplier, shift) + INT16_MAX;
      to[at] = (int16_t)sprat_interpolate(exps, x < INT16_MIN ? INT16_MIN : x);
      sum += to[at];
    }
    const int32_t zeros = sprat_leading_zeros((uint32_t)sum);
    const int32_t fraction = (int32_t)((((uint32_t)sum << (zeros - 1)) + (1U << 13)) >> 14) - (3 << 15);
    const int32_t reciprocal = sprat_interpolate(reciprocals, fraction > INT16_MAX ? INT16_MAX : fraction);
    SPRAT_ALONG(lines, start) {
      to[at] = (int16_t)sprat_clamp_stored(sprat_rounding_shift(to[at] * reciprocal, 31 - zeros), 0, INT16_MAX);
    }
  }
}
