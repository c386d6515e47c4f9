/* The int8 matrix product for Cortex-M4, M7 and M33: two pixels by four channels, with SMLAD.
 *
 * The pixels are first widened to 16 bits in scratch. Each step then covers two of every four depths, (0, 2) or
 * (1, 3), as SXTB16 pairs them. A step's weights are two words, for channels 0 and 1 and for channels 2 and 3; each
 * halfword has the even channel in its low byte and the odd one in its high byte.
 *
 * With `merged`, a halfword is the number 256 * odd + even, and is multiplied as it is. Subtracting the even
 * channel's sum at the end leaves 256 times the odd one's, which saves half of the unpacking. The compiler merges
 * only where it has proved that those sums fit in 24 bits. */
#pragma once

#include "requantize.h"

#if SPRAT_HAS_DSP
/* Widens `count` words of each pixel, from r0 and r12 to r3. */
#define SPRAT_DSP_WIDEN(count)                                              \
  ".set .Li, 0\n"                                                           \
  ".rept " count "\n"                                                       \
  "ldr r4, [r0, #4 * .Li]\n"                                                \
  ".if .Lpixels == 2\n ldr r5, [r12, #4 * .Li]\n .endif\n"                  \
  "sxtb16 r6, r4\n str r6, [r3, #8 * .Lpixels * .Li]\n"                     \
  "sxtb16 r6, r4, ror #8\n str r6, [r3, #(8 * .Li + 4) * .Lpixels]\n"       \
  ".if .Lpixels == 2\n"                                                     \
  "sxtb16 r6, r5\n str r6, [r3, #16 * .Li + 4]\n"                           \
  "sxtb16 r6, r5, ror #8\n str r6, [r3, #16 * .Li + 12]\n"                  \
  ".endif\n"                                                                \
  ".set .Li, .Li + 1\n"                                                     \
  ".endr\n"

/* Adds `weights` times the pixels in r4 and r5 to one channel's two sums. The first step starts the sums. */
#define SPRAT_DSP_MULTIPLY(weights, sum0, sum1)                             \
  ".if .Lstarting\n"                                                        \
  "smuad " sum0 ", r4, " weights "\n"                                       \
  ".if .Lpixels == 2\n smuad " sum1 ", r5, " weights "\n .endif\n"          \
  ".else\n"                                                                 \
  "smlad " sum0 ", r4, " weights ", " sum0 "\n"                             \
  ".if .Lpixels == 2\n smlad " sum1 ", r5, " weights ", " sum1 "\n .endif\n" \
  ".endif\n"

/* `count` steps, with pixels at r0 and weights at r1. Sums are in r6-r9 for one pixel and r10-r12, lr for the other. */
#define SPRAT_DSP_STEPS(count)                                              \
  ".set .Li, 0\n"                                                           \
  ".rept " count "\n"                                                       \
  "ldr r2, [r1, #8 * .Li]\n"                                                \
  "ldr r4, [r0, #4 * .Lpixels * .Li]\n"                                     \
  ".if .Lpixels == 2\n ldr r5, [r0, #8 * .Li + 4]\n .endif\n"               \
  ".if .Lmerged\n"                                                          \
  "ldr r3, [r1, #8 * .Li + 4]\n"                                            \
  SPRAT_DSP_MULTIPLY("r2", "r7", "r11")                                     \
  SPRAT_DSP_MULTIPLY("r3", "r9", "lr")                                      \
  "sxtb16 r2, r2\n sxtb16 r3, r3\n"                                         \
  SPRAT_DSP_MULTIPLY("r2", "r6", "r10")                                     \
  SPRAT_DSP_MULTIPLY("r3", "r8", "r12")                                     \
  ".else\n"                                                                 \
  "sxtb16 r3, r2, ror #8\n sxtb16 r2, r2\n"                                 \
  SPRAT_DSP_MULTIPLY("r2", "r6", "r10")                                     \
  SPRAT_DSP_MULTIPLY("r3", "r7", "r11")                                     \
  "ldr r2, [r1, #8 * .Li + 4]\n"                                            \
  "sxtb16 r3, r2, ror #8\n sxtb16 r2, r2\n"                                 \
  SPRAT_DSP_MULTIPLY("r2", "r8", "r12")                                     \
  SPRAT_DSP_MULTIPLY("r3", "r9", "lr")                                      \
  ".endif\n"                                                                \
  ".set .Li, .Li + 1\n .set .Lstarting, 0\n"                                \
  ".endr\n"

