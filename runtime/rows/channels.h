/* Sums and maxima of each channel, over pixels. A `format` is SPRAT_STORED_I8, _U8 or _I16, or SPRAT_FLOATS.
 * Sums are floats for floats, and otherwise int32_t. */
#pragma once

#include "../armv7em/requantize.h"
#include "../generic/stored.h"
#include "../helium/requantize.h"
#include "rows.h"

#define SPRAT_FLOATS (-1)

static SPRAT_INLINE int32_t sprat_element_size(int32_t format) {
  return format == SPRAT_FLOATS ? 4 : format == SPRAT_STORED_I16 ? 2 : 1;
}

#define SPRAT_DSP_SUM(extend)                                 \
  __asm__(extend " %0, %0, %2\n" extend " %1, %1, %2, ror #8" \
          : "+&r"(even), "+r"(odd)                            \
          : "r"(*(const sprat_word*)(const void*)in))

#define SPRAT_HELIUM_SUM(load, add)                                                          \
  __asm__ volatile("vldrw.32 q0, [%1]\n dls lr, %2\n1: " load " q1, [%0]\n add %0, %3\n" add \
                   " q0, q0, q1\n le lr, 1b\n vstrw.32 q0, [%1]"                             \
                   : "+&l"(in)                                                               \
                   : "r"(sums), "r"(pixels), "r"(pitch)                                      \
                   : "lr", "d0", "d1", "d2", "d3", "memory")

/* Adds `lanes` neighbouring channels, at most 4, of pixels that are `pitch` bytes apart. */
static SPRAT_INLINE void sprat_sum_lanes(void* sums, const int8_t* in, int32_t pixels, int32_t pitch, int32_t lanes,
                                         int32_t format) {
  int32_t* const integers = (int32_t*)sums;
#if SPRAT_HAS_HELIUM_FLOAT
  if (lanes == 4) {
    if (format == SPRAT_STORED_I8) SPRAT_HELIUM_SUM("vldrb.s32", "vadd.i32");
    if (format == SPRAT_STORED_U8) SPRAT_HELIUM_SUM("vldrb.u32", "vadd.i32");
    if (format == SPRAT_STORED_I16) SPRAT_HELIUM_SUM("vldrh.s32", "vadd.i32");
    if (format == SPRAT_FLOATS) SPRAT_HELIUM_SUM("vldrw.32", "vadd.f32");
    return;
  }
#elif SPRAT_HAS_DSP
  /* Sums of up to 256 bytes fit in 16 bits. */
  for (; lanes == 4 && sprat_element_size(format) == 1; pixels -= 256) {
    int32_t even = 0, odd = 0;
    if (pixels <= 0) return;
    SPRAT_UNROLL
    for (int32_t left = pixels < 256 ? pixels : 256; left > 0; --left, in += pitch) {
      if (format == SPRAT_STORED_U8) {
        SPRAT_DSP_SUM("uxtab16");
      } else {
        SPRAT_DSP_SUM("sxtab16");
      }
    }
    const int32_t mask = format == SPRAT_STORED_U8 ? 0xFFFF : -1;
    integers[0] += (int16_t)even & mask, integers[1] += (int16_t)odd & mask;
    integers[2] += even >> 16 & mask, integers[3] += odd >> 16 & mask;
  }
#endif
  int32_t whole[4] = {0, 0, 0, 0};
  float real[4] = {0, 0, 0, 0};
  for (int32_t p = 0; p < pixels; ++p) {
    const void* const pixel = in + p * pitch;
    SPRAT_UNROLL
    for (int32_t c = 0; c < lanes; ++c) {
      if (format == SPRAT_STORED_I8) whole[c] += ((const int8_t*)pixel)[c];
      if (format == SPRAT_STORED_U8) whole[c] += ((const uint8_t*)pixel)[c];
      if (format == SPRAT_STORED_I16) whole[c] += ((const int16_t*)pixel)[c];
      if (format == SPRAT_FLOATS) real[c] += ((const float*)pixel)[c];
    }
  }
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) {
    if (format == SPRAT_FLOATS) ((float*)sums)[c] += real[c];
    if (format != SPRAT_FLOATS) integers[c] += whole[c];
  }
}

