/* What kernels on quantized values share, and conversions to and from those values. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "fixed_point.h"
#include "stored.h"

/* How a tensor holds its values: in a format of stored.h, around a zero point, from `low` to `high`. */
typedef struct {
  int32_t format, zero_point, low, high;
} sprat_coding;

static inline int32_t sprat_load_centred(const void* data, const sprat_coding* coding, int32_t index) {
  return sprat_load_stored(data, coding->format, index) - coding->zero_point;
}

static inline void sprat_put_centred(void* data, const sprat_coding* coding, int32_t index, int32_t value) {
  const int32_t zero = coding->zero_point;
  sprat_put_stored(data, coding->format, index,
                   sprat_clamp_stored(value, coding->low - zero, coding->high - zero) + zero);
}

/* As sprat_rescale, but it saturates where that would overflow, and takes any shift below 31. */
static inline int32_t sprat_rescale_safely(int32_t value, int32_t multiplier, int32_t shift) {
  if (shift <= 0) return shift < -31 ? 0 : sprat_rescale(value, multiplier, shift);
  const int64_t scaled = ((int64_t)value * multiplier + (1 << (30 - shift))) >> (31 - shift);
  return scaled < INT32_MIN ? INT32_MIN : scaled > INT32_MAX ? INT32_MAX : (int32_t)scaled;
}

/* Rescales, with another scale below zero: this is also ReLU, leaky ReLU and the absolute value. */
static inline void sprat_rescale_sides(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                       int32_t count, int32_t multiplier, int32_t shift, int32_t negative_multiplier,
                                       int32_t negative_shift) {
  for (int32_t i = 0; i < count; ++i) {
    const int32_t x = sprat_load_centred(from, in, i);
    sprat_put_centred(
        to, out, i, sprat_rescale_safely(x, x < 0 ? negative_multiplier : multiplier, x < 0 ? negative_shift : shift));
  }
}

/* NaN becomes 0. */
static inline int32_t sprat_saturate_i32(float x) {
  return x >= 2147483648.0F ? INT32_MAX : x <= -2147483648.0F ? INT32_MIN : isnan(x) ? 0 : (int32_t)x;
}

/* It needs no rounding function, which is slow without the instruction. The subtraction is exact. */
static inline int32_t sprat_nearest(float x, int32_t ties_to_even) {
  const int32_t whole = sprat_saturate_i32(x);
  const float rest = fabsf(x - (float)whole);
  const int32_t away = rest > 0.5F || (rest == 0.5F && (!ties_to_even || (whole & 1)));
  return away && rest < 1.0F ? whole + (x < 0.0F ? -1 : 1) : whole;
}

static inline void sprat_quantize_f32(const float* from, void* to, const sprat_coding* out, int32_t count, float scale,
                                      int32_t ties_to_even) {
  for (int32_t i = 0; i < count; ++i) sprat_put_centred(to, out, i, sprat_nearest(from[i] / scale, ties_to_even));
}

static inline void sprat_dequantize_f32(const void* from, const sprat_coding* in, float* to, int32_t count,
                                        float scale) {
  for (int32_t i = 0; i < count; ++i) to[i] = scale * (float)sprat_load_centred(from, in, i);
}

/* A tensor as [outer, size, inner], with a scale for each index of the middle axis or, unless `block` is 0, for each
 * block along it at every other place. */
typedef struct {
  int32_t outer, size, inner, block;
} sprat_scale_grid;

/* The index of the first scale of a run along the inner axis. */
static inline int32_t sprat_first_scale(const sprat_scale_grid* grid, int32_t run) {
  if (grid->block == 0) return run % grid->size;
  return (run / grid->size * ((grid->size - 1) / grid->block + 1) + run % grid->size / grid->block) * grid->inner;
}

/* `zero_points` may be null. */
static inline void sprat_quantize_grid(const float* from, void* to, const sprat_coding* out,
                                       const sprat_scale_grid* grid, const float* scales, const int32_t* zero_points,
                                       int32_t ties_to_even) {
  sprat_coding coding = *out;
  for (int32_t run = 0, at = 0; run < grid->outer * grid->size; ++run) {
    for (int32_t i = 0, k = sprat_first_scale(grid, run); i < grid->inner; ++i, ++at, k += grid->block != 0) {
      coding.zero_point = zero_points ? zero_points[k] : 0;
      sprat_put_centred(to, &coding, at, sprat_nearest(from[at] / scales[k], ties_to_even));
    }
  }
}

static inline void sprat_dequantize_grid(const void* from, int32_t format, float* to, const sprat_scale_grid* grid,
                                         const float* scales, const int32_t* zero_points) {
  for (int32_t run = 0, at = 0; run < grid->outer * grid->size; ++run) {
    for (int32_t i = 0, k = sprat_first_scale(grid, run); i < grid->inner; ++i, ++at, k += grid->block != 0) {
      to[at] = scales[k] * (float)(sprat_load_stored(from, format, at) - (zero_points ? zero_points[k] : 0));
    }
  }
}
