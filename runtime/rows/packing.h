/* Packing weights that are known only at run time, as in attention, for the kernels of matrix products. */
#pragma once

#include "../long/finish.h"

/* `count` lines of `depth` elements. The steps are in elements: along a line, and from one line to the next. */
typedef struct {
  int32_t count, depth, step, line_step;
} sprat_matrix;

/* Puts the lines one after another. */
static SPRAT_INLINE void sprat_gather_lines(void* to, const void* from, int32_t size, const sprat_matrix* m) {
  for (int32_t line = 0; line < m->count; ++line) {
    for (int32_t k = 0; k < m->depth; ++k) {
      const int32_t source = line * m->line_step + k * m->step, at = line * m->depth + k;
      if (size == 4) ((float*)to)[at] = ((const float*)from)[source];
      if (size == 2) ((int16_t*)to)[at] = ((const int16_t*)from)[source];
      if (size == 1) ((int8_t*)to)[at] = ((const int8_t*)from)[source];
    }
  }
}

/* For scalar/float.h, with a line for each channel. `biases` may be null. Spare lanes repeat the last channel. */
static SPRAT_INLINE void sprat_pack_floats(void* packed, const void* from, const float* biases, const sprat_matrix* m) {
  for (int32_t lane = 0; lane < ((m->count + 3) & ~3); ++lane) {
    const int32_t channel = lane < m->count ? lane : m->count - 1;
    const float* const line = (const float*)from + channel * m->line_step;
    float* const to = (float*)packed + (lane & ~3) * (m->depth + 1) + (lane & 3);
    to[0] = biases ? biases[channel] : 0;
    for (int32_t k = 0; k < m->depth; ++k) to[4 + 4 * k] = line[k * m->step];
  }
}

/* `scalings` are those of weights that are stored as 0. Channels have their own if `scaling_step` is 4. */
typedef struct {
  int32_t format, run, input_zero, scaling_step;
} sprat_long_packing;

/* The same for long/matmul.h. */
static SPRAT_INLINE void sprat_pack_long(void* packed, const void* from, const int32_t* scalings, const sprat_matrix* m,
                                         const sprat_long_packing* p) {
  const int32_t padded = (m->depth + 7) & ~7, size = p->format == SPRAT_STORED_I16 ? 2 : 1;
  for (int32_t lane = 0; lane < ((m->count + 1) & ~1); ++lane) {
    const int32_t channel = lane < m->count ? lane : m->count - 1;
    const int8_t* const line = (const int8_t*)from + size * channel * m->line_step;
    int8_t* const pair = (int8_t*)packed + (lane & ~1) * (size * padded + 16);
    uint32_t sum = 0;
    for (int32_t k = 0; k < padded; ++k) {
      const int32_t weight =
          k < m->depth ? sprat_long_load(line, k * m->step, p->format) - (p->format == SPRAT_STORED_U8 ? 128 : 0) : 0;
      sprat_put_stored(pair, p->format, 2 * k - (int32_t)((uint32_t)k % (uint32_t)p->run) + (lane & 1) * p->run,
                       weight);
      sum += (uint32_t)weight;
    }
    const int32_t* const own = scalings + channel * p->scaling_step;
    int32_t* const scaling = (int32_t*)(void*)(pair + 2 * size * padded) + 4 * (lane & 1);
    scaling[0] = (int32_t)((uint32_t)own[0] - (uint32_t)p->input_zero * sum);
    scaling[1] = own[1], scaling[2] = own[2], scaling[3] = own[3];
  }
}
