/* Where a sliding window meets a channels-last image. */
#pragma once
#include <stdint.h>

/* One axis of a window. If `transposed`, it slides over the output, and each input adds to all that it covers. */
typedef struct {
  int32_t input, output, kernel, stride, dilation, pad, transposed;
} sprat_window_axis;

/* The `count` taps that land inside the input, and the positions that they read. Both are evenly spaced. */
typedef struct {
  int32_t count, tap, tap_step, source, source_step;
} sprat_window_taps;

static inline sprat_window_taps sprat_window_taps_at(const sprat_window_axis* axis, int32_t output) {
  sprat_window_taps taps = {0, 0, 1, 0, 1};
  for (int32_t tap = 0; tap < axis->kernel; ++tap) {
    int32_t source;
    if (axis->transposed) {
      source = output + axis->pad - tap * axis->dilation;
      if (source % axis->stride != 0) continue;
      source /= axis->stride;
    } else {
      source = output * axis->stride - axis->pad + tap * axis->dilation;
    }
    if (source < 0 || source >= axis->input) continue;
    if (taps.count == 0) {
      taps.tap = tap;
      taps.source = source;
    } else if (taps.count == 1) {
      taps.tap_step = tap - taps.tap;
      taps.source_step = source - taps.source;
    }
    ++taps.count;
  }
  return taps;
}
