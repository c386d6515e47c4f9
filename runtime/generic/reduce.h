/* Kernels that turn each line into one value, or into its running sums. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "lines.h"
#include "quantized.h"

/* Adds (x - centre), or its square. Sums of blocks keep the rounding error of a long line small. */
static inline float sprat_line_sum(const float* from, const sprat_lines* lines, int32_t start, float centre,
                                   int32_t squares) {
  float total = 0.0F, block = 0.0F;
  SPRAT_ALONG(lines, start) {
    const float x = from[at] - centre;
    block += squares ? x * x : x;
    if ((left & 255) == 1) {
      total += block;
      block = 0.0F;
    }
  }
  return total;
}

static inline void sprat_sum_f32(const float* from, float* to, const sprat_lines* lines, float divisor) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    to[line] = sprat_line_sum(from, lines, sprat_line_start(lines, line), 0.0F, 0) / divisor;
  }
}

/* Defines a kernel in which `expression` joins each element x to the result so far, y. */
#define SPRAT_FOLD(name, T, initial, expression)                            \
  static inline void name(const T* from, T* to, const sprat_lines* lines) { \
    for (int32_t line = 0; line < sprat_line_count(lines); ++line) {        \
      T y = initial;                                                        \
      SPRAT_ALONG(lines, sprat_line_start(lines, line)) {                   \
        const T x = from[at];                                               \
        y = (T)(expression);                                                \
      }                                                                     \
      to[line] = y;                                                         \
    }                                                                       \
  }

SPRAT_FOLD(sprat_product_f32, float, 1.0F, (x * y))
SPRAT_FOLD(sprat_max_f32, float, -INFINITY, x > y || isnan(x) ? x : y)
SPRAT_FOLD(sprat_min_f32, float, INFINITY, x < y || isnan(x) ? x : y)
SPRAT_FOLD(sprat_sum_i32, int32_t, 0, (uint32_t)x + (uint32_t)y)
SPRAT_FOLD(sprat_product_i32, int32_t, 1, ((uint32_t)x * (uint32_t)y))
SPRAT_FOLD(sprat_sum_i64, int64_t, 0, (uint64_t)x + (uint64_t)y)
SPRAT_FOLD(sprat_product_i64, int64_t, 1, ((uint64_t)x * (uint64_t)y))
SPRAT_FOLD(sprat_max_i64, int64_t, INT64_MIN, x > y ? x : y)
SPRAT_FOLD(sprat_min_i64, int64_t, INT64_MAX, x < y ? x : y)
SPRAT_FOLD(sprat_any_bool, uint8_t, 0, x || y)
SPRAT_FOLD(sprat_all_bool, uint8_t, 1, (x && y))

static inline int32_t sprat_line_extreme(const void* from, const sprat_coding* in, const sprat_lines* lines,
                                         int32_t start, int32_t largest) {
  int32_t best = largest ? in->low : in->high;
  SPRAT_ALONG(lines, start) {
    const int32_t x = sprat_load_stored(from, in->format, at);
    if (largest ? x > best : x < best) best = x;
  }
  return best;
}

static inline void sprat_extreme_stored(const void* from, void* to, const sprat_coding* in, const sprat_lines* lines,
                                        int32_t largest) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    sprat_put_stored(to, in->format, line, sprat_line_extreme(from, in, lines, sprat_line_start(lines, line), largest));
  }
}

/* A sum too large for 32 bits gives up its lowest ones. */
static inline int32_t sprat_rescale_sum(int64_t sum, int32_t multiplier, int32_t shift) {
  for (; sum > INT32_MAX || sum < INT32_MIN; ++shift) sum /= 2;
  return sprat_rescale_safely((int32_t)sum, multiplier, shift < 30 ? shift : 30);
}

/* For a mean, the scale includes the division. */
static inline void sprat_sum_quantized(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                       const sprat_lines* lines, int32_t multiplier, int32_t shift) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    int64_t sum = 0;
    SPRAT_ALONG(lines, sprat_line_start(lines, line)) { sum += sprat_load_centred(from, in, at); }
    sprat_put_centred(to, out, line, sprat_rescale_sum(sum, multiplier, shift));
  }
}

/* The index of element `k` of a line, counted from its end if `reverse`. */
static inline int32_t sprat_line_place(const sprat_lines* lines, int32_t start, int32_t k, int32_t reverse) {
  return start + (reverse ? lines->size - 1 - k : k) * lines->inner;
}

#define SPRAT_RUNNING_SUM(name, T, Sum)                                                                         \
  static inline void name(const T* from, T* to, const sprat_lines* lines, int32_t exclusive, int32_t reverse) { \
    for (int32_t line = 0; line < sprat_line_count(lines); ++line) {                                            \
      Sum sum = 0;                                                                                              \
      for (int32_t k = 0, start = sprat_line_start(lines, line); k < lines->size; ++k) {                        \
        const int32_t at = sprat_line_place(lines, start, k, reverse);                                          \
        const Sum before = sum;                                                                                 \
        sum += (Sum)from[at];                                                                                   \
        to[at] = (T)(exclusive ? before : sum);                                                                 \
      }                                                                                                         \
    }                                                                                                           \
  }

SPRAT_RUNNING_SUM(sprat_cumsum_f32, float, float)
SPRAT_RUNNING_SUM(sprat_cumsum_f64, double, double)
SPRAT_RUNNING_SUM(sprat_cumsum_i32, int32_t, uint32_t)
SPRAT_RUNNING_SUM(sprat_cumsum_i64, int64_t, uint64_t)

/* Sums have 19 bits of fraction. As in TFLite Micro, they start from a stored 0, not a real one. */
static inline void sprat_cumsum_quantized(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                          const sprat_lines* lines, int32_t exclusive, int32_t reverse,
                                          int32_t multiplier, int32_t shift) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    int64_t sum = (int64_t)-in->zero_point * (1 << 19);
    for (int32_t k = 0, start = sprat_line_start(lines, line); k < lines->size; ++k) {
      const int32_t at = sprat_line_place(lines, start, k, reverse);
      const int64_t before = sum;
      sum += (int64_t)sprat_load_centred(from, in, at) * (1 << 19);
      sprat_put_centred(to, out, at, sprat_rescale_sum(exclusive ? before : sum, multiplier, shift));
    }
  }
}
