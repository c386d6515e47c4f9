#include "ops/window.h"

#include <algorithm>

#include "support/checked_math.h"

namespace sprat {
namespace {

// What SAME adds to one axis in all.
int64_t total_same_padding(int64_t extent, int64_t stride, int64_t input) {
  return std::max<int64_t>((ceil_divide(input, stride) - 1) * stride + extent - input, 0);
}

}  // namespace

Window Window::padded_same(const Pair& kernel, const Dim& height, const Dim& width) const {
  Window padded = {.stride = stride, .dilation = dilation};
  padded.validate(kernel);
  for (const size_t axis : {0, 1}) {
    const Dim& input = axis == 0 ? height : width;
    const int64_t span = extent(kernel, axis);
    if (!input.is_number() && stride[axis] > 1 && span > 1) {
      return {.stride = stride, .dilation = dilation, .same_padding = true};
    }
    const int64_t total = input.is_number() ? total_same_padding(span, stride[axis], input.number()) : span - 1;
    padded.pad_before[axis] = total / 2;
    padded.pad_after[axis] = total - total / 2;
  }
  return padded;
}

Dim Window::output_size(const Pair& kernel, size_t axis, const Dim& input) const {
  if (same_padding) return floor_divide(input + (stride[axis] - 1), Dim(stride[axis]));
  const Dim room = input + (pad_before[axis] + pad_after[axis] - extent(kernel, axis));
  const Dim size = floor_divide(room, Dim(stride[axis])) + 1;
  if (size.is_number() && size.number() < 0) {
    malformed("a window of {} does not fit an input of {}", extent(kernel, axis), input.to_string());
  }
  return size;
}

void Window::validate(const Pair& kernel) const {
  // Far above real models, and low enough for the kernels' 32-bit positions.
  constexpr int64_t kLargest = 1 << 28;
  for (const size_t axis : {0, 1}) {
    if (std::min({kernel[axis], stride[axis], dilation[axis]}) < 1) {
      malformed("kernel sizes, strides and dilations must be at least 1");
    }
    if (pad_before[axis] < 0 || pad_after[axis] < 0) malformed("a pad is negative");
    const int64_t reach = checked_multiply(kernel[axis], dilation[axis]);
    if (std::max({reach, stride[axis], pad_before[axis], pad_after[axis]}) > kLargest) {
      unsupported("its window is too large");
    }
  }
}

ImageShape ImageShape::of(const Shape& shape, Layout layout) {
  if (shape.size() != 4) malformed("an image has rank 4, but this is {}", to_string(shape));
  if (layout == Layout::ChannelsLast) return {shape[0], shape[1], shape[2], shape[3]};
  return {shape[0], shape[2], shape[3], shape[1]};
}

Shape ImageShape::in(Layout layout) const {
  if (layout == Layout::ChannelsLast) return {batch, height, width, channels};
  return {batch, channels, height, width};
}

}  // namespace sprat
