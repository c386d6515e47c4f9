/* Add, subtract and multiply with Helium, four elements at a time. */
#pragma once

#include "../generic/stored.h"
#include "../generic/unary.h"
#include "../rows/elementwise.h"
#include "requantize.h"

#if SPRAT_HAS_HELIUM
/* Defines a function that does sprat_pairwise_one to `count` elements. The other arguments are a sprat_pairwise. */
#define SPRAT_HELIUM_PAIRWISE(name, bytes, multiplies, a_zero, b_zero, gain, a_sign, b_sign, b_multiplier,         \
                              b_shift, multiplier, shift, zero, low, high)                                         \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int8_t *a, SPRAT_IN_REGISTER const int8_t *b,               \
                               SPRAT_IN_REGISTER int8_t *out, SPRAT_IN_REGISTER int32_t count) {                   \
    __asm__(SPRAT_ASM_OUTPUT(1, zero, low, high, 0) SPRAT_ASM_SET("multiplies", multiplies)                           \
            SPRAT_ASM_SET("a_zero", a_zero) SPRAT_ASM_SET("b_zero", b_zero) SPRAT_ASM_SET("a_sign", a_sign)        \
            SPRAT_ASM_SET("b_sign", b_sign) SPRAT_ASM_SET("b_multiplier", b_multiplier)                            \
            SPRAT_ASM_SET("b_shift", b_shift) SPRAT_ASM_SET("multiplier", multiplier)                              \
            SPRAT_ASM_SET("shift", shift) SPRAT_ASM_SET("bytes", bytes) SPRAT_ASM_SET("gain", gain)                \
            SPRAT_HELIUM_PAIRWISE_BODY);                                                                           \
  }

#define SPRAT_HELIUM_PAIRWISE_BODY                                        \
  "push {r4-r11, lr}\n vpush {d8-d9}\n"                                   \
  SPRAT_HELIUM_LIMITS("32")                                               \
  SPRAT_HELIUM_CONSTANT("r4", ".La_zero") SPRAT_HELIUM_CONSTANT("r5", ".Lb_zero") \
  SPRAT_HELIUM_CONSTANT("r6", ".Lb_multiplier") SPRAT_HELIUM_CONSTANT("r7", ".Lmultiplier") \
  SPRAT_HELIUM_CONSTANT("r8", ".La_sign * (1 << .Lgain) / 2")             \
  "dlstp.32 lr, r3\n"                                                     \
  "1:\n"                                                                  \
  ".if .Lbytes == 1\n"                                                    \
  "vldrb.s32 q0, [r1], #4\n vsub.i32 q0, q0, r5\n"                        \
  "vldrb.s32 q2, [r0], #4\n vsub.i32 q2, q2, r4\n"                        \
  ".else\n vldrh.s32 q0, [r1], #8\n vldrh.s32 q2, [r0], #8\n .endif\n"    \
  ".if .Lmultiplies\n"                                                    \
  "vmul.i32 q0, q0, q2\n"                                                 \
  ".else\n"                                                               \
  ".if .Lb_multiplier == (1 << 30)\n vshl.i32 q0, q0, #.Lgain - 1\n"        \
  ".else\n vshl.i32 q0, q0, #.Lgain\n vqrdmulh.s32 q0, q0, r6\n .endif\n" \
  ".if .Lb_shift\n vshr.s32 q1, q0, #31\n vadd.i32 q0, q0, q1\n vrshr.s32 q0, q0, #.Lb_shift\n .endif\n" \
  ".if .Lb_sign < 0\n vneg.s32 q0, q0\n .endif\n"                         \
  "vmla.s32 q0, q2, r8\n"                                                 \
  ".endif\n"                                                              \
  ".if .Lmultiplier == (1 << 30)\n vrshr.s32 q0, q0, #1\n .else\n vqrdmulh.s32 q0, q0, r7\n .endif\n" \
  ".if .Llow < .Lzero\n vshr.s32 q1, q0, #31\n vadd.i32 q0, q0, q1\n .endif\n" \
  "vrshr.s32 q0, q0, #.Lshift\n vadd.i32 q0, q0, r11\n"                   \
  "vmax.s32 q0, q0, q3\n vmin.s32 q0, q0, q4\n"                           \
  ".if .Lbytes == 1\n vstrb.32 q0, [r2], #4\n .else\n vstrh.32 q0, [r2], #8\n .endif\n" \
  "letp lr, 1b\n"                                                         \
  "vpop {d8-d9}\n pop {r4-r11, pc}\n"
