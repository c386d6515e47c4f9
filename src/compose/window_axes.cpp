#include "compose/window_axes.h"

#include <algorithm>

#include "support/checked_math.h"

namespace sprat::build {
namespace {

int64_t window_setting(const Ints& list, size_t axis, size_t axes, int64_t least, std::string_view what) {
  if (list.empty()) return least;
  if (list.size() != axes) malformed("it has {} {} for {} spatial axes", list.size(), what, axes);
  if (list[axis] < least) malformed("{} must be at least {}, not {}", what, least, list[axis]);
  return checked_int32(list[axis]);
}

}  // namespace

int64_t WindowAxis::output() const {
  const int64_t room = input.number() + before + after - extent();
  if (room < 0) malformed("a window of {} does not fit in {} elements", extent(), input.number() + before + after);
  return room / stride + 1;
}

void WindowAxis::share_padding(int64_t total, AutoPad mode) {
  before = mode == AutoPad::SameUpper ? total / 2 : total - total / 2;
  after = total - before;
}

WindowAxes explicit_window_axes(const Value* x, const Ints& kernel, const Sliding& sliding) {
  if (x->rank() < 2) malformed("{} has no axis of channels", x->type().to_string());
  return explicit_window_axes(Shape(x->shape().begin() + 2, x->shape().end()), kernel, sliding);
}

WindowAxes explicit_window_axes(const Shape& sizes, const Ints& kernel, const Sliding& sliding) {
  const size_t count = kernel.size();
  if (sizes.size() != count) malformed("a kernel with {} axes does not suit the sizes {}", count, to_string(sizes));
  if (count < 1 || count > 3) unsupported("windows have 1 to 3 spatial axes, not {}", count);
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i) {
    // An operator may state the sizes as plain numbers, which no type has checked.
    if (sizes[i].is_number() && checked_int32(sizes[i].number()) < 0) malformed("a size is {}", sizes[i].number());
    axes.push_back({sizes[i], window_setting(kernel, i, count, 1, "kernel sizes"),
                    window_setting(sliding.strides, i, count, 1, "strides"),
                    window_setting(sliding.dilations, i, count, 1, "dilations"),
                    window_setting(sliding.pads_before, i, count, 0, "pads"),
                    window_setting(sliding.pads_after, i, count, 0, "pads")});
    checked_int32(axes.back().extent());
  }
  return axes;
}

WindowAxes window_axes(const Value* x, const Ints& kernel, const Sliding& sliding) {
  WindowAxes axes = explicit_window_axes(x, kernel, sliding);
  if (sliding.auto_pad == AutoPad::None) return axes;
  for (WindowAxis& axis : axes) {
    if (!axis.input.is_number() && axis.stride > 1 && axis.extent() > 1 && sliding.auto_pad == AutoPad::SameUpper) {
      axis.pads_at_run_time = true;
      continue;
    }
    const int64_t last_step =
        axis.stride == 1 || axis.extent() == 1 ? 1 : (axis.input.number() + axis.stride - 1) % axis.stride + 1;
    axis.share_padding(std::max<int64_t>(axis.extent() - last_step, 0), sliding.auto_pad);
  }
  return axes;
}

Window to_window(std::span<const WindowAxis> axes) {
  Window window;
  window.same_padding = std::ranges::any_of(axes, &WindowAxis::pads_at_run_time);
  size_t place = 2 - axes.size();
  for (const WindowAxis& axis : axes) {
    window.stride.at(place) = axis.stride;
    window.dilation.at(place) = axis.dilation;
    window.pad_before.at(place) = window.same_padding ? 0 : axis.before;
    window.pad_after.at(place) = window.same_padding ? 0 : axis.after;
    ++place;
  }
  return window;
}

}  // namespace sprat::build
