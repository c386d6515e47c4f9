/* int8 pooling by rows. */
#pragma once

#include "rows.h"

static SPRAT_INLINE int8_t sprat_clamped_byte(int32_t value, int32_t low, int32_t high) {
  return (int8_t)(value < low ? low : value > high ? high : value);
}

/* Rounds half away from zero. */
static SPRAT_INLINE int32_t sprat_rounded_mean(int32_t sum, int32_t count) {
  return (sum > 0 ? sum + count / 2 : sum - count / 2) / count;
}

/* Adds four neighbouring channels of `pixels` pixels to their sums. */
static SPRAT_INLINE void sprat_sum_four(int32_t* sums, const int8_t* in, int32_t pixels, int32_t channels) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
  __asm__ volatile(
      "vldrw.32 q0, [%1]\n dls lr, %2\n"
      "1: vldrb.s32 q1, [%0]\n add %0, %3\n vadd.i32 q0, q0, q1\n le lr, 1b\n"
      "vstrw.32 q0, [%1]"
      : "+&l"(in)
      : "r"(sums), "r"(pixels), "r"(channels)
      : "lr", "d0", "d1", "d2", "d3", "memory");
#elif defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED)
  /* Sums of up to 256 bytes fit in 16 bits. */
  for (; pixels > 0; pixels -= 256) {
    int32_t even = 0, odd = 0;
    SPRAT_UNROLL
    for (int32_t left = pixels < 256 ? pixels : 256; left > 0; --left, in += channels) {
      __asm__("sxtab16 %0, %0, %2\n sxtab16 %1, %1, %2, ror #8"
              : "+&r"(even), "+r"(odd)
              : "r"(*(const sprat_word*)(const void*)in));
    }
    sums[0] += (int16_t)even, sums[1] += (int16_t)odd, sums[2] += even >> 16, sums[3] += odd >> 16;
  }
#else
  int32_t a = sums[0], b = sums[1], c = sums[2], d = sums[3];
  for (int32_t p = 0; p < pixels; ++p) {
    const int8_t* pixel = in + p * channels;
    a += pixel[0], b += pixel[1], c += pixel[2], d += pixel[3];
  }
  sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
#endif
}

/* Adds each channel of at least one pixel to its sum. */
static SPRAT_SPECIALIZE void sprat_sum_pixels(int32_t* sums, const int8_t* in, int32_t pixels, int32_t channels) {
  for (int32_t c = 0; c < (channels & ~3); c += 4) sprat_sum_four(sums + c, in + c, pixels, channels);
  for (int32_t c = channels & ~3; c < channels; ++c) {
    for (int32_t p = 0; p < pixels; ++p) sums[c] += in[p * channels + c];
  }
}

/* out = max(out, in), for each channel. */
static SPRAT_INLINE void sprat_keep_larger(int8_t* out, const int8_t* in, int32_t channels) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
  __asm__ volatile(
      "dlstp.8 lr, %2\n"
      "1: vldrb.8 q0, [%0]\n vldrb.8 q1, [%1], #16\n vmax.s8 q0, q0, q1\n vstrb.8 q0, [%0], #16\n"
      "letp lr, 1b"
      : "+r"(out), "+r"(in)
      : "r"(channels)
      : "lr", "d0", "d1", "d2", "d3", "memory");
#else
  int32_t c = 0;
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED)
  for (; c < (channels & ~3); c += 4) {
    uint32_t larger;
    __asm__("ssub8 %0, %1, %2\n sel %0, %1, %2"
            : "=&r"(larger)
            : "r"(*(const sprat_word*)(const void*)(in + c)), "r"(*(const sprat_word*)(const void*)(out + c))
            : "cc");
    *(sprat_word*)(void*)(out + c) = larger;
  }
#endif
  for (; c < channels; ++c) out[c] = in[c] > out[c] ? in[c] : out[c];
#endif
}

typedef struct {
  sprat_slide slide;
  int32_t averages, low, high;
} sprat_pool_layer;

/* Output rows [first, last). Windows have no dilation, and each has a tap inside. Averages need a sum in scratch for
 * each channel. */
static SPRAT_SPECIALIZE void sprat_pool_rows(int8_t* arena, const sprat_pool_layer* layer, int32_t first,
                                             int32_t last) {
  const sprat_slide* s = &layer->slide;
  int32_t* const sums = (int32_t*)(void*)(arena + s->scratch);
  for (int32_t y = first; y < last; ++y) {
    const int32_t top = y * s->stride_h - s->pad_top;
    const int32_t y0 = top < 0 ? 0 : top, y1 = top + s->kernel_h < s->height ? top + s->kernel_h : s->height;
    const int32_t first_row = sprat_row_offset(&s->input, y0);
    int8_t* out = arena + sprat_row_offset(&s->output, y);
    for (int32_t x = 0; x < s->out_width; ++x, out += s->pixel) {
      const int32_t left = x * s->stride_w - s->pad_left;
      const int32_t x0 = left < 0 ? 0 : left, x1 = left + s->kernel_w < s->width ? left + s->kernel_w : s->width;
      if (layer->averages) {
        sprat_fill_words((int8_t*)sums, 0, 4 * s->pixel);
      } else {
        sprat_copy_run(out, arena + first_row + x0 * s->pixel, s->pixel, s->pixel % 4 == 0);
      }
      for (int32_t ky = y0, row = first_row; ky < y1; ++ky, row = sprat_row_after(&s->input, row, 1)) {
        if (layer->averages) {
          sprat_sum_pixels(sums, arena + row + x0 * s->pixel, x1 - x0, s->pixel);
        } else {
          for (int32_t kx = x0 + (ky == y0); kx < x1; ++kx)
            sprat_keep_larger(out, arena + row + kx * s->pixel, s->pixel);
        }
      }
      if (!layer->averages && layer->low == -128 && layer->high == 127) continue;
      for (int32_t c = 0; c < s->pixel; ++c) {
        const int32_t value = layer->averages ? sprat_rounded_mean(sums[c], (y1 - y0) * (x1 - x0)) : out[c];
        out[c] = sprat_clamped_byte(value, layer->low, layer->high);
      }
    }
  }
}
