/* From a camera's bytes to a network's input in one pass, in integers alone. */
#pragma once
#include <stdint.h>

#define SPRAT_PIXELS_RGB 0
#define SPRAT_PIXELS_BGR 1
#define SPRAT_PIXELS_GREY 2
#define SPRAT_PIXELS_RGB565 3
#define SPRAT_PIXELS_RGB565_BE 4

/* A pixel of the source has `pixel_bytes`, and a value of the result `value_bytes`. The tables of successive channels
   are `table_step` values apart. */
typedef struct {
  int32_t images, height, width, pixel_bytes, from, new_height, new_width, to, blends, value_bytes, table_step;
} sprat_picture;

/* Fields of five and six bits are widened by repeating their upper bits, so that white stays white. */
static inline void sprat_read_pixel(const uint8_t* pixel, int32_t format, int32_t* rgb) {
  if (format >= SPRAT_PIXELS_RGB565) {
    const int32_t word = format == SPRAT_PIXELS_RGB565 ? pixel[1] << 8 | pixel[0] : pixel[0] << 8 | pixel[1];
    rgb[0] = (word >> 11) * 33 >> 2;
    rgb[1] = (word >> 5 & 63) * 65 >> 4;
    rgb[2] = (word & 31) * 33 >> 2;
  } else if (format == SPRAT_PIXELS_GREY) {
    rgb[0] = rgb[1] = rgb[2] = pixel[0];
  } else {
    rgb[0] = pixel[format == SPRAT_PIXELS_RGB ? 0 : 2];
    rgb[1] = pixel[1];
    rgb[2] = pixel[format == SPRAT_PIXELS_RGB ? 2 : 0];
  }
}

/* `row` and `column` are two positions and the share of the second, in 2048ths. */
static inline void sprat_blend_pixels(const sprat_picture* p, const uint8_t* image, const int32_t* row,
                                      const int32_t* column, int32_t* rgb) {
  int32_t sums[3] = {1 << 21, 1 << 21, 1 << 21};
  for (int32_t i = 0; i < 2; ++i) {
    for (int32_t j = 0; j < 2; ++j) {
      const int32_t weight = (i ? row[2] : 2048 - row[2]) * (j ? column[2] : 2048 - column[2]);
      sprat_read_pixel(image + (row[i] * p->width + column[j]) * p->pixel_bytes, p->from, rgb);
      for (int32_t c = 0; c < 3; ++c) sums[c] += weight * rgb[c];
    }
  }
  for (int32_t c = 0; c < 3; ++c) rgb[c] = sums[c] >> 22;
}

/* `table` has the result's value for each channel and each of the 256 levels. */
static inline void sprat_prepare_pixels(const sprat_picture* picture, const uint8_t* x, uint8_t* y, const int32_t* rows,
                                        const int32_t* columns, const uint8_t* table) {
  const sprat_picture p = *picture;
  const int32_t channels = p.to == SPRAT_PIXELS_GREY ? 1 : 3;
  for (int32_t image = 0; image < p.images; ++image, x += p.height * p.width * p.pixel_bytes) {
    for (const int32_t* row = rows; row < rows + 3 * p.new_height; row += 3) {
      for (const int32_t* column = columns; column < columns + 3 * p.new_width; column += 3) {
        int32_t rgb[3];
        if (p.blends) {
          sprat_blend_pixels(&p, x, row, column, rgb);
        } else {
          sprat_read_pixel(x + (row[0] * p.width + column[0]) * p.pixel_bytes, p.from, rgb);
        }
        if (channels == 1) rgb[0] = (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
        for (int32_t c = 0; c < channels; ++c) {
          const uint8_t* value = table + (c * p.table_step + rgb[p.to == SPRAT_PIXELS_BGR ? 2 - c : c]) * p.value_bytes;
          for (int32_t i = 0; i < p.value_bytes; ++i) *y++ = value[i];
        }
      }
    }
  }
}
