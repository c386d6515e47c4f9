/* Recurrent layers on integers. Gates are Q3.12, and Q0.15 once activated. Values are int16_t if their scaling is wide,
   else int8_t. The LSTM rounds at the same steps as TFLite Micro's. */
#pragma once
#include "quantized_unary.h"
#include "recurrent.h"
#include "stored.h"

typedef struct {
  const int8_t* weights;
  const void* bias;
  const sprat_sum_scaling* scaling;
  const int32_t* table;
  int32_t columns, rows_per_scale;
} sprat_integer_matrix;

/* One row of the matrix times the vector that starts at element `at` of x. */
static inline int32_t sprat_integer_product(const sprat_integer_matrix* m, int32_t row, const void* x, int32_t at) {
  const int8_t* w = m->weights + row * m->columns;
  const int32_t* scale = m->table + row / m->rows_per_scale * 3;
  const int32_t zero = m->scaling->input_zero;
  const int64_t sum = m->scaling->wide ? sprat_dot_i16_i8((const int16_t*)x + at, zero, w, scale[2], m->columns)
                                       : sprat_dot_i8((const int8_t*)x + at, zero, w, scale[2], m->columns);
  return sprat_scaled_sum(m->scaling, scale, m->bias, row, sum);
}

static inline int16_t sprat_saturate_gate(int32_t value) {
  return (int16_t)sprat_clamp_stored(value, INT16_MIN, INT16_MAX);
}

static inline int16_t sprat_activate_gate(int32_t sum, const uint16_t* sigmoids, int32_t is_tanh) {
  int16_t gate = sprat_saturate_gate(sum);
  sprat_sigmoid_or_tanh_i16(&gate, &gate, 1, sigmoids, 3, 0, is_tanh);
  return gate;
}

/* How a product of gates becomes the hidden state. */
typedef struct {
  int32_t format, multiplier, shift, zero, low, high;
} sprat_hidden_scaling;

static inline void sprat_put_hidden(const sprat_hidden_scaling* out, void* y, int32_t at, int32_t centred) {
  sprat_put_stored(y, out->format, at,
                   sprat_clamp_stored(centred, out->low - out->zero, out->high - out->zero) + out->zero);
}

static inline void sprat_keep_hidden(const sprat_hidden_scaling* out, const void* y, int32_t row, void* hidden,
                                     int32_t item, int32_t units) {
  const size_t bytes = (size_t)units * (out->format == SPRAT_STORED_I8 ? 1U : 2U);
  memcpy((char*)hidden + (size_t)item * bytes, (const char*)y + (size_t)row * bytes, bytes);
}

/* Multipliers and shifts: for what is kept of the cell, what is admitted to it, and its tanh. */
typedef struct {
  int32_t kept, kept_shift, admitted, admitted_shift, to_tanh, to_tanh_shift, low, high;
} sprat_cell_scaling;

/* From the sums of a unit's four gates, updates its cell and returns its hidden state, less the zero point. */
static inline int32_t sprat_lstm_unit(const int32_t* sums, int16_t* cell, const uint16_t* sigmoids,
                                      const sprat_hidden_scaling* out, const sprat_cell_scaling* to) {
  int32_t gates[4];
  int16_t squashed;
  for (int32_t gate = 0; gate < 4; ++gate) gates[gate] = sprat_activate_gate(sums[gate], sigmoids, gate == 2);
  const int32_t kept = sprat_saturate_gate(sprat_rescale(gates[1] * *cell, to->kept, to->kept_shift));
  const int32_t admitted = sprat_saturate_gate(sprat_rescale(gates[0] * gates[2], to->admitted, to->admitted_shift));
  *cell = (int16_t)sprat_clamp_stored(kept + admitted, to->low, to->high);
  sprat_sigmoid_or_tanh_i16(cell, &squashed, 1, sigmoids, to->to_tanh, to->to_tanh_shift, 1);
  return sprat_rescale(gates[3] * squashed, out->multiplier, out->shift);
}

