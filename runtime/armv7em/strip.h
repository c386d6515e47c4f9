/* The sliding depthwise kernel of scalar/strip.h, with two rows of the window for each SMLAD.
 *
 * r4-r9 are the sums, r10-r12 up to three taps, r0 and lr the two rows and r1 the weights. The stack holds this
 * channel's input and output, the end of the outputs, and then the offsets of the rows. */
#pragma once

#include "../scalar/strip.h"
#include "requantize.h"

#if SPRAT_HAS_DSP
/* Repeats `body` for each output: `.Lp` counts them, and `sum` names the register. */
#define SPRAT_DSP_EACH_SUM(body)                                            \
  ".set .Lp, 0\n .irp sum, r4, r5, r6, r7, r8, r9\n"                        \
  ".if .Lp < .Lpixels\n" body ".endif\n"                                    \
  ".set .Lp, .Lp + 1\n .endr\n"

/* Repeats `body` for each of the taps from .Lchunk on that have a register, which `tap` names. */
#define SPRAT_DSP_EACH_TAP(body)                                            \
  ".set .Lk, .Lchunk\n .irp tap, r10, r11, r12\n"                           \
  ".if .Lk < .Ltaps\n" body ".endif\n"                                      \
  ".set .Lk, .Lk + 1\n .endr\n"

/* Repeats `body` for each output and tap that meet at `column`. */
#define SPRAT_DSP_EACH_USE(column, body)                                    \
  SPRAT_DSP_EACH_TAP(SPRAT_DSP_EACH_SUM(                                    \
    ".if .Lp * .Lstride + .Lk * .Ldilation == (" column ")\n" body ".endif\n"))

#define SPRAT_DSP_STRIP_LOAD(to, row, column)                               \
  ".set .Lused, 0\n" SPRAT_DSP_EACH_USE(column, ".set .Lused, 1\n")         \
  ".if .Lused && (" column ") >= .Lfirst && (" column ") < .Lend\n"         \
  "ldrsb " to ", [" row ", #(" column " - .Lfirst) * .Lchannels]\n"         \
  ".elseif .Lused\n mov " to ", #.Lpadding\n .endif\n"

/* Up to three taps of two rows, a column at a time; or of a last row alone, three columns at a time. */
#define SPRAT_DSP_STRIP_COLUMNS                                             \
  ".set .Lcolumn, .Lchunk * .Ldilation\n"                                   \
  ".set .Lspan, (.Lpixels - 1) * .Lstride + 2 * .Ldilation + 1\n"           \
  ".if .Ly + 1 < .Lrows\n"                                                  \
  ".rept .Lspan\n"                                                          \
  SPRAT_DSP_STRIP_LOAD("r2", "r0", ".Lcolumn") SPRAT_DSP_STRIP_LOAD("r3", "lr", ".Lcolumn") \
  ".if .Lused\n pkhbt r2, r2, r3, lsl #16\n .endif\n"                       \
  SPRAT_DSP_EACH_USE(".Lcolumn", "smlad \\sum, r2, \\tap, \\sum\n")         \
  ".set .Lcolumn, .Lcolumn + 1\n"                                           \
  ".endr\n"                                                                 \
  ".else\n"                                                                 \
  ".rept (.Lspan + 2) / 3\n"                                                \
  SPRAT_DSP_STRIP_LOAD("r2", "r0", ".Lcolumn") SPRAT_DSP_STRIP_LOAD("r3", "r0", ".Lcolumn + 1") \
  SPRAT_DSP_STRIP_LOAD("lr", "r0", ".Lcolumn + 2")                          \
  SPRAT_DSP_EACH_USE(".Lcolumn", "smlabb \\sum, r2, \\tap, \\sum\n")        \
  SPRAT_DSP_EACH_USE(".Lcolumn + 1", "smlabb \\sum, r3, \\tap, \\sum\n")    \
  SPRAT_DSP_EACH_USE(".Lcolumn + 2", "smlabb \\sum, lr, \\tap, \\sum\n")    \
  ".set .Lcolumn, .Lcolumn + 3\n"                                           \
  ".endr\n"                                                                 \
  ".endif\n"

