#pragma once

#include "ir/graph.h"
#include "quantize/settings.h"

// Quantizing weights and biases, whose output channels come first.

namespace sprat {

struct WeightFormat {
  // Signed weights are symmetric, so their zero point is 0.
  IntegerRange range = {-127, 127};
  bool per_channel = true;
  bool power_of_two = false;

  static WeightFormat of(const Scheme& scheme, const Settings& settings, bool allows_per_channel);
};

// A layer's real weights and bias.
struct RealLayer {
  Shape shape;
  std::vector<float> weights;
  std::vector<float> bias;

  // Throws Malformed if a number is not finite. The bias may be null.
  static RealLayer of(const Tensor& weights, const Tensor* bias);
  int64_t channels() const { return std::ssize(bias); }
  int64_t depth() const { return std::ssize(weights) / channels(); }
  std::span<const float> row(int64_t channel) const { return std::span(weights).subspan(channel * depth(), depth()); }
};

// For each channel, the smallest weight scale at which no input can overflow the accumulator, bias included.
std::vector<float> least_scales(const RealLayer& layer, const Type& input, const Type& result);

// The type whose scales just cover the weights, and are no smaller than `least` where that is not empty.
Type weight_type(const RealLayer& layer, const WeightFormat& format, std::span<const float> least);
// To the nearest step.
Tensor round_weights(const RealLayer& layer, const Type& type, const WeightFormat& format);
// An i32 bias, or i64 for 16-bit inputs, with the scales input x weights.
Tensor quantize_bias(std::span<const float> bias, const Type& input, const Type& weights);

// Adds a multiple of what weights of the layer's shape make of an input that has one value in each channel.
void add_to_bias(RealLayer& layer, std::span<const float> weights, std::span<const float> inputs, float factor);
// Adds to the bias what rounding took from the output, for inputs whose channels have these means.
void correct_bias(RealLayer& layer, const Tensor& rounded, std::span<const float> input_means);

}  // namespace sprat
