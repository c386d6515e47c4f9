/* Softmax along the last axis. The output may be the input. */
#pragma once

#include "../generic/fixed_math.h"
#include "../helium/requantize.h"

/* exp(x) to about 2e-7 of its value, in a third of the C library's time. It stays within 2^-125 and 2^126. */
static inline float sprat_quick_exp(float x) {
  if (!(fabsf(x) < 86.5F)) return x < 0 ? 0 : x > 0 ? 4e37F : x;
  const int32_t octaves = (int32_t)(x * 1.442695041F + 128.5F) - 128;
  /* The logarithm of 2, in two parts of which the first multiplies exactly. */
  const float r = x - (float)octaves * 0.693145752F - (float)octaves * 1.42860677e-6F;
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
  union {
    float real;
    uint32_t bits;
  } result = {1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)))};
  result.bits += (uint32_t)octaves << 23;
  return result.real;
}

/* `beta` is positive. */
static inline void sprat_softmax_floats(const float* in, float* out, int32_t lines, int32_t length, float beta) {
  for (; lines > 0; --lines, in += length, out += length) {
    float top = in[0], sum = 0;
    for (int32_t i = 1; i < length; ++i) top = in[i] > top ? in[i] : top;
    for (int32_t i = 0; i < length; ++i) sum += out[i] = sprat_quick_exp((in[i] - top) * beta);
    const float share = 1 / sum;
    for (int32_t i = 0; i < length; ++i) out[i] *= share;
  }
}

/* Puts the terms of four elements in q0. */
#define SPRAT_HELIUM_TERMS \
  "vldrb.s32 q1, [%[in]], #4\n vneg.s32 q1, q1\n vadd.i32 q1, q1, %[top]\n vldrw.u32 q0, [%[terms], q1, uxtw #2]\n"

static SPRAT_INLINE int32_t sprat_largest_byte(const int8_t* in, int32_t length) {
  int32_t top = INT8_MIN;
#if SPRAT_HAS_HELIUM
  __asm__("dlstp.8 lr, %2\n1: vldrb.8 q0, [%1], #16\n vmaxv.s8 %0, q0\n letp lr, 1b"
          : "+&r"(top), "+&r"(in)
          : "r"(length)
          : "lr", "d0", "d1", "memory");
#else
  SPRAT_UNROLL
  for (int32_t i = 0; i < length; ++i) top = in[i] > top ? in[i] : top;
#endif
  return top;
}

/* In Q12. */
static SPRAT_INLINE uint32_t sprat_sum_of_terms(const int8_t* in, int32_t length, int32_t top, const int32_t* terms) {
#if SPRAT_HAS_HELIUM
  /* The sum must be in an even register. */
  register uint32_t sum __asm__("r4") = 0;
  __asm__("dlstp.32 lr, %[length]\n1:" SPRAT_HELIUM_TERMS "vrshr.u32 q0, q0, #12\n vaddva.u32 %[sum], q0\n letp lr, 1b"
          : [sum] "+&r"(sum), [in] "+&l"(in)
          : [length] "r"(length), [top] "r"(top), [terms] "r"(terms)
          : "lr", "d0", "d1", "d2", "d3", "memory");
#else
  uint32_t sum = 0;
  for (int32_t i = 0; i < length; ++i) sum += ((uint32_t)terms[top - in[i]] + 2048) >> 12;
#endif
  return sum;
}

/* `shift` is 23 to 34. */
static SPRAT_INLINE void sprat_share_terms(const int8_t* in, int8_t* out, int32_t length, int32_t top,
                                           const int32_t* terms, int32_t reciprocal, int32_t shift) {
#if SPRAT_HAS_HELIUM
  __asm__ volatile(
      "vmov.i32 q2, #255\n vmov.i32 q3, #128\n dlstp.32 lr, %[length]\n1:" SPRAT_HELIUM_TERMS
      "vqrdmulh.s32 q0, q0, %[reciprocal]\n vrshl.s32 q0, %[exponent]\n vmin.s32 q0, q0, q2\n"
      "veor q0, q0, q3\n vstrb.32 q0, [%[out]], #4\n letp lr, 1b"
      : [in] "+&l"(in), [out] "+&l"(out)
      : [length] "r"(length), [top] "r"(top), [terms] "r"(terms), [reciprocal] "r"(reciprocal), [exponent] "r"(-shift)
      : "lr", "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "memory");
#else
  for (int32_t i = 0; i < length; ++i) {
    const int32_t term = terms[top - in[i]];
    int32_t share = 0;
    /* Most terms are too small to need the multiplication. */
    if (shift < 32 && term >> (shift - 1) != 0)
      share = ((sprat_high_multiply(term, reciprocal) >> (shift - 1)) + 1) >> 1;
    out[i] = (int8_t)(share < 255 ? share - 128 : 127);
  }
#endif
}

/* As sprat_softmax_bytes, for lines of int8 that are shorter than 4096. `terms` has all 256 distances. */
static inline void sprat_softmax_int8(const int8_t* in, int8_t* out, int32_t lines, int32_t length,
                                      const int32_t* terms) {
  for (; lines > 0; --lines, in += length, out += length) {
    const int32_t top = sprat_largest_byte(in, length);
    int32_t bits = 0;
    const int32_t reciprocal = sprat_fixed_reciprocal(sprat_sum_of_terms(in, length, top, terms), &bits);
    sprat_share_terms(in, out, length, top, terms, reciprocal, bits + 4);
  }
}
