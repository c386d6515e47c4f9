/* The int8 depthwise kernel that slides: one channel of up to six neighbouring outputs, so that each input is loaded
 * once for all the taps that meet it.
 *
 * A channel's weights are [(rows + 1) / 2][taps][2] int16_t, doubled, with two rows of the window side by side. Four
 * words follow, as in armv7em/requantize.h: the doubled bias, the multiplier, the offset and the shift. */
#pragma once

#include "requantize.h"

/* Of the input columns that the outputs span, only those from `first` to `end` exist; the others hold `padding`. */
typedef struct {
  int32_t pixels, rows, taps, stride, dilation, first, end, channels, padding, zero, low, high, shifts;
} sprat_strip_shape;

/* Adds one row of the window, whose column `first` is at x. */
static SPRAT_INLINE void sprat_strip_row(int32_t *sums, const int8_t *x, const int16_t *w, const sprat_strip_shape *s) {
  const int32_t taps = s->taps, pixels = s->pixels;
  SPRAT_UNROLL_ALL
  for (int32_t k = 0; k < taps; ++k) {
    const int32_t weight = w[2 * k];
    SPRAT_UNROLL_ALL
    for (int32_t p = 0; p < pixels; ++p) {
      const int32_t column = p * s->stride + k * s->dilation;
      sums[p] += weight * (column < s->first || column >= s->end ? s->padding : x[(column - s->first) * s->channels]);
      SPRAT_KEEP(sums[p]);
    }
  }
}

static SPRAT_INLINE void sprat_strip_channels(const int8_t *base, const int16_t *w, int8_t *out, const int32_t *rows,
                                              const sprat_strip_shape *s) {
  const int32_t pixels = s->pixels, height = s->rows, pairs = (height + 1) / 2;
  SPRAT_PIN(w);
  for (const int8_t *end = out + s->channels; out != end; ++out, ++base, w += 2 * pairs * s->taps + 8) {
    const int32_t *const scale = (const int32_t *)(const void *)(w + 2 * pairs * s->taps);
    int32_t sums[6];
    SPRAT_UNROLL_ALL
    for (int32_t p = 0; p < pixels; ++p) sums[p] = scale[0];
    for (int32_t y = 0; y < height; ++y) sprat_strip_row(sums, base + rows[y], w + (y & ~1) * s->taps + (y & 1), s);
    const int32_t multiplier = scale[1], shift = scale[3];
    SPRAT_UNROLL_ALL
    for (int32_t p = 0; p < pixels; ++p) {
      out[p * s->channels] =
          (int8_t)sprat_requantize_doubled(sums[p], multiplier, shift, s->zero, s->low, s->high, s->shifts);
    }
  }
}

/* Defines a sprat_strip_kernel. The other arguments are a sprat_strip_shape. */
#define SPRAT_SCALAR_STRIP(name, ...)                                                                          \
  static SPRAT_NOINLINE void name(const int8_t *base, const void *weights, int8_t *out, const int32_t *rows) { \
    static const sprat_strip_shape shape = {__VA_ARGS__};                                                      \
    sprat_strip_channels(base, (const int16_t *)weights, out, rows, &shape);                                   \
  }