#else
#define SPRAT_HELIUM_PAIRWISE(name, ...)                                                \
  static void name(const int8_t *a, const int8_t *b, int8_t *out, int32_t count) {      \
    static const sprat_pairwise p = {__VA_ARGS__};                                      \
    const int32_t format = p.bytes == 1 ? SPRAT_STORED_I8 : SPRAT_STORED_I16;           \
    for (int32_t i = 0; i < count; ++i) {                                               \
      const int32_t x = sprat_load_stored(a, format, i), y = sprat_load_stored(b, format, i); \
      sprat_put_stored(out, format, i, sprat_pairwise_one(x, y, &p));                   \
    }                                                                                   \
  }
#endif

#if SPRAT_HAS_HELIUM_FLOAT
/* Clamps q0 between the floats in two registers. NaN stays NaN, and would count as "less than". */
#define SPRAT_HELIUM_CLAMP(low, high)                                     \
  "vdup.32 q1, " low "\n vcmp.f32 gt, q1, q0\n vpsel q0, q1, q0\n"        \
  "vdup.32 q1, " high "\n vcmp.f32 gt, q0, q1\n vpsel q0, q1, q0\n"

#define SPRAT_HELIUM_FLOAT_LOOP(work)                                                             \
  __asm__ volatile(SPRAT_COMPARING("dlstp.32 lr, %[count]\n"                                      \
                                   "1: vldrw.32 q0, [%[a]], #16\n vldrw.32 q1, [%[b]], #16\n" work \
                                   "vstrw.32 q0, [%[out]], #16\n letp lr, 1b")                    \
                   : [a] "+&r"(a), [b] "+&r"(b), [out] "+&r"(out)                                 \
                   : [count] "r"(count), [low] "r"(low), [high] "r"(high)                         \
                   : "lr", "d0", "d1", "d2", "d3", SPRAT_PREDICATE, "memory")

#define SPRAT_HELIUM_FLOAT_RUN(instruction)                                                       \
  if (low == -INFINITY && high == INFINITY) {                                                     \
    SPRAT_HELIUM_FLOAT_LOOP(instruction ".f32 q0, q0, q1\n");                                     \
  } else {                                                                                        \
    SPRAT_HELIUM_FLOAT_LOOP(instruction ".f32 q0, q0, q1\n" SPRAT_HELIUM_CLAMP("%[low]", "%[high]")); \
  }
#endif

/* Adds, subtracts or multiplies, as `kind` is 0, 1 or 2. */
static SPRAT_INLINE void sprat_float_run(const void *a, const void *b, void *out, int32_t count, int32_t kind,
                                         float low, float high) {
#if SPRAT_HAS_HELIUM_FLOAT
  if (kind == 0) {
    SPRAT_HELIUM_FLOAT_RUN("vadd")
  } else if (kind == 1) {
    SPRAT_HELIUM_FLOAT_RUN("vsub")
  } else {
    SPRAT_HELIUM_FLOAT_RUN("vmul")
  }
#else
  for (int32_t i = 0; i < count; ++i) {
    const float x = ((const float *)a)[i], y = ((const float *)b)[i];
    ((float *)out)[i] = sprat_between(kind == 0 ? x + y : kind == 1 ? x - y : x * y, low, high);
  }
#endif
}
