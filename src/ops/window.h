#pragma once

#include "ir/attributes.h"

namespace sprat {

// How a 2-D window slides. Readers give 1-D operators a height of 1, and turn ceil modes into padding.
struct Window {
  Pair stride = {1, 1};
  Pair dilation = {1, 1};
  Pair pad_before = {0, 0};
  Pair pad_after = {0, 0};
  // TensorFlow's SAME, in place of the pads. Only for strided windows over open sizes, where the pads are not known.
  bool same_padding = false;
  SPRAT_FIELDS(stride, dilation, pad_before, pad_after, same_padding)

  bool is_padded() const { return same_padding || pad_before != Pair{} || pad_after != Pair{}; }
  // The input positions that the window spans on one axis.
  int64_t extent(const Pair& kernel, size_t axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  // This window with SAME padding over an input of that size: as pads wherever they can be known.
  Window padded_same(const Pair& kernel, const Dim& height, const Dim& width) const;
  Dim output_size(const Pair& kernel, size_t axis, const Dim& input) const;
  // Throws Malformed for strides, dilations or kernels below 1, and negative pads.
  void validate(const Pair& kernel) const;

  friend bool operator==(const Window&, const Window&) = default;
};

// A rank-4 shape, by name.
struct ImageShape {
  Dim batch;
  Dim height;
  Dim width;
  Dim channels;

  // Throws Malformed for another rank.
  static ImageShape of(const Shape& shape, Layout layout);
  Shape in(Layout layout) const;
};

inline int64_t channel_axis(Layout layout) { return layout == Layout::ChannelsLast ? 3 : 1; }

}  // namespace sprat
