/* One step of an integer SVDF layer, which rounds at the same steps as TFLite Micro's. */
#pragma once
#include "dot.h"
#include "stored.h"

/* The memory and the time weights are both stored as `format`. */
typedef struct {
  int32_t batch, inputs, units, rank, steps, format;
} sprat_svdf;

static inline void sprat_svdf_quantized(const sprat_svdf* layer, const int8_t* x, const int8_t* feature_weights,
                                        const void* time_weights, const int32_t* bias, const void* old_memory,
                                        int8_t* y, void* memory, const sprat_sum_scaling* to_memory,
                                        const int32_t* memory_table, const sprat_sum_scaling* to_y,
                                        const int32_t* y_table) {
  for (int32_t item = 0, at = 0; item < layer->batch; ++item, x += layer->inputs) {
    for (int32_t unit = 0, filter = 0; unit < layer->units; ++unit) {
      int64_t sum = 0;
      for (; filter < (unit + 1) * layer->rank; ++filter) {
        const int32_t feature =
            sprat_dot_i8(x, to_memory->input_zero, feature_weights + filter * layer->inputs, 0, layer->inputs);
        for (int32_t step = 0; step < layer->steps; ++step, ++at) {
          const int32_t value = step + 1 < layer->steps
                                    ? sprat_load_stored(old_memory, layer->format, at + 1)
                                    : sprat_scaled_sum(to_memory, memory_table, NULL, filter, feature);
          sprat_put_stored(memory, layer->format, at, value);
          sum += (int64_t)(value - to_y->input_zero) *
                 sprat_load_stored(time_weights, layer->format, filter * layer->steps + step);
        }
      }
      *y++ = (int8_t)sprat_scaled_sum(to_y, y_table, bias, unit, sum);
    }
  }
}
