/* Resizing of channels-last images. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  int32_t images, height, width, channels, new_height, new_width;
} sprat_resizing;

/* `rows` and `columns` say what each output reads. Channels are counted in bytes. */
static inline void sprat_resize_nearest(const sprat_resizing* size, const uint8_t* x, uint8_t* y, const int32_t* rows,
                                        const int32_t* columns) {
  const size_t pixel = (size_t)size->channels;
  for (int32_t image = 0; image < size->images; ++image) {
    for (int32_t row = 0; row < size->new_height; ++row) {
      const int32_t line = (image * size->height + rows[row]) * size->width;
      for (int32_t column = 0; column < size->new_width; ++column, y += pixel) {
        memcpy(y, x + (size_t)(line + columns[column]) * pixel, pixel);
      }
    }
  }
}

/* `rows` and `columns` have the two positions that each output lies between, and the `shares` the weight of the second,
   out of `whole`. `result` may use `sum`. */
#define SPRAT_DEFINE_BILINEAR(name, Element, Share, Sum, whole, result)                                      \
  static inline void name(const sprat_resizing* size, const Element* x, Element* y, const int32_t* rows,     \
                          const Share* row_shares, const int32_t* columns, const Share* column_shares) {     \
    const int32_t channels = size->channels, line = size->width * channels;                                  \
    for (int32_t image = 0; image < size->images; ++image, x += size->height * line) {                       \
      for (int32_t row = 0; row < size->new_height; ++row) {                                                 \
        const Element* top = x + rows[2 * row] * line;                                                       \
        const Element* bottom = x + rows[2 * row + 1] * line;                                                \
        const Sum down = row_shares[row], up = (whole) - down;                                               \
        for (int32_t column = 0; column < size->new_width; ++column) {                                       \
          const int32_t first = columns[2 * column] * channels, second = columns[2 * column + 1] * channels; \
          const Sum right = column_shares[column], left = (whole) - right;                                   \
          for (int32_t c = 0; c < channels; ++c) {                                                           \
            const Sum sum = (Sum)top[first + c] * up * left + (Sum)bottom[first + c] * down * left +         \
                            (Sum)top[second + c] * up * right + (Sum)bottom[second + c] * down * right;      \
            *y++ = (Element)(result);                                                                        \
          }                                                                                                  \
        }                                                                                                    \
      }                                                                                                      \
    }                                                                                                        \
  }

#define SPRAT_BILINEAR_ROUNDED ((sum > 0 ? sum + (1 << 19) : sum - (1 << 19)) / (1 << 20))

SPRAT_DEFINE_BILINEAR(sprat_resize_bilinear_f32, float, float, float, 1, sum)
/* NOLINTNEXTLINE(bugprone-incorrect-roundings): the sum is never negative, and LiteRT rounds this way. */
SPRAT_DEFINE_BILINEAR(sprat_resize_bilinear_u8, uint8_t, float, float, 1, sum + 0.5F)
SPRAT_DEFINE_BILINEAR(sprat_resize_bilinear_i8, int8_t, int32_t, int32_t, 1024, SPRAT_BILINEAR_ROUNDED)
SPRAT_DEFINE_BILINEAR(sprat_resize_bilinear_i16, int16_t, int32_t, int64_t, 1024, SPRAT_BILINEAR_ROUNDED)
