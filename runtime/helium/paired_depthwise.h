/* The int8 depthwise kernel for sixteen channels at a time. Two products add up in 16 bits, unless a weight is -128, so
 * only every second tap is widened.
 *
 * Channels are in the order 0, 2, 1, 3 of every four. A group of weights has a vector of biases for each of those,
 * [taps][16] bytes in the usual order, and then multipliers and exponents for each in turn. */
#pragma once

#include "requantize.h"

#if SPRAT_HAS_HELIUM
#define SPRAT_HELIUM_WIDEN(products, low, high)                           \
  "vmovlb.s16 q0, " products "\n vadd.i32 " low ", " low ", q0\n"         \
  "vmovlt.s16 q0, " products "\n vadd.i32 " high ", " high ", q0\n"

/* Tap number .Li. q2 and q3 hold the even and the odd channels' products, and q4-q7 the sums. */
#define SPRAT_HELIUM_PAIRED_TAP(address)                                  \
  "vldrb.8 q0, " address "\n vldrb.8 q1, [r1], #16\n"                     \
  ".if .Li & 1\n"                                                         \
  "vmullb.s8 q1, q0, q1\n vadd.i16 q2, q2, q1\n vldrb.8 q1, [r1, #-16]\n" \
  "vmullt.s8 q1, q0, q1\n vadd.i16 q3, q3, q1\n"                          \
  ".else\n vmullb.s8 q2, q0, q1\n vmullt.s8 q3, q0, q1\n .endif\n"        \
  ".if (.Li & 1) || .Li + 1 == .Lcount\n"                                 \
  SPRAT_HELIUM_WIDEN("q2", "q4", "q5") SPRAT_HELIUM_WIDEN("q3", "q6", "q7") \
  ".endif\n"

/* Up to nine taps each have a register for their address, which `tap` names. */
#define SPRAT_HELIUM_EACH_POINTER(body)                                   \
  ".set .Li, 0\n .irp tap, r4, r5, r6, r7, r8, r9, r10, r3, r0\n"         \
  ".if .Li < .Lcount\n" body ".endif\n"                                   \
  ".set .Li, .Li + 1\n .endr\n"

/* Defines a sprat_depthwise_kernel, which reads up to 15 bytes past a pixel. */
#define SPRAT_HELIUM_PAIRED_DEPTHWISE(...) SPRAT_ASM_DEPTHWISE(SPRAT_HELIUM_PAIRED_BODY, __VA_ARGS__)

/* r1 is the weights, r2 the output, r12 the pixels and lr the channels that are left. With more than nine taps, r0 is
 * the input and r3 their list. */
#define SPRAT_HELIUM_PAIRED_BODY                                          \
  ".set .Lrounded, (.Lchannels + 15) & ~15\n"                             \
  "push {r1, r4-r11, lr}\n ldr r12, [sp, #40]\n vpush {d8-d15}\n"         \
  ".if .Lcount <= 9\n"                                                    \
  "mov lr, r0\n mov r11, r3\n"                                            \
  SPRAT_HELIUM_EACH_POINTER("ldr \\tap, [r11, #4 * .Li]\n add \\tap, lr\n") \
  ".endif\n"                                                              \
  "mov r11, #.Lzero\n"                                                    \
  "1:\n"                                                                  \
  "movw lr, #.Lchannels\n"                                                \
  "2:\n"                                                                  \
  ".irp sums, q4, q5, q6, q7\n vldrw.32 \\sums, [r1], #16\n .endr\n"      \
  ".if .Lcount <= 9\n"                                                    \
  SPRAT_HELIUM_EACH_POINTER(SPRAT_HELIUM_PAIRED_TAP("[\\tap], #16"))      \
  ".else\n"                                                               \
  ".set .Li, 0\n .rept .Lcount\n"                                         \
  ".if .Li & 1\n add r4, r5, r0\n"                                        \
  ".else\n ldrd r4, r5, [r3, #4 * .Li]\n add r4, r0\n .endif\n"           \
  SPRAT_HELIUM_PAIRED_TAP("[r4]")                                         \
  ".set .Li, .Li + 1\n .endr\n"                                           \
  "adds r0, #16\n"                                                        \
  ".endif\n"                                                              \
  ".irp sums, q4, q5, q6, q7\n" SPRAT_HELIUM_SCALE("\\sums") ".endr\n"    \
  "vqmovnb.s32 q2, q4\n vqmovnt.s32 q2, q5\n vqadd.s16 q2, q2, r11\n"     \
  "vqmovnb.s32 q3, q6\n vqmovnt.s32 q3, q7\n vqadd.s16 q3, q3, r11\n"     \
  "vqmovnb.s16 q0, q2\n vqmovnt.s16 q0, q3\n"                             \
  ".if .Llow > -128 || .Lhigh < 127\n"                                    \
  "mov r11, #.Llow\n vdup.8 q1, r11\n vmax.s8 q0, q0, q1\n"               \
  "mov r11, #.Lhigh\n vdup.8 q1, r11\n vmin.s8 q0, q0, q1\n"              \
  "mov r11, #.Lzero\n"                                                    \
  ".endif\n"                                                              \
  ".if .Lchannels & 15\n vctp.8 lr\n vpst\n vstrbt.8 q0, [r2], #16\n"     \
  ".else\n vstrb.8 q0, [r2], #16\n .endif\n"                              \
  ".if .Lchannels > 16\n subs lr, lr, #16\n bgt 2b\n .endif\n"            \
  ".if .Lchannels & 15\n subs r2, #.Lrounded - .Lchannels\n .endif\n"     \
  ".if .Lstep != .Lrounded\n"                                             \
  SPRAT_HELIUM_CONSTANT("lr", ".Lstep - .Lrounded")                       \
  ".if .Lcount <= 9\n" SPRAT_HELIUM_EACH_POINTER("add \\tap, lr\n") ".else\n add r0, lr\n .endif\n" \
  ".endif\n"                                                              \
  "ldr r1, [sp, #64]\n"                                                   \
  "subs r12, r12, #1\n bne 1b\n"                                          \
  "vpop {d8-d15}\n pop {r1, r4-r11, pc}\n"
#else
static inline void sprat_paired_depthwise_in_c(const int8_t *base, const int8_t *w, int8_t *out, const int32_t *taps,
                                               int32_t count, int32_t channels, int32_t zero, int32_t low,
                                               int32_t high, int shifts) {
  for (int32_t c = 0; c < channels; ++c) {
    const int8_t *group = w + c / 16 * (16 * count + 192);
    const int32_t vector = c % 2 * 2 + c % 4 / 2, lane = c % 16 / 4;
    const int32_t *scales = (const int32_t *)(const void *)(group + 64 + 16 * count) + 8 * vector + lane;
    int32_t sum = ((const int32_t *)(const void *)group)[4 * vector + lane];
    for (int32_t t = 0; t < count; ++t) sum += base[taps[t] + c] * group[64 + 16 * t + c % 16];
    out[c] = (int8_t)sprat_requantize_small(sum, scales[0], -scales[4], zero, low, high, shifts);
  }
}

#define SPRAT_HELIUM_PAIRED_DEPTHWISE(name, count, channels, step, zero, low, high, shifts)                       \
  static void name(const int8_t *base, const void *weights, int8_t *out, const int32_t *taps, int32_t pixels) {   \
    for (int32_t p = 0; p < pixels; ++p) {                                                                        \
      sprat_paired_depthwise_in_c(base + p * (step), (const int8_t *)weights, out + p * (channels), taps, count,  \
                                  channels, zero, low, high, shifts);                                             \
    }                                                                                                             \
  }
#endif