/* Doubles a sum and adds the bias in r2. */
#define SPRAT_DSP_BIAS(channel, sum)                                        \
  ".if .Lmerged && (" channel " & 1)\n add " sum ", r2, " sum ", asr #7\n"  \
  ".else\n add " sum ", r2, " sum ", lsl #1\n .endif\n"

/* Stores one channel of both pixels at r0, and leaves if it is the layer's last. */
#define SPRAT_DSP_CHANNEL(channel, sum0, sum1)                              \
  "ldr r2, [r1, #.Lscales + 4 * " channel "]\n"                             \
  SPRAT_DSP_MULTIPLIER("r3", "[r1, #.Lscales + 4 * " channel " + 16]")      \
  "ldr r4, [r1, #.Lscales + 4 * " channel " + 32]\n"                        \
  "ldr r5, [r1, #.Lscales + 4 * " channel " + 48]\n"                        \
  SPRAT_DSP_BIAS(channel, sum0)                                             \
  ".if .Lpixels == 2\n" SPRAT_DSP_BIAS(channel, sum1) ".endif\n"            \
  SPRAT_DSP_STORE(sum0, "r3", "r4", "r5", "r2", "[r0, #.Lsize * " channel "]") \
  ".if .Lpixels == 2\n"                                                     \
  SPRAT_DSP_STORE(sum1, "r3", "r4", "r5", "r2", "[r0, #.Lout_pitch + .Lsize * " channel "]") \
  ".endif\n"                                                                \
  ".if (.Lchannels & 3) == (" channel " + 1)\n"                             \
  "ldr r2, [sp, #8]\n cmp r0, r2\n beq 9f\n"                                \
  ".endif\n"

/* Defines a sprat_matmul_kernel for 1 or 2 pixels, which reads up to 3 bytes past them. The stack holds the widened
 * pixels' address, this group's output, the last group's output and the end of the widened pixels. */
#define SPRAT_DSP_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts, merged, unroll)        \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int8_t *x, SPRAT_IN_REGISTER const void *weights,          \
                               SPRAT_IN_REGISTER int8_t *out, SPRAT_IN_REGISTER int8_t *scratch) {                \
    __asm__(SPRAT_ASM_OUTPUT(channels, zero, low, high, shifts) SPRAT_ASM_SET("pixels", pixels)                   \
            SPRAT_ASM_SET("depth", depth) SPRAT_ASM_SET("pitch", pitch) SPRAT_ASM_SET("out_pitch", out_pitch)     \
            SPRAT_ASM_SET("merged", merged) SPRAT_ASM_SET("unroll", unroll) SPRAT_DSP_MATMUL_BODY);               \
  }

