/* Sums of products, and what becomes of them: the arithmetic that all layers with weights share. */
#pragma once
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "fixed_point.h"
#include "half.h"

/* The sum of `term` over i < count. Adding in fours shortens the chain of additions that wait for each other. */
#define SPRAT_DEFINE_DOT(name, Input, Weight, Sum, term)                                                   \
  static inline Sum name(const Input* x, int32_t x_zero, const Weight* w, int32_t w_zero, int32_t count) { \
    Sum sum = 0;                                                                                           \
    (void)x_zero, (void)w_zero;                                                                            \
    for (; count >= 4; count -= 4, x += 4, w += 4) sum += (term(0) + term(1)) + (term(2) + term(3));       \
    for (; count > 0; --count, ++x, ++w) sum += term(0);                                                   \
    return sum;                                                                                            \
  }

#define SPRAT_TERM_F32(i) (x[i] * w[i])
#define SPRAT_TERM_F16(i) (x[i] * sprat_widen_f16(w[i]))
#define SPRAT_TERM_BF16(i) (x[i] * sprat_widen_bf16(w[i]))
#define SPRAT_TERM_COMPACT(i) (x[i] * (float)(w[i] - w_zero))
#define SPRAT_TERM_INTEGER(i) ((x[i] - x_zero) * (w[i] - w_zero))
#define SPRAT_TERM_WIDE(i) ((int64_t)(x[i] - x_zero) * (w[i] - w_zero))

SPRAT_DEFINE_DOT(sprat_dot_f32, float, float, float, SPRAT_TERM_F32)
SPRAT_DEFINE_DOT(sprat_dot_f32_f16, float, uint16_t, float, SPRAT_TERM_F16)
SPRAT_DEFINE_DOT(sprat_dot_f32_bf16, float, uint16_t, float, SPRAT_TERM_BF16)
SPRAT_DEFINE_DOT(sprat_dot_f32_i8, float, int8_t, float, SPRAT_TERM_COMPACT)
SPRAT_DEFINE_DOT(sprat_dot_f32_u8, float, uint8_t, float, SPRAT_TERM_COMPACT)
SPRAT_DEFINE_DOT(sprat_dot_i8, int8_t, int8_t, int32_t, SPRAT_TERM_INTEGER)
SPRAT_DEFINE_DOT(sprat_dot_u8, uint8_t, uint8_t, int32_t, SPRAT_TERM_INTEGER)
SPRAT_DEFINE_DOT(sprat_dot_u8_i8, uint8_t, int8_t, int32_t, SPRAT_TERM_INTEGER)
SPRAT_DEFINE_DOT(sprat_dot_i16_i8, int16_t, int8_t, int64_t, SPRAT_TERM_INTEGER)
SPRAT_DEFINE_DOT(sprat_dot_i16, int16_t, int16_t, int64_t, SPRAT_TERM_WIDE)

/* Turns the sums of integer weights into stored results. It goes with a table that has a multiplier, a shift and the
   weights' zero point, for each channel if `table_step` is 3, or for all if it is 0. */
typedef struct {
  int32_t input_zero, output_zero, low, high, table_step;
  /* The bias is int64_t, and sums are scaled as sprat_rescale_wide does. */
  int32_t wide;
} sprat_sum_scaling;

static inline int32_t sprat_scaled_sum(const sprat_sum_scaling* scaling, const int32_t* table, const void* bias,
                                       int32_t channel, int64_t sum) {
  const int32_t* scale = table + channel * scaling->table_step;
  int32_t scaled;
  if (scaling->wide) {
    scaled = sprat_rescale_wide(sum + (bias ? ((const int64_t*)bias)[channel] : 0), scale[0], scale[1]);
  } else {
    scaled = sprat_rescale((int32_t)(sum + (bias ? ((const int32_t*)bias)[channel] : 0)), scale[0], scale[1]);
  }
  const int32_t zero = scaling->output_zero;
  return sprat_clamp_stored(scaled, scaling->low - zero, scaling->high - zero) + zero;
}

/* NaN passes through. */
static inline float sprat_activate(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

/* Quantizes each of `rows` rows by its own range, and notes its scale and zero point in `ranges`. */
static inline void sprat_quantize_by_range(const float* x, int8_t* stored, float* ranges, int32_t rows, int32_t size,
                                           int32_t asymmetric) {
  for (; rows > 0; --rows, x += size, stored += size, ranges += 2) {
    float low = 0, high = 0, scale = 1, inverse = 1, zero = 0;
    for (int32_t i = 0; i < size; ++i) {
      if (x[i] < low) low = x[i];
      if (x[i] > high) high = x[i];
    }
    if (low < high && asymmetric) {
      const double step = ((double)high - (double)low) / 255;
      zero = fminf(fmaxf((float)round(-128 - (double)low / step), -128), 127);
      scale = (float)step;
      inverse = 1 / scale;
    } else if (low < high) {
      scale = fmaxf(-low, high) / 127;
      inverse = 127 / fmaxf(-low, high);
    }
    for (int32_t i = 0; i < size; ++i) {
      stored[i] = (int8_t)fminf(fmaxf(roundf(zero + x[i] * inverse), asymmetric ? -128.0F : -127.0F), 127);
    }
    ranges[0] = scale;
    ranges[1] = zero;
  }
}
