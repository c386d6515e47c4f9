/* Cutting sound into frames, and the features of a frame in float. */
#pragma once
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "signal.h"

/* Each signal has `samples` samples and gives `frames` frames. The pre-emphasis is in 32768ths. */
typedef struct {
  int32_t samples, frames, length, hop, before, reflect, emphasis;
} sprat_framing;

/* The sample that stands at a place of the padded signal, or -1 for silence. */
static inline int32_t sprat_framed_sample(const sprat_framing* f, int32_t place) {
  if (place >= 0 && place < f->samples) return place;
  return !f->reflect ? -1 : place < 0 ? -place : 2 * (f->samples - 1) - place;
}

/* Writes `count` frames from number `first` on, counting through all the signals. */
static inline void sprat_frames_i16(const sprat_framing* framing, const int16_t* x, int32_t* y, int32_t first,
                                    int32_t count) {
  const sprat_framing f = *framing;
  for (int32_t frame = first; frame < first + count; ++frame) {
    const int16_t* signal = x + frame / f.frames * f.samples;
    const int32_t start = frame % f.frames * f.hop - f.before;
    if (start > 0 && start + f.length <= f.samples) {
      for (int32_t at = start; at < start + f.length; ++at) *y++ = signal[at] * 32768 - signal[at - 1] * f.emphasis;
      continue;
    }
    for (int32_t place = start; place < start + f.length; ++place) {
      const int32_t at = sprat_framed_sample(&f, place);
      *y++ = (at < 0 ? 0 : signal[at] * 32768) - (at < 1 ? 0 : signal[at - 1] * f.emphasis);
    }
  }
}

static inline void sprat_frames_f32(const sprat_framing* f, const float* x, float* y, int32_t count, float emphasis) {
  for (int32_t frame = 0; frame < count; ++frame) {
    const float* signal = x + frame / f->frames * f->samples;
    const int32_t start = frame % f->frames * f->hop - f->before;
    for (int32_t place = start; place < start + f->length; ++place, ++y) {
      const int32_t at = sprat_framed_sample(f, place);
      *y = at < 0 ? 0 : signal[at];
      if (at > 0 && emphasis != 0) *y -= emphasis * signal[at - 1];
    }
  }
}

/* A frame of `length` samples is transformed at `size`, and gives `levels` mel bands or bins. Only the bins below
   `used_bins` count. With 0 `coefficients` there is no DCT. */
typedef struct {
  int32_t length, size, power, used_bins, levels, takes_log, coefficients;
} sprat_feature_sizes;

/* `spans` has the first bin and the number of bins of each mel band, whose `weights` follow one another; it is null if
   there is no mel bank. `log_terms` are the offset, the floor and the gain. `work` has room for 4 * size + 2 numbers.
 */
static inline void sprat_sound_features_f32(const sprat_feature_sizes* s, const float* x, float* y, int32_t frames,
                                            const float* window, const float* turns, const int32_t* spans,
                                            const float* weights, const float* log_terms, const float* dct,
                                            float* work) {
  float *windowed = work, *bins = work + s->size;
  for (; frames > 0; --frames, x += s->length, y += s->coefficients > 0 ? s->coefficients : s->levels) {
    float* levels = s->coefficients > 0 ? bins + s->size + 2 : y;
    const float* weight = weights;
    for (int32_t i = 0; i < s->size; ++i) windowed[i] = i < s->length ? x[i] * window[i] : 0;
    sprat_rfft(windowed, bins, 1, s->size, turns, bins + s->size + 2);
    for (int32_t k = 0; k < s->used_bins; ++k) {
      const float power = bins[2 * k] * bins[2 * k] + bins[2 * k + 1] * bins[2 * k + 1];
      bins[k] = s->power ? power : sqrtf(power);
    }
    for (int32_t band = 0; band < s->levels; ++band) {
      float level = spans != NULL ? 0 : bins[band];
      for (int32_t i = 0; spans != NULL && i < spans[2 * band + 1]; ++i) level += bins[spans[2 * band] + i] * *weight++;
      levels[band] = s->takes_log ? log_terms[2] * logf(fmaxf(level + log_terms[0], log_terms[1])) : level;
    }
    for (int32_t k = 0; k < s->coefficients; ++k) {
      y[k] = 0;
      for (int32_t band = 0; band < s->levels; ++band) y[k] += levels[band] * dct[k * s->levels + band];
    }
  }
}
