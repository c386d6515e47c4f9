/* The long depthwise kernel. Weights come in groups of four channels: [taps][4] int16_t, and then their scaling. */
#pragma once

#include "../armv7em/requantize.h"
#include "../helium/requantize.h"
#include "../rows/rows.h"
#include "finish.h"

#if SPRAT_HAS_HELIUM
#define SPRAT_HELIUM_LONG_TAPS(load)                                            \
  __asm__ volatile("vmov.i32 q0, #0\n dls lr, %[count]\n"                       \
                   "1: ldr %[x], [%[taps]], #4\n add %[x], %[base]\n" load " q1, [%[x]]\n" \
                   "vldrh.s32 q2, [%[w]], #8\n vmul.i32 q1, q1, q2\n vadd.i32 q0, q0, q1\n le lr, 1b\n" \
                   "vstrw.32 q0, [%[sums]]"                                     \
                   : [x] "=&l"(x), [taps] "+&r"(taps), [w] "+&l"(w)             \
                   : [count] "r"(count), [base] "r"(base), [sums] "r"(sums)     \
                   : "lr", "d0", "d1", "d2", "d3", "d4", "d5", "memory")
#endif

/* The sums of the first `lanes` channels of a group. It may read all four. */
static SPRAT_INLINE void sprat_long_taps(int32_t *sums, const int8_t *base, const int16_t *w, const int32_t *taps,
                                         int32_t count, int32_t lanes, int32_t format) {
#if SPRAT_HAS_HELIUM
  const int8_t *x;
  (void)lanes;
  if (format == SPRAT_STORED_I16) {
    SPRAT_HELIUM_LONG_TAPS("vldrh.s32");
  } else if (format == SPRAT_STORED_U8) {
    SPRAT_HELIUM_LONG_TAPS("vldrb.u32");
  } else {
    SPRAT_HELIUM_LONG_TAPS("vldrb.s32");
  }
#else
  const int32_t batch = count % 3 == 0 ? 3 : 1;
  sums[0] = sums[1] = sums[2] = sums[3] = 0;
  for (const int32_t *end = taps + count; taps != end;) {
    SPRAT_UNROLL
    for (int32_t t = 0; t < batch; ++t, w += 4) {
      const int8_t *x = base + *taps++;
#if SPRAT_HAS_DSP
      if (format == SPRAT_STORED_I16) {
        const sprat_word *pairs = (const sprat_word *)(const void *)x, *weights = (const sprat_word *)(const void *)w;
        __asm__("smlabb %0, %4, %6, %0\n smlatt %1, %4, %6, %1\n smlabb %2, %5, %7, %2\n smlatt %3, %5, %7, %3"
                : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3])
                : "r"(pairs[0]), "r"(pairs[1]), "r"(weights[0]), "r"(weights[1]));
        continue;
      }
#endif
      SPRAT_UNROLL
      for (int32_t c = 0; c < lanes; ++c) sums[c] += sprat_long_load(x, c, format) * w[c];
    }
  }
#endif
}

static SPRAT_INLINE void sprat_long_group(const int8_t *base, const int16_t *w, int8_t *out, const int32_t *taps,
                                          int32_t count, int32_t lanes, const sprat_long_coding *coding) {
  const int32_t *const scales = (const int32_t *)(const void *)(w + 4 * count);
  int32_t sums[4];
  sprat_long_taps(sums, base, w, taps, count, lanes, coding->in_format);
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) sprat_long_store(out, c, sums[c], scales + 4 * c, coding);
}

/* Defines a sprat_depthwise_kernel. The last arguments are a sprat_long_coding. */
#define SPRAT_LONG_DEPTHWISE(name, count, channels, step, ...)                                                 \
  static SPRAT_NOINLINE void name(const int8_t *base, const void *weights, int8_t *out, const int32_t *taps,   \
                                  int32_t pixels) {                                                            \
    static const sprat_long_coding coding = {__VA_ARGS__};                                                     \
    const int32_t size = coding.in_format == SPRAT_STORED_I16 ? 2 : 1;                                         \
    for (int32_t p = 0; p < pixels; ++p, out += size * (channels)) {                                           \
      const int16_t *w = (const int16_t *)weights;                                                             \
      int32_t at = 0;                                                                                          \
      SPRAT_PIN(w);                                                                                            \
      for (; at < size * ((channels) & ~3); at += 4 * size, w += 4 * (count) + 32) {                           \
        sprat_long_group(base + p * (step) + at, w, out + at, taps, count, 4, &coding);                        \
      }                                                                                                        \
      if ((channels) % 4) sprat_long_group(base + p * (step) + at, w, out + at, taps, count, (channels) % 4, &coding); \
    }                                                                                                          \
  }
