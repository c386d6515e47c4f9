/* Requantizing with Helium, on Cortex-M55 and M85. The inner loops are assembly, since GCC 12 spills around
 * intrinsics and makes no low-overhead loops of them. */
#pragma once

#include "../scalar/requantize.h"

#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
#define SPRAT_HAS_HELIUM 1
#else
#define SPRAT_HAS_HELIUM 0
#endif

#if SPRAT_HAS_HELIUM && (__ARM_FEATURE_MVE & 2)
#define SPRAT_HAS_HELIUM_FLOAT 1
#else
#define SPRAT_HAS_HELIUM_FLOAT 0
#endif

/* Inline assembly that compares vectors overwrites the predicate, where the compiler may have one of its own. It goes
 * through SPRAT_COMPARING, and lists SPRAT_PREDICATE as clobbered. Clang has no name for that register. */
#ifdef __clang__
#define SPRAT_COMPARING(text) "vmrs r12, p0\n" text "\n vmsr p0, r12"
#define SPRAT_PREDICATE "r12"
#else
#define SPRAT_COMPARING(text) text
#define SPRAT_PREDICATE "p0"
#endif

#define SPRAT_HELIUM_CONSTANT(to, value) \
  "movw " to ", #(" value ") & 65535\n movt " to ", #((" value ") >> 16) & 65535\n"

/* Shifts `sums`, already multiplied, by the exponents in q0, and adds the zero point in r11. VRSHL rounds ties up,
 * so negative values first lose 1. Overwrites q1. */
#define SPRAT_HELIUM_SHIFT(sums)                            \
  ".if .Llow < .Lzero\n"                                    \
  "vshr.s32 q1, " sums ", #31\n"                            \
  "vadd.i32 " sums ", " sums ", q1\n"                       \
  ".endif\n"                                                \
  "vrshl.s32 " sums ", " sums ", q0\n"

/* Multiplies `sums` by the multipliers in q0. Those of powers of two are all a half, and need not be loaded. */
#define SPRAT_HELIUM_MULTIPLY(sums) \
  ".if .Lshifts\n vshr.s32 " sums ", " sums ", #1\n .else\n vqrdmulh.s32 " sums ", " sums ", q0\n .endif\n"

/* Loads the two vectors at r1 into q0, with `multiply` between them, and moves r1 past them. */
#define SPRAT_HELIUM_SCALES(multiply)                                     \
  ".if .Lshifts\n vldrw.32 q0, [r1, #16]\n adds r1, #32\n" multiply       \
  ".else\n vldrw.32 q0, [r1], #16\n" multiply "vldrw.32 q0, [r1], #16\n .endif\n"

#define SPRAT_HELIUM_SCALE(sums) SPRAT_HELIUM_SCALES(SPRAT_HELIUM_MULTIPLY(sums)) SPRAT_HELIUM_SHIFT(sums)

/* Puts the zero point in r11, and the limits in q3 and q4 as lanes of `bits` bits. */
#define SPRAT_HELIUM_LIMITS(bits)                                         \
  ".if .Llow >= -128 && .Llow < 128 && .Lhigh >= -128 && .Lhigh < 128\n"  \
  "mov r11, #.Llow\n vdup." bits " q3, r11\n"                             \
  "mov r11, #.Lhigh\n vdup." bits " q4, r11\n"                            \
  ".else\n"                                                               \
  SPRAT_HELIUM_CONSTANT("r11", ".Llow") "vdup." bits " q3, r11\n"         \
  SPRAT_HELIUM_CONSTANT("r11", ".Lhigh") "vdup." bits " q4, r11\n"        \
  ".endif\n"                                                              \
  "mov r11, #.Lzero\n"
