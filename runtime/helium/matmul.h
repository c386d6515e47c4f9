/* The int8 matrix product with Helium: three pixels by two channels, sixteen products for each VMLAV.
 *
 * Weights are laid out as in scalar/matmul.h, in runs of 16. Sums can go only to even core registers, so a group of
 * four channels takes two passes. The second runs backwards, which leaves the pixels' pointers ready for the next. */
#pragma once

#include "../scalar/matmul.h"
#include "requantize.h"

#if SPRAT_HAS_HELIUM
#define SPRAT_HELIUM_DOT(sum, weights)                                    \
  ".if .Lstarting\n vmlav.s8 " sum ", q2, " weights "\n"                  \
  ".else\n vmlava.s8 " sum ", q2, " weights "\n .endif\n"

#define SPRAT_HELIUM_PIXEL(address, sum0, sum1) \
  "vldrb.8 q2, " address "\n" SPRAT_HELIUM_DOT(sum0, "q0") SPRAT_HELIUM_DOT(sum1, "q1")

/* One run of the depth, for three pixels and channels 0 and 2. */
#define SPRAT_HELIUM_FORWARDS                                             \
  "vldrb.8 q1, [r1, #32]\n vldrb.8 q0, [r1], #64\n"                       \
  SPRAT_HELIUM_PIXEL("[r3], #16", "r2", "r4")                             \
  SPRAT_HELIUM_PIXEL("[r5], #16", "r6", "r8")                             \
  SPRAT_HELIUM_PIXEL("[r7], #16", "r10", "r12")

/* The same for channels 1 and 3. */
#define SPRAT_HELIUM_BACKWARDS                                            \
  "vldrb.8 q0, [r1, #-64]!\n vldrb.8 q1, [r1, #32]\n"                     \
  SPRAT_HELIUM_PIXEL("[r3, #-16]!", "r2", "r4")                           \
  SPRAT_HELIUM_PIXEL("[r5, #-16]!", "r6", "r8")                           \
  SPRAT_HELIUM_PIXEL("[r7, #-16]!", "r10", "r12")

/* One run of the depth, for one pixel and all four channels. */
#define SPRAT_HELIUM_ALONE                                                \
  "vldrb.8 q2, [r3], #16\n"                                               \
  ".irp sum, r2, r4, r6, r8\n"                                            \
  "vldrb.8 q0, [r1], #16\n" SPRAT_HELIUM_DOT("\\sum", "q0")               \
  ".endr\n"

/* Repeats `run` over the whole depth. */
#define SPRAT_HELIUM_PASS(run)                                            \
  ".set .Lstarting, 1\n" run ".set .Lstarting, 0\n"                       \
  ".rept .Lhead - 1\n" run ".endr\n"                                      \
  ".if .Lrounds\n"                                                        \
  "movw lr, #.Lrounds\n dls lr, lr\n"                                     \
  "2:\n .rept .Lunroll\n" run ".endr\n le lr, 2b\n"                       \
  ".endif\n"

/* Repeats `body` for each pixel, whose vector `sums` names. */
#define SPRAT_HELIUM_EACH(body)                                           \
  ".if .Lpixels == 3\n .irp sums, q5, q6, q7\n" body ".endr\n"            \
  ".else\n .irp sums, q5\n" body ".endr\n .endif\n"

#define SPRAT_HELIUM_PUT(store, sums, address)                            \
  ".if .Lchannels & 3\n vpst\n" store "t.32 " sums ", " address "\n"      \
  ".else\n" store ".32 " sums ", " address "\n .endif\n"

#define SPRAT_HELIUM_STORE(sums, address)                                 \
  SPRAT_HELIUM_SHIFT(sums)                                                \
  "vadd.i32 " sums ", " sums ", r11\n"                                    \
  "vmax.s32 " sums ", " sums ", q3\n vmin.s32 " sums ", " sums ", q4\n"   \
  ".if .Lsize == 1\n" SPRAT_HELIUM_PUT("vstrb", sums, address)            \
  ".elseif .Lsize == 2\n" SPRAT_HELIUM_PUT("vstrh", sums, address)        \
  ".else\n" SPRAT_HELIUM_PUT("vstrw", sums, address) ".endif\n"

