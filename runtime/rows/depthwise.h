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
  /* In parts, each call gives only some of a pixel's channels: neighbours, or every `multiplier`th one. */
  int32_t in_parts, multiplier, element;
} sprat_depthwise_layer;

static SPRAT_INLINE void sprat_depthwise_part(const sprat_depthwise_layer* layer, const int8_t* base,
                                              const void* weights, int8_t* out, const int32_t* taps, int8_t* staging) {
  layer->kernel(base, weights, layer->multiplier > 1 ? staging : out, taps, 1);
  if (layer->multiplier == 1) return;
  SPRAT_UNROLL
  for (int32_t at = 0; at < layer->slide.pixel; at += layer->element) {
    for (int32_t i = 0; i < layer->element; ++i) out[at * layer->multiplier + i] = staging[at + i];
  }
}

/* Output rows [first, last) of one image, and of the part that starts `in_channel` and `out_channel` bytes into a
 * pixel. Scratch holds the list of taps, the pixel of padding and, with a multiplier, one of results. */
static SPRAT_SPECIALIZE void sprat_depthwise_rows(int8_t* arena, const sprat_depthwise_layer* layer,
                                                  const void* weights, int32_t in_channel, int32_t out_channel,
                                                  int32_t image, int32_t first, int32_t last) {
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
    int8_t* out = arena + sprat_output_row(s, image, y);
    for (int32_t x = 0; x < s->out_width;) {
      const int32_t left = x * s->stride_w - s->pad_left;
      SPRAT_UNROLL
      for (int32_t ky = 0; ky < s->kernel_h; ++ky) {
        const int32_t in_y = top + ky * s->dilation_h;
        const uint32_t width = (uint32_t)in_y < (uint32_t)s->height ? (uint32_t)s->width : 0;
        const int32_t row = width ? sprat_input_row(s, image, in_y) : 0;
        SPRAT_UNROLL
        for (int32_t kx = 0; kx < s->kernel_w; ++kx) {
          const int32_t in_x = left + kx * s->dilation_w;
          taps[ky * s->kernel_w + kx] = (uint32_t)in_x < width ? row + in_x * s->pixel : padding;
        }
      }
      const int32_t pixels = inside && left >= 0 && x < inside_end ? inside_end - x : 1;
      if (!layer->in_parts) layer->kernel(arena, weights, out + x * s->out_pixel, taps, pixels);
      for (int32_t p = 0; layer->in_parts && p < pixels; ++p) {
        sprat_depthwise_part(layer, arena + in_channel + p * s->stride_w * s->pixel, weights,
                             out + (x + p) * s->out_pixel + out_channel, taps, arena + padding + ((s->pixel + 3) & ~3));
      }
      x += pixels;
    }
  }
}

/* Computes a fixed number of neighbouring outputs. Row i of their windows starts at `base + rows[i]`. */
typedef void sprat_strip_kernel(const int8_t* base, const void* weights, int8_t* out, const int32_t* rows);

/* Calls of one kernel that follow each other along a row. The first reads from `column` on. */
typedef struct {
  sprat_strip_kernel* kernel;
  int32_t calls, pixels, column;
} sprat_strip;

typedef struct {
  sprat_slide slide;
  const sprat_strip* strips;
  /* Of the row of zero points that stands in for rows above and below the input. */
  int32_t strip_count, padding_bytes;
} sprat_strip_layer;

/* Output rows [first, last) of one image. Scratch holds the offsets of a window's rows, and then the padding. */
static SPRAT_SPECIALIZE void sprat_strip_rows(int8_t* arena, const sprat_strip_layer* layer, const void* weights,
                                              int32_t image, int32_t first, int32_t last) {
  const sprat_slide* s = &layer->slide;
  int32_t* const rows = (int32_t*)(void*)(arena + s->scratch);
  const int32_t padding = s->scratch + 4 * s->kernel_h;
  for (int32_t y = first; y < last; ++y) {
    const int32_t top = y * s->stride_h - s->pad_top;
    int8_t* out = arena + sprat_output_row(s, image, y);
    if (top < 0 || top + (s->kernel_h - 1) * s->dilation_h >= s->height) {
      sprat_fill_words(arena + padding, s->pad_byte, layer->padding_bytes);
    }
    for (const sprat_strip* strip = layer->strips; strip != layer->strips + layer->strip_count; ++strip) {
      for (int32_t call = 0; call < strip->calls; ++call, out += strip->pixels * s->pixel) {
        const int32_t column = (strip->column + call * strip->pixels * s->stride_w) * s->pixel;
        for (int32_t ky = 0; ky < s->kernel_h; ++ky) {
          const int32_t in_y = top + ky * s->dilation_h;
          rows[ky] = (uint32_t)in_y < (uint32_t)s->height ? sprat_input_row(s, image, in_y) + column : padding;
        }
        strip->kernel(arena, weights, out, rows);
      }
    }
  }
}
