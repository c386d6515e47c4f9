/* Pooling of channels-last images. Padding is left out of every window. */
#pragma once
#include <math.h>

#include "window.h"

/* Folds each window into `total` with `next`, which may use `value`. `result` may use `count`, which is at least 1. */
#define SPRAT_DEFINE_POOL(name, Element, Total, Bound, first, next, result)                                \
  static inline void name(const sprat_window_axis* down, const sprat_window_axis* across, int32_t images,  \
                          int32_t channels, const Element* x, Element* y, Bound low, Bound high) {         \
    for (; images > 0; --images, x += down->input * across->input * channels) {                            \
      for (int32_t pixel = 0; pixel < down->output * across->output; ++pixel) {                            \
        const sprat_window_taps rows = sprat_window_taps_at(down, pixel / across->output);                 \
        const sprat_window_taps columns = sprat_window_taps_at(across, pixel % across->output);            \
        const int32_t count = rows.count * columns.count > 0 ? rows.count * columns.count : 1;             \
        (void)count;                                                                                       \
        for (int32_t channel = 0; channel < channels; ++channel) {                                         \
          Total total = first;                                                                             \
          for (int32_t row = 0; row < rows.count; ++row) {                                                 \
            const int32_t start = (rows.source + row * rows.source_step) * across->input + columns.source; \
            for (int32_t i = 0; i < columns.count; ++i) {                                                  \
              const Total value = x[(start + i * columns.source_step) * channels + channel];               \
              total = next;                                                                                \
            }                                                                                              \
          }                                                                                                \
          total = result;                                                                                  \
          *y++ = (Element)(total < low ? low : total > high ? high : total);                               \
        }                                                                                                  \
      }                                                                                                    \
    }                                                                                                      \
  }

#define SPRAT_POOL_LARGER (value > total ? value : total)
#define SPRAT_POOL_MEAN ((total > 0 ? total + count / 2 : total - count / 2) / count)

SPRAT_DEFINE_POOL(sprat_max_pool_f32, float, float, float, -INFINITY, isnan(value) ? value : SPRAT_POOL_LARGER, +total)
SPRAT_DEFINE_POOL(sprat_max_pool_i8, int8_t, int32_t, int32_t, low, SPRAT_POOL_LARGER, +total)
SPRAT_DEFINE_POOL(sprat_max_pool_u8, uint8_t, int32_t, int32_t, low, SPRAT_POOL_LARGER, +total)
SPRAT_DEFINE_POOL(sprat_max_pool_i16, int16_t, int32_t, int32_t, low, SPRAT_POOL_LARGER, +total)
SPRAT_DEFINE_POOL(sprat_average_pool_f32, float, float, float, 0, total + value, total / (float)count)
SPRAT_DEFINE_POOL(sprat_average_pool_i8, int8_t, int32_t, int32_t, 0, total + value, SPRAT_POOL_MEAN)
SPRAT_DEFINE_POOL(sprat_average_pool_u8, uint8_t, int32_t, int32_t, 0, total + value, SPRAT_POOL_MEAN)
SPRAT_DEFINE_POOL(sprat_average_pool_i16, int16_t, int64_t, int32_t, 0, total + value, SPRAT_POOL_MEAN)
