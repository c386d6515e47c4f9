/* The int8 matrix product for Cortex-M0, M0+ and M23. It makes no unaligned access.
 *
 * Weights are laid out as in scalar/matmul.h, in runs of 1, with the depth padded to a multiple of 4. */
#pragma once

#include "../scalar/matmul.h"

#if defined(__GNUC__) && defined(__thumb__) && !defined(__thumb2__)
/* sums = biases + x . w for four channels, reading up to 3 bytes past x. Signed byte loads take only register
 * offsets, so r4-r7 hold 0 to 3, and the sums sit in the high registers, which can be added to but little else. */
static SPRAT_NAKED void sprat_thumb1_dot(SPRAT_IN_REGISTER const int8_t *x, SPRAT_IN_REGISTER const int8_t *w,
                                         SPRAT_IN_REGISTER const int32_t *biases, SPRAT_IN_REGISTER int32_t *sums) {
  __asm__(
      ".syntax unified\n"
      "push {r4-r7, lr}\n"
      "mov r4, r8\n mov r5, r9\n mov r6, r10\n"
      "push {r3-r6}\n"
      "mov r12, r2\n"
      "ldm r2!, {r4-r7}\n"
      "mov r8, r4\n mov r9, r5\n mov r10, r6\n mov lr, r7\n"
      "movs r4, #0\n movs r5, #1\n movs r6, #2\n movs r7, #3\n"
      "1:\n"
      ".irp k, r4, r5, r6, r7\n"
      "ldrsb r2, [r0, \\k]\n"
      "ldrsb r3, [r1, r4]\n muls r3, r2, r3\n add r8, r3\n"
      "ldrsb r3, [r1, r5]\n muls r3, r2, r3\n add r9, r3\n"
      "ldrsb r3, [r1, r6]\n muls r3, r2, r3\n add r10, r3\n"
      "ldrsb r3, [r1, r7]\n muls r3, r2, r3\n add lr, r3\n"
      "adds r1, #4\n"
      ".endr\n"
      "adds r0, #4\n"
      "cmp r1, r12\n"
      "bne 1b\n"
      "mov r0, r8\n mov r1, r9\n mov r2, r10\n mov r7, lr\n"
      "pop {r3-r6}\n"
      "stm r3!, {r0-r2, r7}\n"
      "mov r8, r4\n mov r9, r5\n mov r10, r6\n"
      "pop {r4-r7, pc}\n");
}

/* Defines a sprat_matmul_kernel for one pixel: there are no registers for a second. */
#define SPRAT_THUMB1_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts)        \
  static SPRAT_NOINLINE void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {      \
    const int32_t *w = (const int32_t *)weights;                                                             \
    (void)scratch;                                                                                           \
    const int32_t size = sprat_output_size(high);                                                            \
    for (const int8_t *end = out + size * (channels); out < end; out += 4 * size, w += 12) {                 \
      int32_t sums[4];                                                                                       \
      sprat_thumb1_dot(x, (const int8_t *)w, w + (((depth) + 3) & ~3), sums);                                \
      w += ((depth) + 3) & ~3;                                                                               \
      SPRAT_UNROLL                                                                                           \
      for (int32_t c = 0; c < 4; ++c) {                                                                      \
        if ((channels) % 4 != 0 && out + size * c == end) return;                                            \
        sprat_put_output(out, c, sums[c], w[4 + c], -w[8 + c], zero, low, high, shifts);                     \
      }                                                                                                      \
    }                                                                                                        \
  }
#else
#define SPRAT_THUMB1_MATMUL(name, pixels, depth, pitch, channels, out_pitch, zero, low, high, shifts)        \
  static void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {                     \
    (void)scratch;                                                                                           \
    sprat_plain_matmul(x, (const int8_t *)weights, out, pixels, depth, pitch, channels, out_pitch, zero, low,    \
                       high, shifts, 1, ((depth) + 3) & ~3);                                                 \
  }
#endif
