/* The matrix product of 16-bit pixels and weights of `size` 1 or 2 bytes:
 * one or two pixels by two channels, in 64-bit sums.
 *
 * Weights come in pairs of channels: [padded / run][2][run], where `padded` is the depth rounded up to a multiple of
 * 8, and then the scaling of both. Pixels of bytes are first widened in scratch. */
#pragma once

#include "../armv7em/requantize.h"
#include "../helium/requantize.h"
#include "finish.h"

/* sums[2 * p + c] = x[p] . w[c]. The second pixel is `pitch` elements after the first. */
static SPRAT_INLINE void sprat_long_dot(const int16_t *x, const int8_t *w, int64_t *sums, int32_t pixels,
                                        int32_t depth, int32_t pitch, int32_t size, int32_t run) {
  sums[0] = sums[1] = sums[2] = sums[3] = 0;
  for (int32_t k = 0; size == 2 && k < depth; ++k) {
    const int16_t *pair = (const int16_t *)(const void *)w + 2 * k - (uint32_t)k % (uint32_t)run;
    sums[0] += x[k] * pair[0], sums[1] += x[k] * pair[run];
    if (pixels == 2) sums[2] += x[pitch + k] * pair[0], sums[3] += x[pitch + k] * pair[run];
  }
  /* 256 products with bytes fit in 32 bits. */
  for (int32_t start = 0; size == 1 && start < depth; start += 256) {
    int32_t part[4] = {0, 0, 0, 0};
    const int32_t end = depth - start < 256 ? depth : start + 256;
    SPRAT_UNROLL
    for (int32_t k = start; k < end; ++k) {
      const int8_t *pair = w + 2 * k - (uint32_t)k % (uint32_t)run;
      part[0] += x[k] * pair[0], part[1] += x[k] * pair[run];
      if (pixels == 2) part[2] += x[pitch + k] * pair[0], part[3] += x[pitch + k] * pair[run];
    }
    sums[0] += part[0], sums[1] += part[1], sums[2] += part[2], sums[3] += part[3];
  }
}

/* Each of these macros defines a function that does the same for fixed sizes, and may read up to `padded` elements. */
#define SPRAT_SCALAR_LONG_DOT(name, pixels, depth, pitch, size)                 \
  static SPRAT_INLINE void name(const int16_t *x, const int8_t *w, int64_t *sums) { \
    sprat_long_dot(x, w, sums, pixels, depth, pitch, size, size);               \
  }

#define SPRAT_LONG_DOT_IN_ASSEMBLY(name, pixels, depth, pitch, size, body)                             \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int16_t *x, SPRAT_IN_REGISTER const int8_t *w,  \
                               SPRAT_IN_REGISTER int64_t *sums) {                                      \
    __asm__(SPRAT_ASM_SET("pixels", pixels) SPRAT_ASM_SET("depth", depth) SPRAT_ASM_SET("pitch", pitch) \
            SPRAT_ASM_SET("size", size) body);                                                         \
  }

#if SPRAT_HAS_DSP
/* Four depths, with the pixels at r0 and the weights at r1. The sums are r4-r7, and r8-r11 for the second pixel. */
#define SPRAT_DSP_LONG_STEPS(count)                                             \
  ".set .Li, 0\n"                                                               \
  ".rept " count "\n"                                                           \
  ".if .Lpixels == 2 || .Lsize == 2\n"                                          \
  ".rept 2\n"                                                                   \
  "ldr r2, [r1, #.Lsize * .Li]\n ldr r12, [r0, #.Li]\n"                         \
  ".if .Lpixels == 2\n ldr lr, [r0, #2 * .Lpitch + .Li]\n .endif\n"             \
  ".if .Lsize == 2\n ldr r3, [r1, #2 * .Li + 4]\n"                              \
  ".else\n sxtb16 r3, r2, ror #8\n sxtb16 r2, r2\n .endif\n"                    \
  "smlald r4, r5, r12, r2\n smlald r6, r7, r12, r3\n"                           \
  ".if .Lpixels == 2\n smlald r8, r9, lr, r2\n smlald r10, r11, lr, r3\n .endif\n" \
  ".set .Li, .Li + 4\n"                                                         \
  ".endr\n"                                                                     \
  ".else\n"                                                                     \
  "ldr r2, [r1, #.Li]\n ldr r8, [r1, #.Li + 4]\n ldr r12, [r0, #.Li]\n ldr lr, [r0, #.Li + 4]\n" \
  "sxtb16 r3, r2, ror #8\n sxtb16 r2, r2\n"                                     \
  "smlald r4, r5, r12, r2\n smlald r6, r7, r12, r3\n"                           \
  "sxtb16 r3, r8, ror #8\n sxtb16 r2, r8\n"                                     \
  "smlald r4, r5, lr, r2\n smlald r6, r7, lr, r3\n"                             \
  ".set .Li, .Li + 8\n"                                                         \
  ".endif\n"                                                                    \
  ".endr\n"

