/* Convolutions of channels-last images with weights [outputs, height, width, channels / groups]. Fully connected layers
   and matrix products are convolutions of single pixels. */
#pragma once
#include "dot.h"
#include "window.h"

/* Every `images_per_set` images move on to another set of weights, `set_size` elements further. */
typedef struct {
  int32_t images, channels, outputs, groups, images_per_set, set_size;
} sprat_convolution;

/* What one output pixel reads of its first group and filter: `rows` x `columns` runs of `run` elements. */
typedef struct {
  int32_t rows, columns, run;
  int32_t x_start, x_row, x_column;
  int32_t w_start, w_row, w_column;
} sprat_patch;

static inline sprat_patch sprat_patch_at(const sprat_convolution* layer, const sprat_window_axis* down,
                                         const sprat_window_axis* across, int32_t pixel) {
  const sprat_window_taps rows = sprat_window_taps_at(down, pixel / across->output);
  const sprat_window_taps columns = sprat_window_taps_at(across, pixel % across->output);
  const int32_t depth = layer->channels / layer->groups;
  const int32_t is_one_run = layer->groups == 1 && columns.tap_step == 1 && columns.source_step == 1;
  sprat_patch patch;
  patch.rows = rows.count;
  patch.columns = is_one_run ? 1 : columns.count;
  patch.run = is_one_run ? columns.count * depth : depth;
  patch.x_start = (rows.source * across->input + columns.source) * layer->channels;
  patch.x_row = rows.source_step * across->input * layer->channels;
  patch.x_column = columns.source_step * layer->channels;
  patch.w_start = (rows.tap * across->kernel + columns.tap) * depth;
  patch.w_row = rows.tap_step * across->kernel * depth;
  patch.w_column = columns.tap_step * depth;
  return patch;
}

/* The loops of every convolution. The last three arguments may use `image` and `channel`, and `result` also `sum`. */
#define SPRAT_CONVOLVE(Sum, dot, x_zero, w_zero, result)                                                        \
  const int32_t depth = layer->channels / layer->groups, filters = layer->outputs / layer->groups;              \
  const int32_t filter_size = down->kernel * across->kernel * depth;                                            \
  for (int32_t image = 0; image < layer->images; ++image, x += down->input * across->input * layer->channels) { \
    const int32_t set = image / layer->images_per_set * layer->set_size;                                        \
    for (int32_t pixel = 0; pixel < down->output * across->output; ++pixel) {                                   \
      const sprat_patch p = sprat_patch_at(layer, down, across, pixel);                                         \
      for (int32_t group = 0, channel = 0; group < layer->groups; ++group) {                                    \
        for (int32_t filter = 0; filter < filters; ++filter, ++channel) {                                       \
          Sum sum = 0;                                                                                          \
          for (int32_t row = 0; row < p.rows; ++row) {                                                          \
            const int32_t x_at = p.x_start + group * depth + row * p.x_row;                                     \
            const int32_t w_at = set + p.w_start + channel * filter_size + row * p.w_row;                       \
            for (int32_t i = 0; i < p.columns; ++i) {                                                           \
              sum += dot(x + (x_at + i * p.x_column), x_zero, w + (w_at + i * p.w_column), w_zero, p.run);      \
            }                                                                                                   \
          }                                                                                                     \
          *y++ = result;                                                                                        \
        }                                                                                                       \
      }                                                                                                         \
    }                                                                                                           \
  }

#define SPRAT_DEFINE_FLOAT_CONVOLUTION(name, Weight, dot)                                                      \
  static inline void name(const sprat_convolution* layer, const sprat_window_axis* down,                       \
                          const sprat_window_axis* across, const float* x, const Weight* w, const float* bias, \
                          float* y, float low, float high) {                                                   \
    SPRAT_CONVOLVE(float, dot, 0, 0, sprat_activate(sum + (bias ? bias[channel] : 0), low, high));             \
  }

SPRAT_DEFINE_FLOAT_CONVOLUTION(sprat_convolve_f32, float, sprat_dot_f32)
SPRAT_DEFINE_FLOAT_CONVOLUTION(sprat_convolve_f32_f16, uint16_t, sprat_dot_f32_f16)
SPRAT_DEFINE_FLOAT_CONVOLUTION(sprat_convolve_f32_bf16, uint16_t, sprat_dot_f32_bf16)