#define SPRAT_DSP_STRIP(name, pixels, height, taps, stride, dilation, first, end, channels, padding, zero, low,     \
                        high, shifts)                                                                            \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int8_t *base, SPRAT_IN_REGISTER const void *weights,      \
                               SPRAT_IN_REGISTER int8_t *out, SPRAT_IN_REGISTER const int32_t *rows) {           \
    __asm__(SPRAT_ASM_OUTPUT(channels, zero, low, high, shifts) SPRAT_ASM_SET("pixels", pixels)                  \
            SPRAT_ASM_SET("rows", height) SPRAT_ASM_SET("taps", taps) SPRAT_ASM_SET("stride", stride)            \
            SPRAT_ASM_SET("dilation", dilation) SPRAT_ASM_SET("first", first) SPRAT_ASM_SET("end", end)          \
            SPRAT_ASM_SET("padding", padding) SPRAT_DSP_STRIP_BODY);                                             \
  }

#define SPRAT_DSP_STRIP_BODY                                                \
  ".set .Lscales, 4 * .Ltaps * ((.Lrows + 1) / 2)\n"                        \
  "push {r4-r11, lr}\n sub sp, #12 + 4 * .Lrows\n"                          \
  "str r0, [sp]\n str r2, [sp, #4]\n"                                       \
  SPRAT_ASM_ADD("r2", "r2", ".Lchannels") "str r2, [sp, #8]\n"              \
  ".set .Ly, 0\n .rept .Lrows\n"                                            \
  "ldr r2, [r3, #4 * .Ly]\n str r2, [sp, #12 + 4 * .Ly]\n"                  \
  ".set .Ly, .Ly + 1\n .endr\n"                                             \
  "1:\n"                                                                    \
  SPRAT_DSP_EACH_SUM("ldr \\sum, [r1, #.Lscales]\n")                        \
  ".set .Ly, 0\n"                                                           \
  ".rept (.Lrows + 1) / 2\n"                                                \
  ".set .Lchunk, 0\n"                                                       \
  ".rept (.Ltaps + 2) / 3\n"                                                \
  SPRAT_DSP_EACH_TAP("ldr \\tap, [r1, #2 * .Ly * .Ltaps + 4 * .Lk]\n")      \
  ".if .Lchunk == 0\n"                                                      \
  "ldr r2, [sp]\n ldr r0, [sp, #12 + 4 * .Ly]\n"                            \
  ".if .Ly + 1 < .Lrows\n ldr lr, [sp, #16 + 4 * .Ly]\n add lr, r2\n .endif\n" \
  "add r0, r2\n"                                                            \
  ".if .Ly + 2 >= .Lrows\n adds r2, #1\n str r2, [sp]\n .endif\n"           \
  ".endif\n"                                                                \
  SPRAT_DSP_STRIP_COLUMNS                                                   \
  ".set .Lchunk, .Lchunk + 3\n"                                             \
  ".endr\n"                                                                 \
  ".set .Ly, .Ly + 2\n"                                                     \
  ".endr\n"                                                                 \
  SPRAT_DSP_MULTIPLIER("r10", "[r1, #.Lscales + 4]")                        \
  "ldr r11, [r1, #.Lscales + 8]\n ldr r12, [r1, #.Lscales + 12]\n"          \
  "ldr r0, [sp, #4]\n ldr r3, [sp, #8]\n"                                   \
  SPRAT_DSP_EACH_SUM(SPRAT_DSP_STORE("\\sum", "r10", "r11", "r12", "r2", "[r0, #.Lp * .Lchannels]")) \
  "adds r0, #1\n str r0, [sp, #4]\n addw r1, r1, #.Lscales + 16\n"          \
  "cmp r0, r3\n bne 1b\n"                                                   \
  "add sp, #12 + 4 * .Lrows\n pop {r4-r11, pc}\n"
#else
#define SPRAT_DSP_STRIP SPRAT_SCALAR_STRIP
#endif
