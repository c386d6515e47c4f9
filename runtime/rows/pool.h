/* Pooling by rows, of the elements that channels.h takes. */
#pragma once

#include "../generic/fixed_point.h"
#include "../generic/unary.h"
#include "channels.h"

/* Rounds half away from zero. */
static SPRAT_INLINE int32_t sprat_rounded_mean(int32_t sum, int32_t count) {
  return (sum > 0 ? sum + count / 2 : sum - count / 2) / count;
}

/* The limits are stored values for integers. */
typedef struct {
  sprat_slide slide;
  int32_t format, averages, clamps;
  float low, high;
} sprat_pool_layer;

/* Turns the sums of `count` pixels into averages, or clamps the maxima that are already in `out`. */
static SPRAT_INLINE void sprat_finish_pixel(const sprat_pool_layer* layer, const void* sums, int32_t count, void* out) {
  const int32_t format = layer->format;
  for (int32_t c = 0; c < layer->slide.pixel / sprat_element_size(format); ++c) {
    if (format == SPRAT_FLOATS) {
      const float real = layer->averages ? ((const float*)sums)[c] * (1 / (float)count) : ((float*)out)[c];
      ((float*)out)[c] = layer->clamps ? sprat_between(real, layer->low, layer->high) : real;
      continue;
    }
    int32_t value =
        layer->averages ? sprat_rounded_mean(((const int32_t*)sums)[c], count) : sprat_load_stored(out, format, c);
    if (layer->clamps) value = sprat_clamp_stored(value, (int32_t)layer->low, (int32_t)layer->high);
    sprat_put_stored(out, format, c, value);
  }
}

/* Output rows [first, last) of one image. Each window has a tap inside. Averages need a sum in scratch for each
 * channel. */
static SPRAT_INLINE void sprat_pool_rows(int8_t* arena, const sprat_pool_layer* layer, int32_t image, int32_t first,
                                         int32_t last) {
  const sprat_slide* s = &layer->slide;
  const int32_t channels = s->pixel / sprat_element_size(layer->format), pitch = s->dilation_w * s->pixel;
  /* Saying so lets the compiler drop the edges. */
  const int has_bottom =
      (s->out_height - 1) * s->stride_h - s->pad_top + (s->kernel_h - 1) * s->dilation_h >= s->height;
  const int has_right = (s->out_width - 1) * s->stride_w - s->pad_left + (s->kernel_w - 1) * s->dilation_w >= s->width;
  int8_t* const sums = arena + s->scratch;
  for (int32_t y = first; y < last; ++y) {
    const int32_t top = y * s->stride_h - s->pad_top;
    const int32_t y0 = s->pad_top > 0 ? sprat_taps_before(0, top, s->dilation_h, s->kernel_h) : 0;
    const int32_t rows =
        (has_bottom ? sprat_taps_before(s->height, top, s->dilation_h, s->kernel_h) : s->kernel_h) - y0;
    const int32_t first_row = sprat_input_row(s, image, top + y0 * s->dilation_h);
    int8_t* out = arena + sprat_output_row(s, image, y);
    for (int32_t x = 0; x < s->out_width; ++x, out += s->pixel) {
      const int32_t left = x * s->stride_w - s->pad_left;
      const int32_t x0 = s->pad_left > 0 ? sprat_taps_before(0, left, s->dilation_w, s->kernel_w) : 0;
      const int32_t columns =
          (has_right ? sprat_taps_before(s->width, left, s->dilation_w, s->kernel_w) : s->kernel_w) - x0;
      const int8_t* const column = arena + (left * s->pixel + x0 * pitch);
      if (layer->averages) {
        sprat_fill_words(sums, 0, 4 * channels);
      } else {
        sprat_copy_run(out, column + first_row, s->pixel, s->pixel % 4 == 0);
      }
      for (int32_t ky = 0, row = first_row; ky < rows; ++ky, row = sprat_row_after(&s->input, row, s->dilation_h)) {
        if (layer->averages) sprat_sum_pixels(sums, column + row, columns, pitch, channels, layer->format);
        for (int32_t kx = ky == 0; kx < (layer->averages ? 0 : columns); ++kx) {
          sprat_keep_larger(out, column + row + kx * pitch, channels, layer->format);
        }
      }
      if (layer->averages || layer->clamps) sprat_finish_pixel(layer, sums, rows * columns, out);
    }
  }
}
