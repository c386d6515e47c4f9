/* The int8 matrix product in plain C: for RISC-V and desktops, and in place of assembly that cannot be built.
 *
 * Weights come in groups of four output channels: [depth / run][4][run] bytes, then four biases, four multipliers
 * and four exponents. The input's zero point is already in the biases. */
#pragma once

#include "requantize.h"

/* sums[p][c] += x[p] * w[c], for one step of the depth. */
static SPRAT_INLINE void sprat_tile_step(int32_t sums[4][4], const int8_t *x, const int8_t *w, int32_t pixels,
                                         int32_t pitch, int32_t run) {
  int32_t inputs[4] = {0, 0, 0, 0};
  SPRAT_UNROLL
  for (int32_t p = 0; p < pixels; ++p) inputs[p] = x[p * pitch];
  SPRAT_UNROLL
  for (int32_t c = 0; c < 4; ++c) {
    const int32_t weight = w[c * run];
    SPRAT_UNROLL
    for (int32_t p = 0; p < pixels; ++p) {
      sums[p][c] += inputs[p] * weight;
      SPRAT_PIN(sums[p][c]);
    }
  }
}

static SPRAT_INLINE void sprat_tile_matmul(const int8_t *x, const int8_t *w, int8_t *out, int32_t pixels,
                                           int32_t depth, int32_t pitch, int32_t channels, int32_t out_pitch,
                                           int32_t zero, int32_t low, int32_t high, int shifts) {
  SPRAT_PIN(w);
  for (int32_t first = 0; first < channels; first += 4, out += 4 * sprat_output_size(high), w += 48) {
    int32_t sums[4][4];
    SPRAT_UNROLL
    for (int32_t c = 0; c < 4; ++c) {
      SPRAT_UNROLL
      for (int32_t p = 0; p < pixels; ++p) sums[p][c] = ((const int32_t *)(const void *)(w + 4 * depth))[c];
    }
    const int8_t *in = x;
    for (; in != x + (depth & ~3); in += 4, w += 16) {
      SPRAT_UNROLL
      for (int32_t k = 0; k < 4; ++k) sprat_tile_step(sums, in + k, w + 4 * k, pixels, pitch, 1);
      SPRAT_PIN(w);
    }
    for (; in != x + depth; ++in, w += 4) sprat_tile_step(sums, in, w, pixels, pitch, 1);

    const int32_t *scales = (const int32_t *)(const void *)w;
    SPRAT_UNROLL
    for (int32_t c = 0; c < 4; ++c) {
      if (channels % 4 != 0 && first + c == channels) return;
      const int32_t multiplier = scales[4 + c], shift = -scales[8 + c];
      SPRAT_UNROLL
      for (int32_t p = 0; p < pixels; ++p) {
        sprat_put_output(out + p * out_pitch, c, sums[p][c], multiplier, shift, zero, low, high, shifts);
      }
    }
  }
}

/* Defines a sprat_matmul_kernel for 1 to 4 pixels and weights in runs of 1. */
#define SPRAT_SCALAR_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts)      \
  static SPRAT_NOINLINE void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {    \
    (void)scratch;                                                                                         \
    sprat_tile_matmul(x, (const int8_t *)weights, out, pixels, depth, pitch, channels, out_pitch, zero, low, \
                      high, shifts);                                                                       \
  }

/* The same product, one output at a time, for weights in runs of `run` whose depth is padded to `padded`. */
static inline void sprat_plain_matmul(const int8_t *x, const int8_t *w, int8_t *out, int32_t pixels, int32_t depth,
                                      int32_t pitch, int32_t channels, int32_t out_pitch, int32_t zero, int32_t low,
                                      int32_t high, int shifts, int32_t run, int32_t padded) {
  for (int32_t c = 0; c < channels; ++c) {
    const int8_t *group = w + c / 4 * (4 * padded + 48);
    const int32_t *scales = (const int32_t *)(const void *)(group + 4 * padded) + c % 4;
    for (int32_t p = 0; p < pixels; ++p) {
      int32_t sum = scales[0];
      for (int32_t k = 0; k < depth; ++k) sum += x[p * pitch + k] * group[(k / run * 4 + c % 4) * run + k % run];
      sprat_put_output(out + p * out_pitch, c, sum, scales[4], -scales[8], zero, low, high, shifts);
    }
  }
}
