/* What padding and concatenation need beyond strided copies. */
#pragma once
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The index that stands in for `at`, which is outside 0 to size - 1.
   `mode` is 1 to reflect, 2 to reflect with the edge repeated, 3 for the edge and 4 to wrap. */
static inline int32_t sprat_mirrored_index(int32_t at, int32_t size, int32_t mode) {
  const int32_t period = mode == 1 ? 2 * size - 2 : mode == 2 ? 2 * size : size;
  if (mode == 3 || size == 1) return at < 0 ? 0 : size - 1;
  at %= period;
  if (at < 0) at += period;
  return at < size ? at : period - at - (mode == 2);
}

/* In data [rows, before + size + after, block], fills both ends of the middle axis from its interior. */
static inline void sprat_fill_margins(void* data, int32_t rows, int32_t before, int32_t size, int32_t after,
                                      int32_t block, int32_t element_bytes, int32_t mode) {
  const ptrdiff_t bytes = (ptrdiff_t)block * element_bytes;
  for (int32_t row = 0; row < rows; ++row) {
    char* interior = (char*)data + ((ptrdiff_t)row * (before + size + after) + before) * bytes;
    for (int32_t i = 0; i < before + after; ++i) {
      const int32_t at = i < before ? i - before : size + i - before;
      memcpy(interior + at * bytes, interior + sprat_mirrored_index(at, size, mode) * bytes, (size_t)bytes);
    }
  }
}

/* Copies rows of `width` into rows `stride` apart, as round(x * scale + bias) + zero_point. */
#define SPRAT_DEFINE_RESCALE_ROWS(name, Element, low, high)                                                \
  static inline void name(const Element from[], Element to[], int32_t rows, int32_t width, int32_t stride, \
                          float scale, float bias, int32_t zero_point) {                                   \
    for (int32_t row = 0; row < rows; ++row) {                                                             \
      for (int32_t i = 0; i < width; ++i) {                                                                \
        const float value = roundf((float)from[row * width + i] * scale + bias) + (float)zero_point;       \
        to[row * stride + i] = (Element)fminf(fmaxf(value, low), high);                                    \
      }                                                                                                    \
    }                                                                                                      \
  }

SPRAT_DEFINE_RESCALE_ROWS(sprat_rescale_rows_u8, uint8_t, 0.0F, 255.0F)
SPRAT_DEFINE_RESCALE_ROWS(sprat_rescale_rows_i8, int8_t, -128.0F, 127.0F)
SPRAT_DEFINE_RESCALE_ROWS(sprat_rescale_rows_i16, int16_t, -32768.0F, 32767.0F)
