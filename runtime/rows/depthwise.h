/* Depthwise convolution of any size, stride and dilation. The kernel sees only a list of taps, so padding costs it
 * nothing: a padded tap points at one pixel of zero points. */
#pragma once

#include "rows.h"

/* Computes `pixels` neighbouring outputs. The first reads its taps at `base + taps[i]`. */
typedef void sprat_depthwise_kernel(const int8_t* base, const void* weights, int8_t* out, const int32_t* taps,
                                    int32_t pixels);

typedef struct {
  sprat_slide slide;
  sprat_depthwise_kernel* kernel;
} sprat_depthwise_layer;

/* Output rows [first, last). Scratch holds the list of taps and then the pixel of padding. */
static SPRAT_SPECIALIZE void sprat_depthwise_rows(int8_t* arena, const sprat_depthwise_layer* layer,
                                                  const void* weights, int32_t first, int32_t last) {
  const sprat_slide* s = &layer->slide;
  int32_t* const taps = (int32_t*)(void*)(arena + s->scratch);
  const int32_t padding = s->scratch + 4 * s->kernel_h * s->kernel_w;
  /* Outputs before this column have no tap beyond the right edge. */
  const int32_t reach = (s->kernel_w - 1) * s->dilation_w - s->pad_left;
  const int32_t inside_end = sprat_taps_before(s->width, reach, s->stride_w, s->out_width);
  sprat_fill_words(arena + padding, s->pad_byte, (s->pixel + 3) & ~3);

  for (int32_t y = first; y < last; ++y) {
    const int32_t top = y * s->stride_h - s->pad_top;
    const int inside = top >= 0 && top + (s->kernel_h - 1) * s->dilation_h < s->height;
    int8_t* out = arena + sprat_row_offset(&s->output, y);
    for (int32_t x = 0; x < s->out_width;) {
      const int32_t left = x * s->stride_w - s->pad_left;
      SPRAT_UNROLL
      for (int32_t ky = 0; ky < s->kernel_h; ++ky) {
        const int32_t in_y = top + ky * s->dilation_h;
        const uint32_t width = (uint32_t)in_y < (uint32_t)s->height ? (uint32_t)s->width : 0;
        const int32_t row = width ? sprat_row_offset(&s->input, in_y) : 0;
        SPRAT_UNROLL
        for (int32_t kx = 0; kx < s->kernel_w; ++kx) {
          const int32_t in_x = left + kx * s->dilation_w;
          taps[ky * s->kernel_w + kx] = (uint32_t)in_x < width ? row + in_x * s->pixel : padding;
        }
      }
      const int32_t pixels = inside && left >= 0 && x < inside_end ? inside_end - x : 1;
      layer->kernel(arena, weights, out + x * s->out_pixel, taps, pixels);
      x += pixels;
    }
  }
}
