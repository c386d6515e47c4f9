/* The int8 depthwise kernel for Cortex-M4, M7 and M33: four channels, and two taps for each SMLAD.
 *
 * For each pair of taps a group of weights has, if `wide`, one word for each channel with both taps doubled in 16
 * bits; otherwise one word for channels 0 and 1 and one for 2 and 3, as bytes in the order of the taps. An odd last
 * tap has two words of 16 bits, channels (0, 2) and (1, 3), doubled if `wide`. */
#pragma once

#include "requantize.h"

#if SPRAT_HAS_DSP
/* Adds the two taps of two channels, in `bytes`, to their sums. */
#define SPRAT_DSP_TAP_PAIR(bytes, weights0, weights1, sum0, sum1)           \
  ".if .Lwide == 0\n"                                                       \
  "sxtb16 " weights1 ", " weights0 ", ror #8\n sxtb16 " weights0 ", " weights0 "\n" \
  ".endif\n"                                                                \
  "sxtb16 r8, " bytes "\n smlad " sum0 ", r8, " weights0 ", " sum0 "\n"     \
  "sxtb16 r8, " bytes ", ror #8\n smlad " sum1 ", r8, " weights1 ", " sum1 "\n"

#define SPRAT_DSP_SCALE(channel, multiplier, offset, shift)                 \
  SPRAT_DSP_MULTIPLIER(multiplier, "[r1, #.Lscales + 4 * " channel " + 16]") \
  "ldr " offset ", [r1, #.Lscales + 4 * " channel " + 32]\n"                \
  "ldr " shift ", [r1, #.Lscales + 4 * " channel " + 48]\n"

/* Stores a channel at r2, and ends the pixel if it is the last. */
#define SPRAT_DSP_LANE(channel, sum, multiplier, offset, shift)             \
  ".if .Lwide == 0\n add " sum ", " sum ", " sum "\n .endif\n"              \
  SPRAT_DSP_STORE(sum, multiplier, offset, shift, offset, "[r2, #" channel "]") \
  ".if (.Lchannels & 3) == (" channel " + 1)\n"                             \
  "ldr " offset ", [sp, #4]\n cmp r2, " offset "\n beq 3f\n"                \
  ".endif\n"

/* Defines a sprat_depthwise_kernel, which reads up to 3 bytes past a pixel. r0 is the input, r1 the weights, r3 the
 * taps and r4-r7 the sums. The stack holds this group's output, the pixel's last group's, and the first weights. */
#define SPRAT_DSP_DEPTHWISE(name, count, channels, step, zero, low, high, shifts, wide)             \
  SPRAT_ASM_DEPTHWISE(SPRAT_ASM_SET("wide", wide) SPRAT_DSP_DEPTHWISE_BODY, name, count, channels, step, zero, low, \
                      high, shifts)