/* `scales` has the weights' scale and zero point, for each channel if `step` is 2, or for all if it is 0. */
#define SPRAT_DEFINE_COMPACT_CONVOLUTION(name, Weight, dot)                                                    \
  static inline void name(const sprat_convolution* layer, const sprat_window_axis* down,                       \
                          const sprat_window_axis* across, const float* x, const Weight* w, const float* bias, \
                          float* y, float low, float high, const float* scales, int32_t step) {                \
    SPRAT_CONVOLVE(float, dot, 0, (int32_t)scales[channel * step + 1],                                         \
                   sprat_activate(sum* scales[channel * step] + (bias ? bias[channel] : 0), low, high));       \
  }

SPRAT_DEFINE_COMPACT_CONVOLUTION(sprat_convolve_f32_i8, int8_t, sprat_dot_f32_i8)
SPRAT_DEFINE_COMPACT_CONVOLUTION(sprat_convolve_f32_u8, uint8_t, sprat_dot_f32_u8)

/* As a compact convolution, of images that sprat_quantize_by_range made. */
static inline void sprat_convolve_by_range(const sprat_convolution* layer, const sprat_window_axis* down,
                                           const sprat_window_axis* across, const int8_t* x, const int8_t* w,
                                           const float* bias, float* y, float low, float high, const float* scales,
                                           int32_t step, const float* ranges) {
  SPRAT_CONVOLVE(int32_t, sprat_dot_i8, (int32_t)ranges[2 * image + 1], (int32_t)scales[channel * step + 1],
                 sprat_activate((float)sum * (scales[channel * step] * ranges[2 * image]) + (bias ? bias[channel] : 0),
                                low, high));
}

#define SPRAT_DEFINE_INTEGER_CONVOLUTION(name, Input, Weight, Sum, Output, dot)                               \
  static inline void name(const sprat_convolution* layer, const sprat_window_axis* down,                      \
                          const sprat_window_axis* across, const Input* x, const Weight* w, const void* bias, \
                          Output* y, const sprat_sum_scaling* scaling, const int32_t* table) {                \
    SPRAT_CONVOLVE(Sum, dot, scaling->input_zero, table[channel * scaling->table_step + 2],                   \
                   (Output)sprat_scaled_sum(scaling, table, bias, channel, sum));                             \
  }

SPRAT_DEFINE_INTEGER_CONVOLUTION(sprat_convolve_i8, int8_t, int8_t, int32_t, int8_t, sprat_dot_i8)
SPRAT_DEFINE_INTEGER_CONVOLUTION(sprat_convolve_i8_to_i16, int8_t, int8_t, int32_t, int16_t, sprat_dot_i8)
SPRAT_DEFINE_INTEGER_CONVOLUTION(sprat_convolve_u8, uint8_t, uint8_t, int32_t, uint8_t, sprat_dot_u8)
SPRAT_DEFINE_INTEGER_CONVOLUTION(sprat_convolve_u8_i8, uint8_t, int8_t, int32_t, uint8_t, sprat_dot_u8_i8)
SPRAT_DEFINE_INTEGER_CONVOLUTION(sprat_convolve_i16_i8, int16_t, int8_t, int64_t, int16_t, sprat_dot_i16_i8)
SPRAT_DEFINE_INTEGER_CONVOLUTION(sprat_convolve_i16, int16_t, int16_t, int64_t, int16_t, sprat_dot_i16)

/* A fully connected layer whose weights have a scale and a zero point in `scales` for each `block` of a row. */
#define SPRAT_DEFINE_BLOCK_PRODUCT(name, Weight, dot)                                                         \
  static inline void name(const sprat_convolution* layer, const float* x, const Weight* w, const float* bias, \
                          float* y, float low, float high, const float* scales, int32_t block) {              \
    const int32_t depth = layer->channels;                                                                    \
    for (int32_t row = 0; row < layer->images; ++row, x += depth) {                                           \
      const float* scale = scales;                                                                            \
      for (int32_t channel = 0; channel < layer->outputs; ++channel) {                                        \
        float sum = bias ? bias[channel] : 0;                                                                 \
        for (int32_t at = 0; at < depth; at += block, scale += 2) {                                           \
          const int32_t count = depth - at < block ? depth - at : block;                                      \
          sum += scale[0] * dot(x + at, 0, w + channel * depth + at, (int32_t)scale[1], count);               \
        }                                                                                                     \
        *y++ = sprat_activate(sum, low, high);                                                                \
      }                                                                                                       \
    }                                                                                                         \
  }

SPRAT_DEFINE_BLOCK_PRODUCT(sprat_block_product_i8, int8_t, sprat_dot_f32_i8)
SPRAT_DEFINE_BLOCK_PRODUCT(sprat_block_product_u8, uint8_t, sprat_dot_f32_u8)
