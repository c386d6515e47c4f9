/* One step of an LSTM or a GRU, once tuned kernels have made the products. `sums` holds those of the input for every
 * gate, and then those of the hidden state. */
#pragma once

#include "../generic/quantized_recurrent.h"
#include "softmax.h"

static inline float sprat_quick_sigmoid(float x) { return 1 / (1 + sprat_quick_exp(-x)); }

static inline float sprat_quick_tanh(float x) {
  /* Near 0, the subtraction would lose the digits. */
  if (fabsf(x) < 0.0625F) return x + x * x * x * (x * x * (2.0F / 15) - 1.0F / 3);
  return 2 * sprat_quick_sigmoid(2 * x) - 1;
}

static inline void sprat_lstm_step_f32(const float* sums, int32_t units, float* hidden, float* cell, float clip) {
  const float* const recurrent = sums + 4 * units;
  for (int32_t i = 0; i < units; ++i) {
    const float input = sprat_quick_sigmoid(sums[i] + recurrent[i]);
    const float forget = sprat_quick_sigmoid(sums[units + i] + recurrent[units + i]);
    const float candidate = sprat_quick_tanh(sums[2 * units + i] + recurrent[2 * units + i]);
    cell[i] = sprat_activate(forget * cell[i] + input * candidate, -clip, clip);
    hidden[i] = sprat_quick_sigmoid(sums[3 * units + i] + recurrent[3 * units + i]) * sprat_quick_tanh(cell[i]);
  }
}

/* The hidden state through the reset gate, for a GRU that applies the gate before the last product. */
static inline void sprat_gru_reset_f32(const float* sums, int32_t units, const float* hidden, float* reset) {
  for (int32_t i = 0; i < units; ++i) reset[i] = sprat_quick_sigmoid(sums[units + i] + sums[4 * units + i]) * hidden[i];
}

static inline void sprat_gru_step_f32(const float* sums, int32_t units, float* hidden, int32_t reset_after_matmul) {
  for (int32_t i = 0; i < units; ++i) {
    const float reset = reset_after_matmul ? sprat_quick_sigmoid(sums[units + i] + sums[4 * units + i]) : 1;
    const float candidate = sprat_quick_tanh(sums[2 * units + i] + reset * sums[5 * units + i]);
    hidden[i] = candidate + sprat_quick_sigmoid(sums[i] + sums[3 * units + i]) * (hidden[i] - candidate);
  }
}

static inline void sprat_lstm_step_quantized(const int16_t* sums, int32_t units, void* hidden, int16_t* cell,
                                             const uint16_t* sigmoids, const sprat_hidden_scaling* out,
                                             const sprat_cell_scaling* to) {
  for (int32_t i = 0; i < units; ++i) {
    int32_t gates[4];
    SPRAT_UNROLL
    for (int32_t gate = 0; gate < 4; ++gate) gates[gate] = sums[gate * units + i] + sums[(4 + gate) * units + i];
    sprat_put_hidden(out, hidden, i, sprat_lstm_unit(gates, cell + i, sigmoids, out, to));
  }
}

/* The sums of a GRU keep 30 bits. */
static SPRAT_INLINE int32_t sprat_gru_term(const int32_t* sums, int32_t at) {
  return sprat_clamp_stored(sums[at], -(1 << 29), (1 << 29) - 1);
}

static SPRAT_INLINE int32_t sprat_gru_gate(const int32_t* sums, int32_t at, int32_t units, const uint16_t* sigmoids) {
  return sprat_activate_gate(sprat_gru_term(sums, at) + sprat_gru_term(sums, 3 * units + at), sigmoids, 0);
}

static inline void sprat_gru_reset_quantized(const int32_t* sums, int32_t units, const void* hidden, void* reset,
                                             const uint16_t* sigmoids, const sprat_hidden_scaling* out) {
  for (int32_t i = 0; i < units; ++i) {
    const int32_t old = sprat_load_stored(hidden, out->format, i) - out->zero;
    sprat_put_hidden(out, reset, i, sprat_rounding_shift(sprat_gru_gate(sums, units + i, units, sigmoids) * old, 15));
  }
}

static inline void sprat_gru_step_quantized(const int32_t* sums, int32_t units, void* hidden,
                                            int32_t reset_after_matmul, const uint16_t* sigmoids,
                                            const sprat_hidden_scaling* out) {
  for (int32_t i = 0; i < units; ++i) {
    int32_t recurrent = sprat_gru_term(sums, 5 * units + i);
    if (reset_after_matmul)
      recurrent = sprat_high_multiply(recurrent, sprat_gru_gate(sums, units + i, units, sigmoids) << 16);
    sprat_put_hidden(
        out, hidden, i,
        sprat_gru_unit(sprat_gru_gate(sums, i, units, sigmoids), sprat_gru_term(sums, 2 * units + i) + recurrent,
                       sprat_load_stored(hidden, out->format, i), sigmoids, out));
  }
}
