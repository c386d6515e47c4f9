#include "targets/padding.h"

namespace sprat {

NamedPadding named_padding(const Window& window, const Pair& kernel, const ImageShape& image) {
  if (window.same_padding) return NamedPadding::Same;
  if (!window.is_padded()) return NamedPadding::Valid;
  // Pads at the end may differ where no window reaches them.
  const auto acts_like = [&](const Window& other) {
    const auto agrees = [&](size_t axis, const Dim& size) {
      return other.pad_after[axis] == window.pad_after[axis] ||
             (size.is_number() &&
              size.number() + other.pad_before[axis] + other.pad_after[axis] >= other.extent(kernel, axis) &&
              other.output_size(kernel, axis, size) == window.output_size(kernel, axis, size));
    };
    return !other.same_padding && other.pad_before == window.pad_before && agrees(0, image.height) &&
           agrees(1, image.width);
  };
  const Window unpadded{window.stride, window.dilation};
  if (acts_like(unpadded.padded_same(kernel, image.height, image.width))) return NamedPadding::Same;
  return acts_like(unpadded) ? NamedPadding::Valid : NamedPadding::None;
}

}  // namespace sprat