#define SPRAT_DSP_DEPTHWISE_BODY                                            \
  ".set .Lpair, 8 + 8 * .Lwide\n"                                           \
  ".set .Lscales, .Lpair * (.Lcount / 2) + 8 * (.Lcount & 1)\n"             \
  ".set .Llast, (.Lchannels - 1) & ~3\n"                                    \
  "push {r4-r11, lr}\n"                                                     \
  "sub sp, #12\n"                                                           \
  "str r1, [sp, #8]\n"                                                      \
  "1:\n"                                                                    \
  "str r2, [sp]\n"                                                          \
  SPRAT_ASM_ADD("r2", "r2", ".Llast") "str r2, [sp, #4]\n"                  \
  "2:\n"                                                                    \
  "ldr r4, [r1, #.Lscales]\n ldr r5, [r1, #.Lscales + 4]\n"                 \
  "ldr r6, [r1, #.Lscales + 8]\n ldr r7, [r1, #.Lscales + 12]\n"            \
  ".set .Li, 0\n"                                                           \
  ".rept .Lcount / 2\n"                                                     \
  "ldr r8, [r3, #8 * .Li]\n ldr r9, [r3, #8 * .Li + 4]\n"                   \
  "ldr r8, [r0, r8]\n ldr r9, [r0, r9]\n"                                   \
  "ldr r10, [r1, #.Lpair * .Li]\n ldr r12, [r1, #.Lpair * .Li + .Lpair / 2]\n" \
  ".if .Lwide\n ldr r11, [r1, #16 * .Li + 4]\n ldr lr, [r1, #16 * .Li + 12]\n .endif\n" \
  "pkhbt r2, r8, r9, lsl #16\n pkhtb r9, r9, r8, asr #16\n"                 \
  SPRAT_DSP_TAP_PAIR("r2", "r10", "r11", "r4", "r5")                        \
  SPRAT_DSP_TAP_PAIR("r9", "r12", "lr", "r6", "r7")                         \
  ".set .Li, .Li + 1\n"                                                     \
  ".endr\n"                                                                 \
  ".if .Lcount & 1\n"                                                       \
  "ldr r8, [r3, #8 * .Li]\n"                                                \
  "ldr r2, [r1, #.Lscales - 8]\n ldr r9, [r1, #.Lscales - 4]\n"             \
  "ldr r8, [r0, r8]\n"                                                      \
  "sxtb16 r10, r8\n smlabb r4, r10, r2, r4\n smlatt r6, r10, r2, r6\n"      \
  "sxtb16 r10, r8, ror #8\n smlabb r5, r10, r9, r5\n smlatt r7, r10, r9, r7\n" \
  ".endif\n"                                                                \
  "ldr r2, [sp]\n"                                                          \
  SPRAT_DSP_SCALE("0", "r8", "r9", "r10") SPRAT_DSP_SCALE("1", "r11", "r12", "lr") \
  SPRAT_DSP_LANE("0", "r4", "r8", "r9", "r10") SPRAT_DSP_LANE("1", "r5", "r11", "r12", "lr") \
  "ldr r4, [sp, #4]\n"                                                      \
  SPRAT_DSP_SCALE("2", "r8", "r9", "r10") SPRAT_DSP_SCALE("3", "r11", "r12", "lr") \
  SPRAT_DSP_LANE("2", "r6", "r8", "r9", "r10") SPRAT_DSP_LANE("3", "r7", "r11", "r12", "lr") \
  "cmp r2, r4\n"                                                            \
  "add r2, r2, #4\n str r2, [sp]\n"                                         \
  "add r0, r0, #4\n add r1, r1, #.Lscales + 64\n"                           \
  "bne 2b\n"                                                                \
  "3:\n"                                                                    \
  ".if .Lchannels & 3\n"                                                    \
  "add r2, r2, #.Lchannels & 3\n"                                           \
  SPRAT_ASM_ADD("r0", "r0", ".Lstep - .Llast")                              \
  ".elseif .Lstep > .Lchannels\n"                                           \
  SPRAT_ASM_ADD("r0", "r0", ".Lstep - .Lchannels")                          \
  ".endif\n"                                                                \
  "ldr r1, [sp, #8]\n ldr r4, [sp, #48]\n"                                  \
  "subs r4, #1\n str r4, [sp, #48]\n"                                       \
  "bne 1b\n"                                                                \
  "add sp, #12\n"                                                           \
  "pop {r4-r11, pc}\n"
#else
static inline int32_t sprat_dsp_tap_weight(const int8_t *group, int32_t tap, int32_t lane, int32_t count, int wide) {
  const int8_t *pair = group + tap / 2 * (wide ? 16 : 8);
  const int alone = tap == (count & ~1);
  if (!wide && !alone) return pair[(lane & 2) * 2 + (tap & 1) * 2 + (lane & 1)];
  pair += alone ? (lane & 1) * 4 + (lane & 2) : lane * 4 + (tap & 1) * 2;
  return (pair[1] * 256 + (uint8_t)pair[0]) / (wide ? 2 : 1);
}

static inline void sprat_dsp_depthwise_in_c(const int8_t *base, const int8_t *w, int8_t *out, const int32_t *taps,
                                            int32_t count, int32_t channels, int32_t zero, int32_t low, int32_t high,
                                            int shifts, int wide) {
  const int32_t weight_bytes = count / 2 * (wide ? 16 : 8) + count % 2 * 8;
  for (int32_t c = 0; c < channels; ++c) {
    const int8_t *group = w + c / 4 * (weight_bytes + 64);
    const int32_t *scales = (const int32_t *)(const void *)(group + weight_bytes) + c % 4;
    int32_t sum = scales[0] / (wide ? 2 : 1);
    for (int32_t t = 0; t < count; ++t) sum += base[taps[t] + c] * sprat_dsp_tap_weight(group, t, c % 4, count, wide);
    out[c] = (int8_t)sprat_requantize_small(sum, scales[4], scales[12], zero, low, high, shifts);
  }
}

#define SPRAT_DSP_DEPTHWISE(name, count, channels, step, zero, low, high, shifts, wide)                           \
  static void name(const int8_t *base, const void *weights, int8_t *out, const int32_t *taps, int32_t pixels) {   \
    for (int32_t p = 0; p < pixels; ++p) {                                                                        \
      sprat_dsp_depthwise_in_c(base + p * (step), (const int8_t *)weights, out + p * (channels), taps, count,     \
                               channels, zero, low, high, shifts, wide);                                          \
    }                                                                                                             \
  }
#endif
