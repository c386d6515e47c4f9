/* The int8 depthwise kernel with Helium: eight channels at a time, as one vector of even and one of odd channels.
 *
 * A group of weights has four even and four odd biases, [taps][8] bytes, then multipliers and exponents for the
 * even channels and again for the odd ones. */
#pragma once

#include "requantize.h"

#if SPRAT_HAS_HELIUM
/* Adds one tap, whose offset is in `tap`, to the sums in q5 and q6. */
#define SPRAT_HELIUM_TAP(tap)                                             \
  "add " tap ", r0\n"                                                     \
  "vldrb.s16 q0, [" tap "]\n vldrb.s16 q1, [r1], #8\n"                    \
  "vmullb.s16 q2, q0, q1\n vadd.i32 q5, q5, q2\n"                         \
  "vmullt.s16 q2, q0, q1\n vadd.i32 q6, q6, q2\n"

/* Defines a sprat_depthwise_kernel, which reads up to 7 bytes past a pixel. */
#define SPRAT_HELIUM_DEPTHWISE(...) SPRAT_ASM_DEPTHWISE(SPRAT_HELIUM_DEPTHWISE_BODY, __VA_ARGS__)

/* r0 is the input, r1 the weights, r2 the output, r3 the taps, r8 the first weights, r9 the channels that are left
 * and r10 the pixels. */
#define SPRAT_HELIUM_DEPTHWISE_BODY                                       \
  "push {r4-r11, lr}\n ldr r10, [sp, #36]\n vpush {d8-d13}\n"             \
  "mov r8, r1\n"                                                          \
  SPRAT_HELIUM_LIMITS("16")                                               \
  "1:\n"                                                                  \
  "movw r9, #.Lchannels\n"                                                \
  "2:\n"                                                                  \
  "vldrw.32 q5, [r1], #16\n vldrw.32 q6, [r1], #16\n"                     \
  ".set .Li, 0\n"                                                         \
  ".rept .Lcount / 2\n"                                                   \
  "ldrd r4, r5, [r3, #8 * .Li]\n"                                         \
  SPRAT_HELIUM_TAP("r4") SPRAT_HELIUM_TAP("r5")                           \
  ".set .Li, .Li + 1\n"                                                   \
  ".endr\n"                                                               \
  ".if .Lcount & 1\n ldr r4, [r3, #8 * .Li]\n" SPRAT_HELIUM_TAP("r4") ".endif\n" \
  SPRAT_HELIUM_SCALE("q5") SPRAT_HELIUM_SCALE("q6")                       \
  "vqmovnb.s32 q0, q5\n vqmovnt.s32 q0, q6\n"                             \
  "vqadd.s16 q0, q0, r11\n vmax.s16 q0, q0, q3\n vmin.s16 q0, q0, q4\n"   \
  ".if .Lchannels & 7\n vctp.16 r9\n vpst\n vstrbt.16 q0, [r2], #8\n"     \
  ".else\n vstrb.16 q0, [r2], #8\n .endif\n"                              \
  ".if .Lchannels > 8\n"                                                  \
  "adds r0, #8\n subs r9, r9, #8\n bgt 2b\n subs r0, #8\n"                \
  ".endif\n"                                                              \
  ".if .Lchannels & 7\n subs r2, #8 - (.Lchannels & 7)\n .endif\n"        \
  SPRAT_ASM_ADD("r0", "r0", ".Lstep - ((.Lchannels - 1) & ~7)")           \
  "mov r1, r8\n"                                                          \
  "subs r10, r10, #1\n bne 1b\n"                                          \
  "vpop {d8-d13}\n pop {r4-r11, pc}\n"
#else
static inline void sprat_helium_depthwise_in_c(const int8_t *base, const int8_t *w, int8_t *out, const int32_t *taps,
                                               int32_t count, int32_t channels, int32_t zero, int32_t low,
                                               int32_t high, int shifts) {
  for (int32_t c = 0; c < channels; ++c) {
    const int8_t *group = w + c / 8 * (8 * count + 96);
    const int32_t *scales = (const int32_t *)(const void *)(group + 32 + 8 * count) + c % 2 * 8 + c % 8 / 2;
    int32_t sum = ((const int32_t *)(const void *)group)[c % 2 * 4 + c % 8 / 2];
    for (int32_t t = 0; t < count; ++t) sum += base[taps[t] + c] * group[32 + 8 * t + c % 8];
    out[c] = (int8_t)sprat_requantize_small(sum, scales[0], -scales[4], zero, low, high, shifts);
  }
}

#define SPRAT_HELIUM_DEPTHWISE(name, count, channels, step, zero, low, high, shifts)                              \
  static void name(const int8_t *base, const void *weights, int8_t *out, const int32_t *taps, int32_t pixels) {   \
    for (int32_t p = 0; p < pixels; ++p) {                                                                        \
      sprat_helium_depthwise_in_c(base + p * (step), (const int8_t *)weights, out + p * (channels), taps, count,  \
                                  channels, zero, low, high, shifts);                                             \
    }                                                                                                             \
  }
#endif