static inline void sprat_lstm_quantized(const sprat_sequence* sequence, const void* x, void* y, void* hidden,
                                        const int8_t* w, const void* bias, const sprat_sum_scaling* w_scaling,
                                        const int32_t* w_table, const int8_t* r, const sprat_sum_scaling* r_scaling,
                                        const int32_t* r_table, const uint16_t* sigmoids,
                                        const sprat_hidden_scaling* out, int16_t* cell, const sprat_cell_scaling* to) {
  const int32_t units = sequence->units;
  const sprat_integer_matrix of_x = {w, bias, w_scaling, w_table, sequence->inputs, sequence->rows_per_scale};
  const sprat_integer_matrix of_hidden = {r, NULL, r_scaling, r_table, units, sequence->rows_per_scale};
  for (int32_t item = 0; item < sequence->batch; ++item, cell += units) {
    for (int32_t step = 0; step < sequence->steps; ++step) {
      const int32_t row = sprat_sequence_row(sequence, item, step);
      for (int32_t i = 0; i < units; ++i) {
        int32_t sums[4];
        for (int32_t gate = 0; gate < 4; ++gate) {
          sums[gate] = sprat_integer_product(&of_x, gate * units + i, x, row * sequence->inputs) +
                       sprat_integer_product(&of_hidden, gate * units + i, hidden, item * units);
        }
        sprat_put_hidden(out, y, row * units + i, sprat_lstm_unit(sums, cell + i, sigmoids, out, to));
      }
      sprat_keep_hidden(out, y, row, hidden, item, units);
    }
  }
}

/* A unit's hidden state, less the zero point, from its update gate, its candidate's sum and its old stored value. `out`
   scales to 256ths of the hidden state's step. */
static inline int32_t sprat_gru_unit(int32_t update, int32_t sum, int32_t old, const uint16_t* sigmoids,
                                     const sprat_hidden_scaling* out) {
  const int32_t fresh = sprat_activate_gate(sum, sigmoids, 1) * (32768 - update);
  const int32_t kept = sprat_rounding_shift((old - out->zero) * update, 7);
  return sprat_rounding_shift(sprat_rescale(fresh, out->multiplier, out->shift) + kept, 8);
}

/* `reset` has room for one item's hidden state. */
static inline void sprat_gru_quantized(const sprat_sequence* sequence, const void* x, void* y, void* hidden,
                                       const int8_t* w, const void* bias, const sprat_sum_scaling* w_scaling,
                                       const int32_t* w_table, const int8_t* r, const sprat_sum_scaling* r_scaling,
                                       const int32_t* r_table, const uint16_t* sigmoids,
                                       const sprat_hidden_scaling* out, const void* r_bias, void* reset,
                                       int32_t reset_after_matmul) {
  const int32_t units = sequence->units;
  const sprat_integer_matrix of_x = {w, bias, w_scaling, w_table, sequence->inputs, sequence->rows_per_scale};
  const sprat_integer_matrix of_hidden = {r, r_bias, r_scaling, r_table, units, sequence->rows_per_scale};
  for (int32_t item = 0; item < sequence->batch; ++item) {
    for (int32_t step = 0; step < sequence->steps; ++step) {
      const int32_t row = sprat_sequence_row(sequence, item, step), x_at = row * sequence->inputs, h_at = item * units;
      for (int32_t i = 0; i < units && !reset_after_matmul; ++i) {
        const int32_t sum = sprat_integer_product(&of_x, units + i, x, x_at) +
                            sprat_integer_product(&of_hidden, units + i, hidden, h_at);
        const int32_t old = sprat_load_stored(hidden, out->format, h_at + i) - out->zero;
        sprat_put_hidden(out, reset, i, sprat_rounding_shift(sprat_activate_gate(sum, sigmoids, 0) * old, 15));
      }
      for (int32_t i = 0; i < units; ++i) {
        int32_t gates[2] = {0, 0}, recurrent;
        for (int32_t gate = 0; gate <= reset_after_matmul; ++gate) {
          const int32_t sum = sprat_integer_product(&of_x, gate * units + i, x, x_at) +
                              sprat_integer_product(&of_hidden, gate * units + i, hidden, h_at);
          gates[gate] = sprat_activate_gate(sum, sigmoids, 0);
        }
        if (reset_after_matmul) {
          recurrent =
              sprat_high_multiply(sprat_integer_product(&of_hidden, 2 * units + i, hidden, h_at), gates[1] << 16);
        } else {
          recurrent = sprat_integer_product(&of_hidden, 2 * units + i, reset, 0);
        }
        const int32_t sum = sprat_integer_product(&of_x, 2 * units + i, x, x_at) + recurrent;
        const int32_t old = sprat_load_stored(hidden, out->format, h_at + i);
        sprat_put_hidden(out, y, row * units + i, sprat_gru_unit(gates[0], sum, old, sigmoids, out));
      }
      sprat_keep_hidden(out, y, row, hidden, item, units);
    }
  }
}
