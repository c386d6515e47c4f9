/* Requantizing with the DSP extension of Cortex-M4, M7 and M33.
 *
 * Each group of four channels ends in 16 words: doubled biases, multipliers, offsets and shifts. An offset is
 * (2 * zero_point + 1) << (shift - 1), so SMMLAR does both roundings and adds the zero point. */
#pragma once

#include "../scalar/requantize.h"

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP) && defined(__ARM_FEATURE_UNALIGNED)
#define SPRAT_HAS_DSP 1
#else
#define SPRAT_HAS_DSP 0
#endif

#define SPRAT_DSP_MULTIPLIER(to, address) ".if .Lshifts == 0\n ldr " to ", " address "\n .endif\n"

#define SPRAT_DSP_ADD_SCALED(sum, multiplier, offset)                   \
  ".if .Lshifts\n add " sum ", " offset ", " sum ", asr #2\n"           \
  ".else\n smmlar " sum ", " sum ", " multiplier ", " offset "\n .endif\n"

/* Turns the doubled sum in `sum` into an output, and stores it at `address`. `spare` is overwritten. */
#define SPRAT_DSP_STORE(sum, multiplier, offset, shift, spare, address) \
  ".if .Llow < .Lzero\n"                                                \
  "add " spare ", " offset ", " sum ", asr #31\n"                       \
  SPRAT_DSP_ADD_SCALED(sum, multiplier, spare)                          \
  ".else\n"                                                             \
  SPRAT_DSP_ADD_SCALED(sum, multiplier, offset)                         \
  ".endif\n"                                                            \
  "asr " sum ", " sum ", " shift "\n"                                   \
  ".if .Lsize == 4\n str " sum ", " address "\n"                        \
  ".elseif .Lsize == 2\n ssat " sum ", #16, " sum "\n strh " sum ", " address "\n" \
  ".else\n"                                                             \
  "ssat " sum ", #8, " sum "\n"                                         \
  ".if .Llow > -128\n"                                                  \
  "cmp " sum ", #.Llow\n it lt\n movlt " sum ", #.Llow\n"               \
  ".endif\n"                                                            \
  ".if .Lhigh < 127\n"                                                  \
  "cmp " sum ", #.Lhigh\n it gt\n movgt " sum ", #.Lhigh\n"             \
  ".endif\n"                                                            \
  "strb " sum ", " address "\n"                                         \
  ".endif\n"
