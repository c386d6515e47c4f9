/* Kernels that divide each line by a measure of its size. */
#pragma once
#include <math.h>
#include <stdint.h>

#include "fixed_math.h"
#include "reduce.h"

/* Divides by the root of the mean square, after taking away the mean if `centres`. */
static inline void sprat_standardize_f32(const float* from, float* to, const sprat_lines* lines, float epsilon,
                                         int32_t centres) {
  const float size = (float)lines->size;
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line);
    const float mean = centres ? sprat_line_sum(from, lines, start, 0.0F, 0) / size : 0.0F;
    const float gain = 1.0F / sqrtf(sprat_line_sum(from, lines, start, mean, 1) / size + epsilon);
    SPRAT_ALONG(lines, start) { to[at] = (from[at] - mean) * gain; }
  }
}

static inline void sprat_l2_normalize_f32(const float* from, float* to, const sprat_lines* lines, float epsilon) {
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line);
    const float norm = sqrtf(sprat_line_sum(from, lines, start, 0.0F, 1));
    SPRAT_ALONG(lines, start) { to[at] = from[at] / (norm < epsilon ? epsilon : norm); }
  }
}

/* To a scale of 1/128. TFLite multiplies unsigned bytes by 128 first, and signed ones last. */
static inline void sprat_l2_normalize_bytes(const void* from, const sprat_coding* in, void* to, const sprat_coding* out,
                                            const sprat_lines* lines) {
  const int32_t early = in->format == SPRAT_STORED_U8 ? 7 : 0;
  for (int32_t line = 0; line < sprat_line_count(lines); ++line) {
    const int32_t start = sprat_line_start(lines, line);
    int32_t sum = 0, shift = 0;
    SPRAT_ALONG(lines, start) {
      const int32_t x = sprat_load_centred(from, in, at);
      sum += x * x;
    }
    const int32_t root = sprat_fixed_rsqrt(sum, &shift);
    SPRAT_ALONG(lines, start) {
      sprat_put_centred(to, out, at,
                        sprat_rescale(sprat_load_centred(from, in, at) * (1 << early), root, shift + 7 - early));
    }
  }
}
