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

/* Multiplies and shifts `sums` by the two vectors at r1, and moves r1 past them. */
#define SPRAT_HELIUM_SCALE(sums)                                          \
  "vldrw.32 q0, [r1], #16\n vqrdmulh.s32 " sums ", " sums ", q0\n"        \
  "vldrw.32 q0, [r1], #16\n" SPRAT_HELIUM_SHIFT(sums)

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
