/* What the tuned kernels ask of a compiler. Each request is a no-op where it cannot be made. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Copies a function into each layer that calls it, where the shapes are constants. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(SPRAT_SHARE_CODE)
#define SPRAT_SPECIALIZE inline __attribute__((always_inline))
#else
#define SPRAT_SPECIALIZE inline
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define SPRAT_INLINE inline __attribute__((always_inline))
#else
#define SPRAT_INLINE inline
#endif

/* Inlines all that a function calls. */
#if defined(__GNUC__)
#define SPRAT_FLATTEN __attribute__((flatten))
#else
#define SPRAT_FLATTEN
#endif

/* GCC would otherwise copy a kernel for each layer that shares it. */
#if defined(__clang__)
#define SPRAT_NOINLINE __attribute__((noinline))
#elif defined(__GNUC__)
#define SPRAT_NOINLINE __attribute__((noinline, noclone))
#else
#define SPRAT_NOINLINE
#endif

/* Unrolls a loop over a register tile, so that its array of sums becomes registers. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define SPRAT_UNROLL _Pragma("clang loop unroll_count(4)")
#define SPRAT_UNROLL_ALL _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define SPRAT_UNROLL _Pragma("GCC unroll 4")
#define SPRAT_UNROLL_ALL _Pragma("GCC unroll 16")
#else
#define SPRAT_UNROLL
#define SPRAT_UNROLL_ALL
#endif

/* Pins a value to a register here and now. Left alone, GCC reorders a tile's loads and sums until they spill. */
#if defined(__GNUC__) && (defined(__riscv) || defined(__thumb__))
#define SPRAT_PIN(value) __asm__ volatile("" : "+r"(value))
/* The same, but loads may still move past it, and be shared. */
#define SPRAT_KEEP(value) __asm__("" : "+r"(value))
#else
#define SPRAT_PIN(value) (void)0
#define SPRAT_KEEP(value) (void)0
#endif

/* Calls a generic kernel as it stands. Left alone, a compiler may copy it into layers, and no one could say beforehand
 * how much flash that takes. */
#if defined(__GNUC__) && (defined(__riscv) || defined(__thumb__))
#define SPRAT_ONE_COPY(function)              \
  __extension__({                             \
    __typeof__(&function) address = function; \
    __asm__("" : "+r"(address));              \
    address;                                  \
  })
#else
#define SPRAT_ONE_COPY(function) function
#endif

/* Assembly kernels are naked functions: they get every register, and the same code at every optimization level.
 * Their shapes are assembler symbols, so `.if` and `.rept` specialize them. */
#define SPRAT_NAKED __attribute__((naked, noinline))
#define SPRAT_IN_REGISTER __attribute__((unused))
#define SPRAT_ASM_SET(symbol, value) ".set .L" symbol ", " #value "\n"

/* The symbols that every int8 kernel has: its channels, the zero point and limits of its outputs, whether all its
 * scales are powers of two, and the size of an output, which is as sprat_output_size says. */
#define SPRAT_ASM_OUTPUT(channels, zero, low, high, shifts) \
  SPRAT_ASM_SET("channels", channels)                       \
  SPRAT_ASM_SET("zero", zero)                               \
  SPRAT_ASM_SET("low", low)                                 \
  SPRAT_ASM_SET("high", high)                               \
  SPRAT_ASM_SET("shifts", shifts)                           \
  ".set .Lsize, 1\n .if .Lhigh > 32767\n .set .Lsize, 4\n .elseif .Lhigh > 127\n .set .Lsize, 2\n .endif\n"

/* Defines a sprat_depthwise_kernel in assembly. */
#define SPRAT_ASM_DEPTHWISE(body, name, count, channels, step, zero, low, high, shifts)                     \
  static SPRAT_NAKED void name(SPRAT_IN_REGISTER const int8_t* base, SPRAT_IN_REGISTER const void* weights, \
                               SPRAT_IN_REGISTER int8_t* out, SPRAT_IN_REGISTER const int32_t* taps,        \
                               SPRAT_IN_REGISTER int32_t pixels) {                                          \
    __asm__(SPRAT_ASM_OUTPUT(channels, zero, low, high, shifts) SPRAT_ASM_SET("count", count)               \
                SPRAT_ASM_SET("step", step) body);                                                          \
  }

/* to = from + value, for any value below 2^20. Leaves the flags alone. */
#define SPRAT_ASM_ADD(to, from, value) \
  "addw " to ", " from ", #((" value   \
  ") & 4095)\n"                        \
  ".if (" value                        \
  ") >> 12\n"                          \
  "add " to ", " to ", #((" value      \
  ") & 0xff000)\n"                     \
  ".endif\n"