#define SPRAT_DSP_MATMUL_BODY                                               \
  ".set .Lwords, (.Ldepth + 3) / 4\n"                                       \
  ".set .Lrounds, (2 * .Lwords - 1) / .Lunroll\n"                           \
  ".set .Lhead, 2 * .Lwords - .Lrounds * .Lunroll\n"                        \
  "push {r4-r11, lr}\n"                                                     \
  "sub sp, #20\n"                                                           \
  "str r3, [sp]\n str r2, [sp, #4]\n"                                       \
  SPRAT_ASM_ADD("r2", "r2", ".Lsize * ((.Lchannels - 1) & ~3)") "str r2, [sp, #8]\n" \
  SPRAT_ASM_ADD("r2", "r3", "8 * .Lpixels * .Lwords") "str r2, [sp, #12]\n" \
  ".if .Lpixels == 2\n" SPRAT_ASM_ADD("r12", "r0", ".Lpitch") ".endif\n"    \
  ".set .Lbatch, (.Lunroll + 3) / 4\n"                                      \
  ".set .Lrest, .Lwords % .Lbatch\n"                                        \
  ".if .Lwords < 2 * .Lbatch\n"                                             \
  SPRAT_DSP_WIDEN(".Lwords")                                                \
  ".else\n"                                                                 \
  "sub r2, r2, #8 * .Lpixels * .Lrest\n"                                    \
  "1:\n"                                                                    \
  SPRAT_DSP_WIDEN(".Lbatch")                                                \
  "adds r0, #4 * .Lbatch\n adds r3, #8 * .Lpixels * .Lbatch\n"              \
  ".if .Lpixels == 2\n add r12, r12, #4 * .Lbatch\n .endif\n"               \
  "cmp r3, r2\n bne 1b\n"                                                   \
  SPRAT_DSP_WIDEN(".Lrest")                                                 \
  ".endif\n"                                                                \
  "2:\n"                                                                    \
  "ldr r0, [sp]\n"                                                          \
  ".set .Lstarting, 1\n"                                                    \
  SPRAT_DSP_STEPS(".Lhead")                                                 \
  ".set .Lscales, 8 * .Lhead\n"                                             \
  ".if .Lrounds\n"                                                          \
  "add r0, r0, #4 * .Lpixels * .Lhead\n add r1, r1, #8 * .Lhead\n"          \
  "3:\n"                                                                    \
  SPRAT_DSP_STEPS(".Lunroll")                                               \
  ".set .Lscales, 8 * .Lunroll\n"                                           \
  ".endif\n"                                                                \
  ".if .Lrounds > 1\n"                                                      \
  "ldr r2, [sp, #12]\n"                                                     \
  "add r0, r0, #4 * .Lpixels * .Lunroll\n add r1, r1, #8 * .Lunroll\n"      \
  "cmp r0, r2\n bne 3b\n"                                                   \
  ".set .Lscales, 0\n"                                                      \
  ".endif\n"                                                                \
  ".if .Lmerged\n"                                                          \
  "sub r7, r7, r6\n sub r9, r9, r8\n"                                       \
  ".if .Lpixels == 2\n sub r11, r11, r10\n sub lr, lr, r12\n .endif\n"      \
  ".endif\n"                                                                \
  "ldr r0, [sp, #4]\n"                                                      \
  SPRAT_DSP_CHANNEL("0", "r6", "r10")                                       \
  SPRAT_DSP_CHANNEL("1", "r7", "r11")                                       \
  SPRAT_DSP_CHANNEL("2", "r8", "r12")                                       \
  "ldr r6, [sp, #8]\n"                                                      \
  SPRAT_DSP_CHANNEL("3", "r9", "lr")                                        \
  "cmp r0, r6\n"                                                            \
  "add r0, r0, #4 * .Lsize\n str r0, [sp, #4]\n"                            \
  "add r1, r1, #.Lscales + 64\n"                                            \
  "bne 2b\n"                                                                \
  "9:\n"                                                                    \
  "add sp, #20\n"                                                           \
  "pop {r4-r11, pc}\n"
#else
static inline void sprat_dsp_matmul_in_c(const int8_t *x, const int8_t *w, int8_t *out, int32_t pixels, int32_t depth,
                                         int32_t pitch, int32_t channels, int32_t out_pitch, int32_t zero,
                                         int32_t low, int32_t high, int shifts, int merged) {
  const int32_t padded = (depth + 3) & ~3;
  for (int32_t c = 0; c < channels; ++c) {
    const int8_t *group = w + c / 4 * (4 * padded + 64);
    const int32_t *scales = (const int32_t *)(const void *)(group + 4 * padded) + c % 4;
    for (int32_t p = 0; p < pixels; ++p) {
      int32_t sum = scales[0] / 2;
      for (int32_t k = 0; k < depth; ++k) {
        const int8_t *pair = group + (k & ~3) * 4 + (k & 1) * 8 + (c & 2) * 2 + (k & 2);
        sum += x[p * pitch + k] * (pair[c & 1] + (merged && (c & 1) && pair[0] < 0));
      }
      sprat_put_output(out + p * out_pitch, c, sum, scales[4], scales[12], zero, low, high, shifts);
    }
  }
}

#define SPRAT_DSP_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts, merged, unroll) \
  static void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {                   \
    (void)scratch;                                                                                         \
    sprat_dsp_matmul_in_c(x, (const int8_t *)weights, out, pixels, depth, pitch, channels, out_pitch, zero, low, \
                          high, shifts, merged);                                                           \
  }
#endif