/* Adds each channel of at least one pixel to its sum. */
static SPRAT_INLINE void sprat_sum_pixels(int8_t* sums, const int8_t* in, int32_t pixels, int32_t pitch,
                                          int32_t channels, int32_t format) {
  const int32_t element = sprat_element_size(format);
  int32_t c = 0;
  for (; c < (channels & ~3); c += 4) sprat_sum_lanes(sums + 4 * c, in + c * element, pixels, pitch, 4, format);
  if (channels & 3) sprat_sum_lanes(sums + 4 * c, in + c * element, pixels, pitch, channels & 3, format);
}

#define SPRAT_HELIUM_LARGER(bits, size, choose)                                                        \
  __asm__ volatile(SPRAT_COMPARING("dlstp." bits " lr, %2\n1: vldr" size " q0, [%1], #16\n vldr" size  \
                                   " q1, [%0]\n" choose "\n vstr" size " q1, [%0], #16\n letp lr, 1b") \
                   : "+&r"(out), "+&r"(in)                                                             \
                   : "r"(channels)                                                                     \
                   : "lr", "d0", "d1", "d2", "d3", SPRAT_PREDICATE, "memory")

#define SPRAT_DSP_LARGER(subtract)                                                                            \
  __asm__(subtract " %0, %1, %2\n sel %0, %1, %2"                                                             \
          : "=&r"(larger)                                                                                     \
          : "r"(*(const sprat_word*)(const void*)(in + at)), "r"(*(const sprat_word*)(const void*)(out + at)) \
          : "cc")

/* out = max(out, in), for each channel. NaN wins. */
static SPRAT_INLINE void sprat_keep_larger(int8_t* out, const int8_t* in, int32_t channels, int32_t format) {
#if SPRAT_HAS_HELIUM_FLOAT
  if (format == SPRAT_STORED_I8) SPRAT_HELIUM_LARGER("8", "b.8", "vmax.s8 q1, q1, q0");
  if (format == SPRAT_STORED_U8) SPRAT_HELIUM_LARGER("8", "b.8", "vmax.u8 q1, q1, q0");
  if (format == SPRAT_STORED_I16) SPRAT_HELIUM_LARGER("16", "h.16", "vmax.s16 q1, q1, q0");
  if (format == SPRAT_FLOATS) {
    SPRAT_HELIUM_LARGER("32", "w.32",
                        "vcmp.f32 gt, q0, q1\n vpsel q1, q0, q1\n vcmp.f32 eq, q0, q0\n vpsel q1, q1, q0");
  }
#else
  const int32_t element = sprat_element_size(format);
  int32_t at = 0;
#if SPRAT_HAS_DSP
  const int32_t in_words = element < 4 ? channels * element & ~3 : 0;
  SPRAT_UNROLL
  for (; at < in_words; at += 4) {
    uint32_t larger;
    if (format == SPRAT_STORED_I8) {
      SPRAT_DSP_LARGER("ssub8");
    } else if (format == SPRAT_STORED_U8) {
      SPRAT_DSP_LARGER("usub8");
    } else {
      SPRAT_DSP_LARGER("ssub16");
    }
    *(sprat_word*)(void*)(out + at) = larger;
  }
#endif
  for (; at < channels * element; at += element) {
    const void* const from = in + at;
    void* const to = out + at;
    if (format == SPRAT_STORED_I8 && in[at] > out[at]) out[at] = in[at];
    if (format == SPRAT_STORED_U8 && (uint8_t)in[at] > (uint8_t)out[at]) out[at] = in[at];
    if (format == SPRAT_STORED_I16 && *(const int16_t*)from > *(int16_t*)to) *(int16_t*)to = *(const int16_t*)from;
    if (format == SPRAT_FLOATS && (*(const float*)from > *(float*)to || isnan(*(const float*)from)))
      *(float*)to = *(const float*)from;
  }
#endif
}
