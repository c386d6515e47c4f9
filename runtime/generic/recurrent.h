/* LSTM and GRU layers in float. The weights of all gates are stacked, and states are updated in place. */
#pragma once
#include <string.h>

#include "dot.h"

/* Weights have one scale for every `rows_per_scale` rows, if they have any. */
typedef struct {
  int32_t batch, steps, inputs, units, reverse, rows_per_scale;
} sprat_sequence;

/* The row of x and y that a step works on. */
static inline int32_t sprat_sequence_row(const sprat_sequence* sequence, int32_t item, int32_t step) {
  return item * sequence->steps + (sequence->reverse ? sequence->steps - 1 - step : step);
}

#define SPRAT_WEIGHTS_F32 0
#define SPRAT_WEIGHTS_F16 1
#define SPRAT_WEIGHTS_BF16 2
#define SPRAT_WEIGHTS_I8 3
/* i8, for which the vector is quantized too. */
#define SPRAT_WEIGHTS_SYMMETRIC 4
#define SPRAT_WEIGHTS_ASYMMETRIC 5

typedef struct {
  const void* weights;
  const float* scales;
  const float* bias;
  int32_t format, columns, rows_per_scale;
} sprat_float_matrix;

/* Adds the bias and the product with x to `sums`, for the rows from `row` to `end`. `spare` has room for x as bytes. */
static inline void sprat_add_float_product(const sprat_float_matrix* m, const float* x, int8_t* spare, float* sums,
                                           int32_t row, int32_t end) {
  float range[2] = {1, 0};
  if (m->format > SPRAT_WEIGHTS_I8) {
    sprat_quantize_by_range(x, spare, range, 1, m->columns, m->format == SPRAT_WEIGHTS_ASYMMETRIC);
  }
  for (; row < end; ++row) {
    const int32_t at = row * m->columns;
    float sum;
    if (m->format == SPRAT_WEIGHTS_F32) {
      sum = sprat_dot_f32(x, 0, (const float*)m->weights + at, 0, m->columns);
    } else if (m->format == SPRAT_WEIGHTS_F16) {
      sum = sprat_dot_f32_f16(x, 0, (const uint16_t*)m->weights + at, 0, m->columns);
    } else if (m->format == SPRAT_WEIGHTS_BF16) {
      sum = sprat_dot_f32_bf16(x, 0, (const uint16_t*)m->weights + at, 0, m->columns);
    } else {
      const int8_t* w = (const int8_t*)m->weights + at;
      const float* scale = m->scales + row / m->rows_per_scale * 2;
      sum = m->format == SPRAT_WEIGHTS_I8
                ? sprat_dot_f32_i8(x, 0, w, (int32_t)scale[1], m->columns)
                : (float)sprat_dot_i8(spare, (int32_t)range[1], w, (int32_t)scale[1], m->columns);
      sum *= scale[0] * range[0];
    }
    sums[row] += sum + (m->bias ? m->bias[row] : 0);
  }
}

static inline float sprat_gate_sigmoid(float x) { return 1 / (1 + expf(-x)); }

/* `gates` has room for 4 x units. */
static inline void sprat_lstm_f32(const sprat_sequence* sequence, const float* x, float* y, float* hidden,
                                  int32_t format, const void* w, const float* w_scales, const float* bias,
                                  const void* r, const float* r_scales, int8_t* spare, float* gates, float* cell,
                                  float clip) {
  const int32_t units = sequence->units;
  const sprat_float_matrix of_x = {w, w_scales, bias, format, sequence->inputs, sequence->rows_per_scale};
  const sprat_float_matrix of_hidden = {r, r_scales, NULL, format, units, sequence->rows_per_scale};
  for (int32_t item = 0; item < sequence->batch; ++item, hidden += units, cell += units) {
    for (int32_t step = 0; step < sequence->steps; ++step) {
      const int32_t row = sprat_sequence_row(sequence, item, step);
      memset(gates, 0, 4 * (size_t)units * sizeof(float));
      sprat_add_float_product(&of_x, x + row * sequence->inputs, spare, gates, 0, 4 * units);
      sprat_add_float_product(&of_hidden, hidden, spare, gates, 0, 4 * units);
      for (int32_t i = 0; i < units; ++i) {
        const float admitted = sprat_gate_sigmoid(gates[i]) * tanhf(gates[2 * units + i]);
        cell[i] = sprat_activate(sprat_gate_sigmoid(gates[units + i]) * cell[i] + admitted, -clip, clip);
        y[row * units + i] = hidden[i] = sprat_gate_sigmoid(gates[3 * units + i]) * tanhf(cell[i]);
      }
    }
  }
}

/* `gates` has room for 6 x units. */
static inline void sprat_gru_f32(const sprat_sequence* sequence, const float* x, float* y, float* hidden,
                                 int32_t format, const void* w, const float* w_scales, const float* bias, const void* r,
                                 const float* r_scales, int8_t* spare, float* gates, const float* r_bias,
                                 int32_t reset_after_matmul) {
  const int32_t units = sequence->units;
  const sprat_float_matrix of_x = {w, w_scales, bias, format, sequence->inputs, sequence->rows_per_scale};
  const sprat_float_matrix of_hidden = {r, r_scales, r_bias, format, units, sequence->rows_per_scale};
  float* const reset = gates + units;
  float* const recurrent = gates + 3 * units;
  for (int32_t item = 0; item < sequence->batch; ++item, hidden += units) {
    for (int32_t step = 0; step < sequence->steps; ++step) {
      const int32_t row = sprat_sequence_row(sequence, item, step);
      memset(gates, 0, 6 * (size_t)units * sizeof(float));
      sprat_add_float_product(&of_x, x + row * sequence->inputs, spare, gates, 0, 3 * units);
      sprat_add_float_product(&of_hidden, hidden, spare, gates, 0, 2 * units);
      for (int32_t i = 0; i < units; ++i)
        reset[i] = sprat_gate_sigmoid(reset[i]) * (reset_after_matmul ? 1 : hidden[i]);
      sprat_add_float_product(&of_hidden, reset_after_matmul ? hidden : reset, spare, recurrent, 2 * units, 3 * units);
      for (int32_t i = 0; i < units; ++i) {
        const float candidate =
            tanhf(gates[2 * units + i] + recurrent[2 * units + i] * (reset_after_matmul ? reset[i] : 1));
        y[row * units + i] = hidden[i] = candidate + sprat_gate_sigmoid(gates[i]) * (hidden[i] - candidate);
      }
    }
  }
}
