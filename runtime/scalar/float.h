/* The float matrix product and depthwise kernel. Weights come in groups of four output channels: four biases, then
 * [depth][4]. Pitches are in bytes. With Helium, the four channels are one vector. */
#pragma once

#include "../helium/requantize.h"

#if SPRAT_HAS_HELIUM_FLOAT
typedef float __attribute__((vector_size(16))) sprat_four;

static SPRAT_INLINE sprat_four sprat_four_load(const float *from, int32_t lanes) {
  sprat_four four = {0, 0, 0, 0};
  if (lanes == 4) {
    __asm__("vldrw.32 %q0, [%1]" : "=w"(four) : "r"(from), "m"(*(const float(*)[4])from));
  } else {
    for (int32_t c = 0; c < lanes; ++c) four[c] = from[c];
  }
  return four;
}

static SPRAT_INLINE sprat_four sprat_four_add_scaled(sprat_four sums, sprat_four weights, const float *x) {
  __asm__("vfma.f32 %q0, %q1, %2" : "+w"(sums) : "w"(weights), "r"(*x));
  return sums;
}

static SPRAT_INLINE sprat_four sprat_four_add_products(sprat_four sums, sprat_four weights, const float *from,
                                                       int32_t lanes) {
  const sprat_four x = sprat_four_load(from, lanes);
  __asm__("vfma.f32 %q0, %q1, %q2" : "+w"(sums) : "w"(weights), "w"(x));
  return sums;
}

/* NaN stays NaN. */
static SPRAT_INLINE void sprat_four_store(float *to, sprat_four sums, int32_t lanes, float low, float high) {
  const sprat_four lows = {low, low, low, low}, highs = {high, high, high, high};
  if (low != -INFINITY) {
    __asm__(SPRAT_COMPARING("vcmp.f32 gt, %q1, %q0\n vpsel %q0, %q1, %q0") : "+w"(sums) : "w"(lows) : SPRAT_PREDICATE);
  }
  if (high != INFINITY) {
    __asm__(SPRAT_COMPARING("vcmp.f32 gt, %q0, %q1\n vpsel %q0, %q1, %q0") : "+w"(sums) : "w"(highs) : SPRAT_PREDICATE);
  }
  if (lanes == 4) {
    __asm__("vstrw.32 %q1, [%2]" : "=m"(*(float(*)[4])to) : "w"(sums), "r"(to));
  } else {
    for (int32_t c = 0; c < lanes; ++c) to[c] = sums[c];
  }
}

static SPRAT_INLINE sprat_four sprat_four_next(const float **from) {
  sprat_four four;
  __asm__ volatile("vldrw.32 %q0, [%1], #16" : "=w"(four), "+r"(*from) : "m"(*(const float(*)[4])*from));
  return four;
}
#else
typedef struct {
  float lane[4];
} sprat_four;

static SPRAT_INLINE sprat_four sprat_four_load(const float *from, int32_t lanes) {
  sprat_four four = {{0, 0, 0, 0}};
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) four.lane[c] = from[c];
  return four;
}

static SPRAT_INLINE sprat_four sprat_four_add_scaled(sprat_four sums, sprat_four weights, const float *x) {
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FP)
  /* GCC would put the sums off until several steps are loaded, and spill them. */
  __asm__ volatile("vmul.f32 s4, %8, %4\n vmul.f32 s5, %8, %5\n vmul.f32 s6, %8, %6\n vmul.f32 s7, %8, %7\n"
                   "vadd.f32 %0, %0, s4\n vadd.f32 %1, %1, s5\n vadd.f32 %2, %2, s6\n vadd.f32 %3, %3, s7"
                   : "+&t"(sums.lane[0]), "+&t"(sums.lane[1]), "+&t"(sums.lane[2]), "+&t"(sums.lane[3])
                   : "t"(weights.lane[0]), "t"(weights.lane[1]), "t"(weights.lane[2]), "t"(weights.lane[3]), "t"(*x)
                   : "s4", "s5", "s6", "s7");
#else
  SPRAT_UNROLL
  for (int32_t c = 0; c < 4; ++c) sums.lane[c] += weights.lane[c] * *x;
#endif
  return sums;
}

static SPRAT_INLINE sprat_four sprat_four_add_products(sprat_four sums, sprat_four weights, const float *from,
                                                       int32_t lanes) {
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FP)
  /* Likewise until all taps are. */
  if (lanes == 4) {
    __asm__ volatile("vldmia %8, {s4-s7}\n"
                     "vmul.f32 s4, s4, %4\n vmul.f32 s5, s5, %5\n vmul.f32 s6, s6, %6\n vmul.f32 s7, s7, %7\n"
                     "vadd.f32 %0, %0, s4\n vadd.f32 %1, %1, s5\n vadd.f32 %2, %2, s6\n vadd.f32 %3, %3, s7"
                     : "+&t"(sums.lane[0]), "+&t"(sums.lane[1]), "+&t"(sums.lane[2]), "+&t"(sums.lane[3])
                     : "t"(weights.lane[0]), "t"(weights.lane[1]), "t"(weights.lane[2]), "t"(weights.lane[3]), "r"(from)
                     : "s4", "s5", "s6", "s7", "memory");
    return sums;
  }
#endif
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) sums.lane[c] += weights.lane[c] * from[c];
  return sums;
}

