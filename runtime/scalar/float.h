/* The float matrix product and depthwise kernel. Weights come in groups of four output channels: four biases, then
 * [depth][4]. Pitches are in bytes. With Helium, the four channels are one vector. */
#pragma once

#include "../rows/compiler.h"

#if defined(__GNUC__) && defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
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

static SPRAT_INLINE sprat_four sprat_four_add_products(sprat_four sums, sprat_four weights, sprat_four x) {
  __asm__("vfma.f32 %q0, %q1, %q2" : "+w"(sums) : "w"(weights), "w"(x));
  return sums;
}

#define SPRAT_FOUR_LANE(four, c) (four)[c]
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
  SPRAT_UNROLL
  for (int32_t c = 0; c < 4; ++c) sums.lane[c] += weights.lane[c] * *x;
  return sums;
}

static SPRAT_INLINE sprat_four sprat_four_add_products(sprat_four sums, sprat_four weights, sprat_four x) {
  SPRAT_UNROLL
  for (int32_t c = 0; c < 4; ++c) sums.lane[c] += weights.lane[c] * x.lane[c];
  return sums;
}

#define SPRAT_FOUR_LANE(four, c) (four).lane[c]
#endif

static SPRAT_INLINE void sprat_four_store(float *to, sprat_four sums, int32_t lanes, float low, float high) {
  SPRAT_UNROLL
  for (int32_t c = 0; c < lanes; ++c) {
    const float sum = SPRAT_FOUR_LANE(sums, c);
    to[c] = sum < low ? low : sum > high ? high : sum;
  }
}

static SPRAT_INLINE void sprat_float_tile(const float *x, const float *w, float *out, int32_t pixels, int32_t depth,
                                          int32_t pitch, int32_t channels, int32_t out_pitch, float low, float high) {
  SPRAT_PIN(w);
  for (int32_t first = 0; first < channels; first += 4, out += 4) {
    sprat_four sums[4];
    SPRAT_UNROLL
    for (int32_t p = 0; p < pixels; ++p) sums[p] = sprat_four_load(w, 4);
    w += 4;
    for (const float *in = x; in != x + depth; ++in, w += 4) {
      const sprat_four weights = sprat_four_load(w, 4);
      SPRAT_UNROLL
      for (int32_t p = 0; p < pixels; ++p) sums[p] = sprat_four_add_scaled(sums[p], weights, in + p * pitch);
    }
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

static SPRAT_INLINE void sprat_float_taps(const int8_t *base, const float *w, float *out, const int32_t *taps,
                                          int32_t count, int32_t lanes, float low, float high) {
  sprat_four sums = sprat_four_load(w, 4);
  for (int32_t t = 0; t < count; ++t) {
    const sprat_four x = sprat_four_load((const float *)(const void *)(base + taps[t]), lanes);
    sums = sprat_four_add_products(sums, sprat_four_load(w + 4 + 4 * t, 4), x);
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
