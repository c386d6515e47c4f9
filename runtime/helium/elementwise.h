/* int8 add, subtract and multiply with Helium, four elements at a time. */
#pragma once

#include "../rows/elementwise.h"
#include "requantize.h"

#if SPRAT_HAS_HELIUM
/* Defines a function like sprat_pairwise_run, with the fields of a sprat_pairwise as its other arguments. */
#define SPRAT_HELIUM_PAIRWISE(name, multiplies, a_zero, b_zero, a_sign, b_sign, b_multiplier, b_shift, multiplier, \
                              shift, zero, low, high)                                                              \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int8_t *a, SPRAT_IN_REGISTER const int8_t *b,               \
                               SPRAT_IN_REGISTER int8_t *out, SPRAT_IN_REGISTER int32_t count) {                   \
    __asm__(SPRAT_ASM_OUTPUT(1, zero, low, high) SPRAT_ASM_SET("multiplies", multiplies)                           \
            SPRAT_ASM_SET("a_zero", a_zero) SPRAT_ASM_SET("b_zero", b_zero) SPRAT_ASM_SET("a_sign", a_sign)        \
            SPRAT_ASM_SET("b_sign", b_sign) SPRAT_ASM_SET("b_multiplier", b_multiplier)                            \
            SPRAT_ASM_SET("b_shift", b_shift) SPRAT_ASM_SET("multiplier", multiplier)                              \
            SPRAT_ASM_SET("shift", shift) SPRAT_HELIUM_PAIRWISE_BODY);                                             \
  }

#define SPRAT_HELIUM_CONSTANT(to, value) \
  "movw " to ", #(" value ") & 65535\n movt " to ", #((" value ") >> 16) & 65535\n"

#define SPRAT_HELIUM_PAIRWISE_BODY                                        \
  "push {r4-r11, lr}\n vpush {d8-d9}\n"                                   \
  SPRAT_HELIUM_LIMITS("32")                                               \
  SPRAT_HELIUM_CONSTANT("r4", ".La_zero") SPRAT_HELIUM_CONSTANT("r5", ".Lb_zero") \
  SPRAT_HELIUM_CONSTANT("r6", ".Lb_multiplier") SPRAT_HELIUM_CONSTANT("r7", ".Lmultiplier") \
  SPRAT_HELIUM_CONSTANT("r8", ".La_sign * 524288")                        \
  "dlstp.32 lr, r3\n"                                                     \
  "1:\n"                                                                  \
  "vldrb.s32 q0, [r1], #4\n vsub.i32 q0, q0, r5\n"                        \
  "vldrb.s32 q2, [r0], #4\n vsub.i32 q2, q2, r4\n"                        \
  ".if .Lmultiplies\n"                                                    \
  "vmul.i32 q0, q0, q2\n"                                                 \
  ".else\n"                                                               \
  "vshl.i32 q0, q0, #20\n vqrdmulh.s32 q0, q0, r6\n"                      \
  ".if .Lb_shift\n vshr.s32 q1, q0, #31\n vadd.i32 q0, q0, q1\n vrshr.s32 q0, q0, #.Lb_shift\n .endif\n" \
  ".if .Lb_sign < 0\n vneg.s32 q0, q0\n .endif\n"                         \
  "vmla.s32 q0, q2, r8\n"                                                 \
  ".endif\n"                                                              \
  "vqrdmulh.s32 q0, q0, r7\n"                                             \
  ".if .Llow < .Lzero\n vshr.s32 q1, q0, #31\n vadd.i32 q0, q0, q1\n .endif\n" \
  "vrshr.s32 q0, q0, #.Lshift\n vadd.i32 q0, q0, r11\n"                   \
  "vmax.s32 q0, q0, q3\n vmin.s32 q0, q0, q4\n vstrb.32 q0, [r2], #4\n"   \
  "letp lr, 1b\n"                                                         \
  "vpop {d8-d9}\n pop {r4-r11, pc}\n"
#else
#define SPRAT_HELIUM_PAIRWISE(name, ...)                                                \
  static void name(const int8_t *a, const int8_t *b, int8_t *out, int32_t count) {      \
    static const sprat_pairwise parameters = {__VA_ARGS__};                             \
    sprat_pairwise_run(a, b, out, count, &parameters);                                  \
  }
#endif
