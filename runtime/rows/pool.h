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
  int32_t element, averages, clamps;
  float low, high;
} sprat_pool_layer;

/* Turns the sums of `count` pixels into averages, or clamps the maxima that are already in `out`. */
static SPRAT_INLINE void sprat_finish_pixel(const sprat_pool_layer* layer, const void* sums, int32_t count, void* out) {
  for (int32_t c = 0; c < layer->slide.pixel / layer->element; ++c) {
    if (layer->element == 4) {
      const float real = layer->averages ? ((const float*)sums)[c] * (1 / (float)count) : ((float*)out)[c];
      ((float*)out)[c] = layer->clamps ? sprat_between(real, layer->low, layer->high) : real;
      continue;
    }
    int32_t value = layer->averages       ? sprat_rounded_mean(((const int32_t*)sums)[c], count)
                    : layer->element == 2 ? ((int16_t*)out)[c]
                                          : ((int8_t*)out)[c];
    if (layer->clamps) value = sprat_clamp_stored(value, (int32_t)layer->low, (int32_t)layer->high);
    if (layer->element == 2) ((int16_t*)out)[c] = (int16_t)value;
    if (layer->element == 1) ((int8_t*)out)[c] = (int8_t)value;
  }
}

/* Output rows [first, last). Windows have no dilation, and each has a tap inside. Averages need a sum in scratch for
 * each channel. */
static SPRAT_SPECIALIZE void sprat_pool_rows(int8_t* arena, const sprat_pool_layer* layer, int32_t first,
                                             int32_t last) {
  const sprat_slide* s = &layer->slide;
  const int32_t channels = s->pixel / layer->element;
  /* Saying so lets the compiler drop the edges. */
  const int has_edge_h = s->pad_top > 0 || (s->out_height - 1) * s->stride_h + s->kernel_h > s->height;
  const int has_edge_w = s->pad_left > 0 || (s->out_width - 1) * s->stride_w + s->kernel_w > s->width;
  int8_t* const sums = arena + s->scratch;
  for (int32_t y = first; y < last; ++y) {
    const int32_t top = y * s->stride_h - s->pad_top, y0 = top < 0 ? 0 : top;
    const int32_t rows =
        has_edge_h ? (top + s->kernel_h < s->height ? top + s->kernel_h : s->height) - y0 : s->kernel_h;
    const int32_t first_row = sprat_row_offset(&s->input, y0);
    int8_t* out = arena + sprat_row_offset(&s->output, y);
    for (int32_t x = 0; x < s->out_width; ++x, out += s->pixel) {
      const int32_t left = x * s->stride_w - s->pad_left, x0 = has_edge_w && left < 0 ? 0 : left;
      const int32_t columns =
          has_edge_w ? (left + s->kernel_w < s->width ? left + s->kernel_w : s->width) - x0 : s->kernel_w;
      const int8_t* const column = arena + x0 * s->pixel;
      if (layer->averages) {
        sprat_fill_words(sums, 0, 4 * channels);
      } else {
        sprat_copy_run(out, column + first_row, s->pixel, s->pixel % 4 == 0);
      }
      for (int32_t ky = 0, row = first_row; ky < rows; ++ky, row = sprat_row_after(&s->input, row, 1)) {
        if (layer->averages) sprat_sum_pixels(sums, column + row, columns, channels, layer->element);
        for (int32_t kx = ky == 0; kx < (layer->averages ? 0 : columns); ++kx) {
          sprat_keep_larger(out, column + row + kx * s->pixel, channels, layer->element);
        }
      }
      if (layer->averages || layer->clamps) sprat_finish_pixel(layer, sums, rows * columns, out);
    }
  }
}
