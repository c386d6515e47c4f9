#pragma once

#include "ops/window.h"

namespace sprat {

// An operator with weights as a matrix product: each output pixel is a row, made of the inputs that its window sees.
struct Patches {
  int64_t batch = 1;
  Pair input = {1, 1};
  Pair output = {1, 1};
  Pair kernel = {1, 1};
  Window window;
  int64_t channels = 1;
  int64_t groups = 1;
  bool transposed = false;

  // For a channels-last Conv or TransposedConv, or a FullyConnected.
  static Patches of(const Attributes& attributes, const Type& input, const Type& weights, const Type& result);
  // For any window over a channels-last image.
  static Patches of(const Window& window, Pair kernel, const Type& input, const Type& result);

  int64_t rows() const { return batch * output[0] * output[1]; }
  int64_t taps() const { return kernel[0] * kernel[1]; }
  int64_t group_channels() const { return channels / groups; }
  int64_t depth() const { return taps() * group_channels(); }
  // Whether the rows are the input's own pixels.
  bool is_pointwise() const;

  // The input position that a tap reads on one axis, or -1 in the padding.
  int64_t source(size_t axis, int64_t position, int64_t tap) const {
    const int64_t reach = tap * window.dilation[axis] - window.pad_before[axis], stride = window.stride[axis];
    int64_t at = position * stride + reach;
    if (transposed) at = (position - reach) % stride == 0 ? (position - reach) / stride : -1;
    return at >= 0 && at < input[axis] ? at : -1;
  }
  // For each tap of a row, the input pixel that it reads, or -1.
  void source_pixels(int64_t row, int64_t* pixels) const;
  // Copies `count` rows of one group, with zeros for padding. For float and int16_t.
  template <class T>
  void gather(const T* image, int64_t group, int64_t first_row, int64_t count, T* to, int64_t row_stride) const;
};

}  // namespace sprat