#define SPRAT_DSP_LONG_DOT(name, pixels, depth, pitch, size)                    \
  SPRAT_LONG_DOT_IN_ASSEMBLY(name, pixels, depth, pitch, size,                  \
    ".set .Lsteps, (.Ldepth + 3) / 4\n"                                         \
    "push {r2-r11, lr}\n"                                                       \
    ".irp sum, r4, r5, r6, r7, r8, r9, r10, r11\n mov \\sum, #0\n .endr\n"      \
    ".if .Lsteps >= 4\n"                                                        \
    SPRAT_ASM_ADD("r3", "r1", "32 * .Lsize * (.Lsteps / 4)") "str r3, [sp, #4]\n" \
    "1:\n"                                                                      \
    SPRAT_DSP_LONG_STEPS("4")                                                   \
    "ldr r2, [sp, #4]\n adds r0, #32\n adds r1, #32 * .Lsize\n cmp r1, r2\n bne 1b\n" \
    ".endif\n"                                                                  \
    SPRAT_DSP_LONG_STEPS(".Lsteps & 3")                                         \
    "ldr r2, [sp], #8\n"                                                        \
    ".if .Lpixels == 2\n stm r2, {r4-r11}\n .else\n stm r2, {r4-r7}\n .endif\n" \
    "pop {r4-r11, pc}\n")
#else
#define SPRAT_DSP_LONG_DOT SPRAT_SCALAR_LONG_DOT
#endif

#if SPRAT_HAS_HELIUM
/* Eight depths. `multiply` starts the sums or adds to them. */
#define SPRAT_HELIUM_LONG_STEP(multiply)                                        \
  ".if .Lsize == 2\n vldrh.16 q0, [r1], #16\n vldrh.16 q1, [r1], #16\n"         \
  ".else\n vldrb.s16 q0, [r1], #8\n vldrb.s16 q1, [r1], #8\n .endif\n"          \
  "vldrh.16 q2, [r0], #16\n"                                                    \
  multiply ".s16 r4, r5, q2, q0\n" multiply ".s16 r6, r7, q2, q1\n"             \
  ".if .Lpixels == 2\n"                                                         \
  "vldrh.16 q2, [r3], #16\n"                                                    \
  multiply ".s16 r8, r9, q2, q0\n" multiply ".s16 r10, r11, q2, q1\n"           \
  ".endif\n"

#define SPRAT_HELIUM_LONG_DOT(name, pixels, depth, pitch, size)                 \
  SPRAT_LONG_DOT_IN_ASSEMBLY(name, pixels, depth, pitch, size,                  \
    ".set .Lsteps, (.Ldepth - 1) / 8\n"                                         \
    "push {r4-r11, lr}\n"                                                       \
    ".if .Lpixels == 2\n" SPRAT_ASM_ADD("r3", "r0", "2 * .Lpitch") ".endif\n"   \
    SPRAT_HELIUM_LONG_STEP("vmlaldav")                                          \
    ".rept .Lsteps & 3\n" SPRAT_HELIUM_LONG_STEP("vmlaldava") ".endr\n"         \
    ".if .Lsteps >= 4\n"                                                        \
    "movw lr, #.Lsteps / 4\n dls lr, lr\n"                                      \
    "1:\n .rept 4\n" SPRAT_HELIUM_LONG_STEP("vmlaldava") ".endr\n le lr, 1b\n"  \
    ".endif\n"                                                                  \
    ".if .Lpixels == 2\n stm r2, {r4-r11}\n .else\n stm r2, {r4-r7}\n .endif\n" \
    "pop {r4-r11, pc}\n")
#else
#define SPRAT_HELIUM_LONG_DOT(name, pixels, depth, pitch, size)                 \
  static SPRAT_INLINE void name(const int16_t *x, const int8_t *w, int64_t *sums) { \
    sprat_long_dot(x, w, sums, pixels, depth, pitch, size, 8);                  \
  }
#endif

/* Widens one pixel, and returns the sum of its elements. */
static SPRAT_INLINE int32_t sprat_long_widen(int16_t *to, const int8_t *from, int32_t depth, int32_t format) {
  int32_t sum = 0;
  SPRAT_UNROLL
  for (int32_t k = 0; k < depth; ++k) sum += to[k] = (int16_t)sprat_long_load(from, k, format);
  return sum;
}

/* Defines a sprat_matmul_kernel around the function `dot`. Each stored weight is `weight_offset` less than the real
 * one. The last arguments are a sprat_long_coding. */
#define SPRAT_LONG_MATMUL(name, dot, pixels, depth, pitch, channels, out_pitch, size, weight_offset, ...)\
  static SPRAT_NOINLINE void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {  \
    static const sprat_long_coding coding = {__VA_ARGS__};                                               \
    const int32_t padded = ((depth) + 7) & ~7;                                                           \
    const int8_t *w = (const int8_t *)weights;                                                           \
    int32_t offsets[2] = {0, 0};                                                                         \
    if (coding.in_format != SPRAT_STORED_I16) {                                                          \
      for (int32_t p = 0; p < (pixels); ++p) {                                                           \
        int16_t *const wide = (int16_t *)(void *)scratch + p * padded;                                   \
        offsets[p] = (weight_offset) * sprat_long_widen(wide, x + p * (pitch), depth, coding.in_format); \
      }                                                                                                  \
      x = scratch;                                                                                       \
    }                                                                                                    \
    SPRAT_PIN(w);                                                                                        \
    for (int32_t c = 0; c < (channels); c += 2, w += 2 * (size) * padded + 32) {                         \
      const int32_t *const scales = (const int32_t *)(const void *)(w + 2 * (size) * padded);            \
      int64_t sums[4];                                                                                   \
      dot((const int16_t *)(const void *)x, w, sums);                                                    \
      SPRAT_UNROLL                                                                                       \
      for (int32_t i = 0; i < 2 * (pixels); ++i) {                                                       \
        if ((channels) % 2 == 1 && c + i % 2 == (channels)) continue;                                    \
        sprat_long_store(out + i / 2 * (out_pitch), c + i % 2, sums[i] + offsets[i / 2], scales + i % 2 * 4, &coding); \
      }                                                                                                  \
    }                                                                                                    \
  }
