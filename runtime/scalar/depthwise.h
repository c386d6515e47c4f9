/* The int8 depthwise kernel in plain C.
 *
 * Weights come in groups of four channels: [taps][4] bytes, then four biases, four multipliers and four exponents. */
#pragma once

#include "requantize.h"

/* The first `lanes` channels of one group. */
static SPRAT_INLINE void sprat_depthwise_group(const int8_t *base, const int8_t *w, int8_t *out, const int32_t *taps,
                                               int32_t count, int32_t lanes, int32_t zero, int32_t low,
                                               int32_t high, int shifts) {
  SPRAT_PIN(w);
  const int32_t *scales = (const int32_t *)(const void *)(w + 4 * count);
  int32_t sums[4] = {scales[0], scales[1], scales[2], scales[3]};
  const int32_t batch = count % 3 == 0 ? 3 : 1;
  for (const int32_t *end = taps + count; taps != end; taps += batch, w += 4 * batch) {
    SPRAT_UNROLL
    for (int32_t t = 0; t < batch; ++t) {
      const int8_t *x = base + taps[t];
      SPRAT_PIN(x);
      SPRAT_UNROLL
      for (int32_t c = 0; c < lanes; ++c) {
        sums[c] += x[c] * w[4 * t + c];
        SPRAT_PIN(sums[c]);
      }
    }
  }
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) {
    out[c] = (int8_t)sprat_requantize_small(sums[c], scales[4 + c], -scales[8 + c], zero, low, high, shifts);
  }
}

/* Defines a sprat_depthwise_kernel. `step` is the bytes of input from one output pixel to the next. */
#define SPRAT_SCALAR_DEPTHWISE(name, count, channels, step, zero, low, high, shifts)                        \
  static SPRAT_NOINLINE void name(const int8_t *base, const void *weights, int8_t *out, const int32_t *taps, \
                                  int32_t pixels) {                                                         \
    for (int32_t p = 0; p < pixels; ++p, out += (channels)) {                                               \
      const int8_t *w = (const int8_t *)weights;                                                            \
      int32_t c = 0;                                                                                        \
      for (; c < ((channels) & ~3); c += 4, w += 4 * (count) + 48) {                                        \
        sprat_depthwise_group(base + p * (step) + c, w, out + c, taps, count, 4, zero, low, high, shifts);  \
      }                                                                                                     \
      if ((channels) % 4) {                                                                                 \
        sprat_depthwise_group(base + p * (step) + c, w, out + c, taps, count, (channels) % 4, zero, low, high, \
                              shifts);                                                                      \
      }                                                                                                     \
    }                                                                                                       \
  }
