/* Convolution and fully connected, as a matrix product over a few pixels at a time. The product itself is a
 * kernel of the target's instruction set; these loops feed it. */
#pragma once

#include "rows.h"

/* Computes every output channel of a fixed number of pixels. */
typedef void sprat_matmul_kernel(const int8_t* pixels, const void* weights, int8_t* out, int8_t* scratch);

/* out = results + addend, for that many bytes. `out` may be `addend`. */
typedef void sprat_add_kernel(const int8_t* results, const int8_t* addend, int8_t* out, int32_t bytes);

typedef struct {
  sprat_slide slide;
  sprat_matmul_kernel *tile_kernel, *pixel_kernel; /* the second is null if no pixel is left over */
  int32_t tile;                                    /* pixels for each call of tile_kernel */
  int32_t patch;                                   /* bytes from one gathered window to the next */
  int32_t groups;
  /* Unless `add` is null, results go to `staging` in the scratch, and from there into a sum. */
  sprat_add_kernel* add;
  sprat_rows addend;
  int32_t staging;
} sprat_conv_layer;

/* From output row y to the same place in the addend. */
static SPRAT_INLINE int32_t sprat_distance_to_addend(const sprat_conv_layer* layer, int32_t y) {
  return sprat_row_offset(&layer->addend, y) - sprat_row_offset(&layer->slide.output, y);
}

/* Computes a whole tile, or one pixel. */
static SPRAT_INLINE void sprat_conv_pixels(int8_t* arena, const sprat_conv_layer* layer, int is_tile, const int8_t* in,
                                           const void* weights, int8_t* out, int32_t to_addend) {
  int8_t* const scratch = arena + layer->slide.scratch;
  int8_t* const results = layer->add ? scratch + layer->staging : out;
  (is_tile ? layer->tile_kernel : layer->pixel_kernel)(in, weights, results, scratch + layer->tile * layer->patch);
  if (layer->add) layer->add(results, out + to_addend, out, (is_tile ? layer->tile : 1) * layer->slide.out_pixel);
}

/* Gathers a window that has padding, gaps between its taps, or only some of the channels. */
static SPRAT_SPECIALIZE void sprat_gather_clipped(int8_t* patch, const int8_t* arena, const sprat_conv_layer* layer,
                                                  int32_t top, int32_t left) {
  const sprat_slide* s = &layer->slide;
  const int32_t tap = s->pixel / layer->groups;
  const int32_t y0 = sprat_taps_before(0, top, s->dilation_h, s->kernel_h);
  const int32_t y1 = sprat_taps_before(s->height, top, s->dilation_h, s->kernel_h);
  const int32_t x0 = sprat_taps_before(0, left, s->dilation_w, s->kernel_w);
  const int32_t x1 = sprat_taps_before(s->width, left, s->dilation_w, s->kernel_w);
  if (y1 - y0 < s->kernel_h || x1 - x0 < s->kernel_w) sprat_fill_words(patch, s->pad_byte, layer->patch);
  if (x0 >= x1 || y0 >= y1) return;

  int32_t row = sprat_row_offset(&s->input, top + y0 * s->dilation_h);
  patch += (y0 * s->kernel_w + x0) * tap;
  const int32_t column = (left + x0 * s->dilation_w) * s->pixel;
  for (int32_t y = y0; y < y1; ++y, patch += s->kernel_w * tap) {
    if (s->dilation_w == 1 && layer->groups == 1) {
      sprat_copy_run(patch, arena + row + column, (x1 - x0) * tap, tap % 4 == 0);
    } else {
      for (int32_t x = 0; x < x1 - x0; ++x) {
        sprat_copy_run(patch + x * tap, arena + row + column + x * s->dilation_w * s->pixel, tap, tap % 4 == 0);
      }
    }
    row = sprat_row_after(&s->input, row, s->dilation_h);
  }
}

/* Gathers a window that lies wholly inside the input: one run of bytes from each row. */
static SPRAT_SPECIALIZE void sprat_gather_inside(int8_t* patch, const int8_t* column, const sprat_slide* s,
                                                 int32_t row) {
  const int32_t run = s->kernel_w * s->pixel;
  SPRAT_UNROLL
  for (int32_t y = 0; y < s->kernel_h; ++y) {
    sprat_copy_run(patch + y * run, column + row, run, s->pixel % 4 == 0);
    row = sprat_row_after(&s->input, row, s->dilation_h);
  }
}

/* Output rows [first, last) of any convolution; in a ring, that is one row. A layer may be done in parts, such as its
 * groups, whose channels start `in_channel` and `out_channel` bytes into a pixel. */
static SPRAT_SPECIALIZE void sprat_conv_rows(int8_t* arena, const sprat_conv_layer* layer, const void* weights,
                                             int32_t in_channel, int32_t out_channel, int32_t first, int32_t last) {
  const sprat_slide* s = &layer->slide;
  const int8_t* const in = arena + in_channel;
  int8_t* const patches = arena + s->scratch;
  const int32_t to_addend = sprat_distance_to_addend(layer, first);
  int8_t* out = arena + sprat_row_offset(&s->output, first) + out_channel;
  int8_t* patch = patches;
  const int has_runs = s->dilation_w == 1 && layer->groups == 1 && s->width >= s->kernel_w;

  for (int32_t y = first; y < last; ++y) {
    const int32_t top = y * s->stride_h - s->pad_top;
    const int inside = has_runs && top >= 0 && top + (s->kernel_h - 1) * s->dilation_h < s->height;
    const int32_t row = inside ? sprat_row_offset(&s->input, top) : 0;
    const uint32_t inside_columns = inside ? (uint32_t)(s->width - s->kernel_w + 1) : 0;
    for (int32_t left = -s->pad_left; left < s->out_width * s->stride_w - s->pad_left; left += s->stride_w) {
      if ((uint32_t)left < inside_columns) {
        sprat_gather_inside(patch, in + left * s->pixel, s, row);
      } else {
        sprat_gather_clipped(patch, in, layer, top, left);
      }
      patch += layer->patch;
      if (patch == patches + layer->tile * layer->patch) {
        sprat_conv_pixels(arena, layer, 1, patches, weights, out, to_addend);
        out += layer->tile * s->out_pixel;
        patch = patches;
      }
    }
  }
  for (const int8_t* rest = patches; layer->pixel_kernel && rest < patch; rest += layer->patch, out += s->out_pixel) {
    sprat_conv_pixels(arena, layer, 0, rest, weights, out, to_addend);
  }
}

/* The same for a 1x1 convolution or a fully connected layer, whose pixels need no gathering. */
static SPRAT_SPECIALIZE void sprat_pointwise_rows(int8_t* arena, const sprat_conv_layer* layer, const void* weights,
                                                  int32_t in_channel, int32_t out_channel, int32_t first,
                                                  int32_t last) {
  const sprat_slide* s = &layer->slide;
  const int8_t* in = arena + sprat_row_offset(&s->input, first) + in_channel;
  int8_t* out = arena + sprat_row_offset(&s->output, first) + out_channel;
  const int32_t to_addend = sprat_distance_to_addend(layer, first);
  int32_t pixels = (last - first) * s->out_width;
  for (; pixels >= layer->tile; pixels -= layer->tile) {
    sprat_conv_pixels(arena, layer, 1, in, weights, out, to_addend);
    in += layer->tile * s->pixel, out += layer->tile * s->out_pixel;
  }
  for (; layer->pixel_kernel && pixels > 0; --pixels, in += s->pixel, out += s->out_pixel) {
    sprat_conv_pixels(arena, layer, 0, in, weights, out, to_addend);
  }
}
