#pragma once

#include "ops/linear.h"

// One layer in one direction, over x [batch, steps, I], with H units. State is passed in and out, so a stateless
// source starts from a constant. With `reverse`, steps run last to first, and y stays in the order of x.
// Each has a decomposition, which unrolls it in float. Biases are optional.
//   float:      as for operators with weights (ops/linear.h), compact ones included
//   quantized:  x and the hidden state are both i8, or both i16 with zero point 0, and y has the hidden state's scale.
//               Weights are i8, per tensor or along axis 0. A bias is i32 (i64 for i16), and has the scale of the
//               product that it is added to.

namespace sprat {

// Gives (y [batch, steps, H], last hidden [batch, H], last cell [batch, H]).
// Each gate has weights of its own, since integer forms give each its own scale. A quantized cell is i16, with
// zero point 0 and a scale that is a power of two; the biases go with the input weights.
struct Lstm {
  enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGates };
  enum Input : uint8_t {
    kX,
    kHidden,
    kCell,
    kInputWeights,                               // + gate: [H, I]
    kRecurrentWeights = kInputWeights + kGates,  // + gate: [H, H]
    kBias = kRecurrentWeights + kGates,          // + gate: [H]
    kInputs = kBias + kGates,
  };

  bool reverse = false;
  // If above 0, the cell is clamped to this size.
  float cell_clip = 0;
  // As for a fully connected layer, on x and on the hidden state.
  DynamicRange dynamic_range = DynamicRange::Off;
  SPRAT_OPERATOR(reverse, cell_clip, dynamic_range)
};

// Gives (y [batch, steps, H], last hidden [batch, H]). With update gate z, reset gate r and candidate n:
//   n = tanh(Wn x + bn + r * (Rn h + cn))   or, without reset_after_matmul,   tanh(Wn x + bn + Rn (r * h) + cn)
//   h = (1 - z) * n + z * h
struct Gru {
  enum Input : uint8_t {
    kX,
    kHidden,
    kInputWeights,      // W [3H, I], in the order z, r, n
    kRecurrentWeights,  // R [3H, H]
    kInputBias,         // b [3H]
    kRecurrentBias,     // c [3H]
    kInputs,
  };

  bool reverse = false;
  bool reset_after_matmul = true;
  SPRAT_OPERATOR(reverse, reset_after_matmul)
};

// One step of TFLite's SVDF, with F filters that remember M steps. Takes (x [batch, I], feature weights [F, I],
// time weights [F, M], optional bias [F / rank], memory [batch, F * M]), and gives (y [batch, F / rank], new memory).
// When quantized, the time weights and the memory are both i8 or both i16, and as in TFLite there is no activation.
struct Svdf {
  int64_t rank = 1;
  Activation activation;
  // As for a fully connected layer, on x.
  DynamicRange dynamic_range = DynamicRange::Off;
  SPRAT_OPERATOR(rank, activation, dynamic_range)
};

}  // namespace sprat
