#pragma once

#include "ops/window.h"

// Operators with weights take (input, weights, optional bias [O]). Weights need not be constant.
//   float:      all of one float type; or f32 with compact weights (f16, bf16 or quantized) and an f32 bias
//   quantized:  weights per tensor or along axis 0; an i32 bias (or i64 for i16 inputs) of scale input x weight

namespace sprat {

// Whether a float input is quantized to int8 at run time, to meet int8 weights: each image of a convolution, and each
// row of a fully connected layer, by its own range.
enum class DynamicRange : uint8_t { Off, Symmetric, Asymmetric };
std::span<const std::string_view> enum_names(DynamicRange);

// Weights are [O, KH, KW, I / groups] in either layout. A depthwise convolution has groups == I.
struct Conv {
  Window window;
  int64_t groups = 1;
  Layout layout = Layout::ChannelsLast;
  Activation activation;
  DynamicRange dynamic_range = DynamicRange::Off;
  SPRAT_OPERATOR(window, groups, layout, activation, dynamic_range)
};

// Weights are [O, KH, KW, I / groups], not flipped: input i adds to output i * stride + k * dilation - pad_before.
// The pads crop the full output; a negative pad_after extends it.
struct TransposedConv {
  Window window;
  int64_t groups = 1;
  Layout layout = Layout::ChannelsLast;
  Activation activation;
  SPRAT_OPERATOR(window, groups, layout, activation)
};

// [..., I] with weights [O, I] gives [..., O].
struct FullyConnected {
  Activation activation;
  DynamicRange dynamic_range = DynamicRange::Off;
  SPRAT_OPERATOR(activation, dynamic_range)
};

// [..., M, K] x [..., K, N]. Both have rank 2 or more, and the leading axes broadcast.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  SPRAT_OPERATOR(transpose_a, transpose_b)
};

}  // namespace sprat