/* Defines a sprat_matmul_kernel for 1 or 3 pixels, which reads up to 15 bytes past them. */
#define SPRAT_HELIUM_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts, unroll)     \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int8_t *x, SPRAT_IN_REGISTER const void *weights,          \
                               SPRAT_IN_REGISTER int8_t *out, SPRAT_IN_REGISTER int8_t *scratch) {                \
    __asm__(SPRAT_ASM_OUTPUT(channels, zero, low, high, shifts) SPRAT_ASM_SET("pixels", pixels)                   \
            SPRAT_ASM_SET("depth", depth) SPRAT_ASM_SET("pitch", pitch) SPRAT_ASM_SET("out_pitch", out_pitch)     \
            SPRAT_ASM_SET("unroll", unroll) SPRAT_HELIUM_MATMUL_BODY);                                            \
  }

/* r0 is the output, r1 the weights, r3, r5 and r7 the pixels, and r9 the channels that are left. */
#define SPRAT_HELIUM_MATMUL_BODY                                          \
  ".set .Lruns, (.Ldepth + 15) / 16\n"                                    \
  ".set .Lrounds, (.Lruns - 1) / .Lunroll\n"                              \
  ".if .Lrounds < 2\n .set .Lrounds, 0\n .endif\n"                        \
  ".set .Lhead, .Lruns - .Lrounds * .Lunroll\n"                           \
  "push {r4-r11, lr}\n vpush {d8-d15}\n"                                  \
  "mov r3, r0\n"                                                          \
  ".if .Lpixels == 3\n"                                                   \
  SPRAT_ASM_ADD("r5", "r3", ".Lpitch") SPRAT_ASM_ADD("r7", "r5", ".Lpitch") \
  ".else\n mov r5, r0\n .endif\n"                                         \
  "mov r0, r2\n movw r9, #.Lchannels\n"                                   \
  SPRAT_HELIUM_LIMITS("32")                                               \
  "1:\n"                                                                  \
  ".if .Lpixels == 3\n"                                                   \
  SPRAT_HELIUM_PASS(SPRAT_HELIUM_FORWARDS)                                \
  "vmov q5[2], q5[0], r2, r4\n vmov q6[2], q6[0], r6, r8\n vmov q7[2], q7[0], r10, r12\n" \
  "adds r1, #16\n"                                                        \
  SPRAT_HELIUM_PASS(SPRAT_HELIUM_BACKWARDS)                               \
  "vmov q5[3], q5[1], r2, r4\n vmov q6[3], q6[1], r6, r8\n vmov q7[3], q7[1], r10, r12\n" \
  SPRAT_ASM_ADD("r1", "r1", "64 * .Lruns - 16")                           \
  ".else\n"                                                               \
  SPRAT_HELIUM_PASS(SPRAT_HELIUM_ALONE)                                   \
  "vmov q5[2], q5[0], r2, r6\n vmov q5[3], q5[1], r4, r8\n mov r3, r5\n"  \
  ".endif\n"                                                              \
  "vldrw.32 q0, [r1], #16\n" SPRAT_HELIUM_EACH("vadd.i32 \\sums, \\sums, q0\n") \
  SPRAT_HELIUM_SCALES(SPRAT_HELIUM_EACH(SPRAT_HELIUM_MULTIPLY("\\sums"))) \
  ".if .Lchannels & 3\n vctp.32 r9\n .endif\n"                            \
  ".if .Lpixels == 3\n"                                                   \
  ".if .Lout_pitch < 64\n"                                                \
  SPRAT_HELIUM_STORE("q6", "[r0, #.Lout_pitch]") SPRAT_HELIUM_STORE("q7", "[r0, #2 * .Lout_pitch]") \
  ".else\n"                                                               \
  SPRAT_ASM_ADD("r2", "r0", ".Lout_pitch") SPRAT_HELIUM_STORE("q6", "[r2]") \
  SPRAT_ASM_ADD("r2", "r2", ".Lout_pitch") SPRAT_HELIUM_STORE("q7", "[r2]") \
  ".endif\n"                                                              \
  ".endif\n"                                                              \
  SPRAT_HELIUM_STORE("q5", "[r0], #4 * .Lsize")                           \
  "subs r9, r9, #4\n bgt 1b\n"                                            \
  "vpop {d8-d15}\n pop {r4-r11, pc}\n"
#else
#define SPRAT_HELIUM_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts, unroll)     \
  static void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {                          \
    (void)scratch;                                                                                                \
    sprat_plain_matmul(x, (const int8_t *)weights, out, pixels, depth, pitch, channels, out_pitch, zero, low,    \
                       high, shifts, 16, ((depth) + 15) & ~15);                                                   \
  }
#endif
