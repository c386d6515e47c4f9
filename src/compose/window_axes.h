#pragma once

#include "compose/windows.h"
#include "ops/window.h"

// What convolutions and pools share: a Sliding, checked and taken apart by axis.

namespace sprat::build {

struct WindowAxis {
  Dim input;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  // SAME padding that depends on an open size.
  bool pads_at_run_time = false;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  // These need a fixed input size. A position in the padding is outside 0 to input - 1.
  int64_t output() const;
  int64_t position(int64_t output, int64_t tap) const { return output * stride + tap * dilation - before; }
  // Splits SAME padding between the ends.
  void share_padding(int64_t total, AutoPad mode);
};

using WindowAxes = std::vector<WindowAxis>;

// Leaves auto_pad to the caller.
WindowAxes explicit_window_axes(const Value* x, const Ints& kernel, const Sliding& sliding);
WindowAxes explicit_window_axes(const Shape& sizes, const Ints& kernel, const Sliding& sliding);
WindowAxes window_axes(const Value* x, const Ints& kernel, const Sliding& sliding);

// Of one axis, as the width, or of two.
Window to_window(std::span<const WindowAxis> axes);

}  // namespace sprat::build