static SPRAT_INLINE void sprat_four_store(float *to, sprat_four sums, int32_t lanes, float low, float high) {
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) {
    const float sum = sums.lane[c];
    to[c] = low != -INFINITY && sum < low ? low : high != INFINITY && sum > high ? high : sum;
  }
}

/* Loads weights, and steps past them. */
static SPRAT_INLINE sprat_four sprat_four_next(const float **from) {
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FP)
  /* One VLDM takes five cycles, and four VLDR take eight. */
  register float a __asm__("s0"), b __asm__("s1"), c __asm__("s2"), d __asm__("s3");
  const float *at = *from;
  __asm__ volatile("vldmia %4!, {s0-s3}" : "=t"(a), "=t"(b), "=t"(c), "=t"(d), "+r"(at) : : "memory");
  *from = at;
  return (sprat_four){{a, b, c, d}};
#else
  *from += 4;
  return sprat_four_load(*from - 4, 4);
#endif
}
#endif

/* `steps` of the depth, at most four. */
static SPRAT_INLINE void sprat_float_steps(sprat_four *sums, const float *x, const float **w, int32_t steps,
                                           int32_t pixels, int32_t pitch) {
  SPRAT_UNROLL
  for (int32_t k = 0; k < steps; ++k) {
    const sprat_four weights = sprat_four_next(w);
    SPRAT_UNROLL
    for (int32_t p = 0; p < pixels; ++p) sums[p] = sprat_four_add_scaled(sums[p], weights, x + k + p * pitch);
  }
}

static SPRAT_INLINE void sprat_float_tile(const float *x, const float *w, float *out, int32_t pixels, int32_t depth,
                                          int32_t pitch, int32_t channels, int32_t out_pitch, float low, float high) {
  SPRAT_PIN(w);
  for (int32_t first = 0; first < channels; first += 4, out += 4) {
    const sprat_four biases = sprat_four_next(&w);
    sprat_four sums[4] = {biases, biases, biases, biases};
    const float *in = x;
    for (; in != x + (depth & ~3); in += 4) sprat_float_steps(sums, in, &w, 4, pixels, pitch);
    sprat_float_steps(sums, in, &w, depth & 3, pixels, pitch);
    SPRAT_UNROLL
    for (int32_t p = 0; p < pixels; ++p) {
      if (channels % 4 == 0 || first + 4 < channels) {
        sprat_four_store(out + p * out_pitch, sums[p], 4, low, high);
      } else {
        sprat_four_store(out + p * out_pitch, sums[p], channels % 4, low, high);
      }
    }
  }
}

/* Defines a sprat_matmul_kernel for 1 to 4 pixels. */
#define SPRAT_FLOAT_MATMUL(name, pixels, depth, pitch, channels, out_pitch, low, high)                          \
  static SPRAT_NOINLINE void name(const int8_t *x, const void *weights, int8_t *out, int8_t *scratch) {         \
    (void)scratch;                                                                                              \
    sprat_float_tile((const float *)(const void *)x, (const float *)weights, (float *)(void *)out, pixels, depth, \
                     (pitch) / 4, channels, (out_pitch) / 4, low, high);                                        \
  }

static SPRAT_INLINE sprat_four sprat_float_tap(sprat_four sums, const float **w, const int8_t *x, int32_t lanes) {
  return sprat_four_add_products(sums, sprat_four_next(w), (const float *)(const void *)x, lanes);
}

static SPRAT_INLINE void sprat_float_taps(const int8_t *base, const float *w, float *out, const int32_t *taps,
                                          int32_t count, int32_t lanes, float low, float high) {
  sprat_four sums = sprat_four_next(&w);
  const int32_t batch = count % 3 == 0 ? 3 : count % 5 == 0 ? 5 : 1;
  for (const int32_t *end = taps + count; taps != end; taps += batch) {
    /* By hand, since GCC moves a request for unrolling to the outer loop. */
    sums = sprat_float_tap(sums, &w, base + taps[0], lanes);
    if (batch >= 3) sums = sprat_float_tap(sums, &w, base + taps[1], lanes);
    if (batch >= 3) sums = sprat_float_tap(sums, &w, base + taps[2], lanes);
    if (batch == 5) sums = sprat_float_tap(sums, &w, base + taps[3], lanes);
    if (batch == 5) sums = sprat_float_tap(sums, &w, base + taps[4], lanes);
  }
  sprat_four_store(out, sums, lanes, low, high);
}

/* Defines a sprat_depthwise_kernel. */
#define SPRAT_FLOAT_DEPTHWISE(name, count, channels, step, low, high)                                           \
  static SPRAT_NOINLINE void name(const int8_t *base, const void *weights, int8_t *to, const int32_t *taps,     \
                                  int32_t pixels) {                                                             \
    float *out = (float *)(void *)to;                                                                           \
    for (int32_t p = 0; p < pixels; ++p, out += (channels)) {                                                   \
      const float *w = (const float *)weights;                                                                  \
      int32_t c = 0;                                                                                            \
      for (; c < ((channels) & ~3); c += 4, w += 4 * (count) + 4) {                                             \
        sprat_float_taps(base + p * (step) + 4 * c, w, out + c, taps, count, 4, low, high);                     \
      }                                                                                                         \
      if ((channels) % 4) sprat_float_taps(base + p * (step) + 4 * c, w, out + c, taps, count, (channels) % 4, low, high); \
    }                                                                                                           \
  }
