#pragma once

#include <functional>

#include "ir/builder.h"

namespace sprat::build {

// One direction of a layer with G gates of H units.
struct RecurrentDirection {
  Value* input_weights = nullptr;      // [G * H, I]
  Value* recurrent_weights = nullptr;  // [G * H, H]
  // The rest may be null, for zeros.
  Value* input_bias = nullptr;      // [G * H]
  Value* recurrent_bias = nullptr;  // [G * H]
  Value* hidden = nullptr;          // [batch, H]
  Value* cell = nullptr;            // [batch, H]
  bool reverse = false;
};

// Each has a value for each direction: stack or concatenate them as the source does.
struct RecurrentResults {
  Values sequences;  // [batch, steps, H]
  Values hidden;     // [batch, H]
  Values cells;      // [batch, H], for an LSTM
};

// All take x [batch, steps, I]. `gates` spells the order of the gates in the weights.

// Input, forget, cell and output: PyTorch has "ifco", and ONNX "iofc".
RecurrentResults lstm_layer(Builder& b, Value* x, std::span<const RecurrentDirection> directions,
                            std::string_view gates);
// Update, reset and candidate: PyTorch has "rzn", and ONNX "zrn".
RecurrentResults gru_layer(Builder& b, Value* x, std::span<const RecurrentDirection> directions, std::string_view gates,
                           bool reset_after_matmul);
// h = activation(W x + R h + biases), as a While loop. The activation is given the builder of the loop's body.
RecurrentResults elman_layer(Builder& b, Value* x, std::span<const RecurrentDirection> directions,
                             const std::function<Value*(Builder&, Value*)>& activation);

}  // namespace sprat::build
