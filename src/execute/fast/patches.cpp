#include "execute/fast/patches.h"

#include <algorithm>
#include <cstring>

#include "ops/linear.h"

namespace sprat {

Patches Patches::of(const Window& window, Pair kernel, const Type& input, const Type& result) {
  return {.batch = input.size(0),
          .input = {input.size(1), input.size(2)},
          .output = {result.size(1), result.size(2)},
          .kernel = kernel,
          .window = window.same_padding ? window.padded_same(kernel, input.shape[1], input.shape[2]) : window,
          .channels = input.size(3)};
}

Patches Patches::of(const Attributes& attributes, const Type& input, const Type& weights, const Type& result) {
  if (attributes.is<FullyConnected>()) {
    const int64_t depth = weights.size(1), rows = input.element_count() / depth;
    return {.input = {1, rows}, .output = {1, rows}, .channels = depth};
  }
  const auto* transposed = attributes.get_if<TransposedConv>();
  const Window& window = transposed != nullptr ? transposed->window : attributes.as<Conv>().window;
  Patches patches = of(window, {weights.size(1), weights.size(2)}, input, result);
  patches.groups = patches.channels / weights.size(3);
  patches.transposed = transposed != nullptr;
  return patches;
}

bool Patches::is_pointwise() const {
  return taps() == 1 && input == output && window.stride == Pair{1, 1} && window.pad_before == Pair{};
}

void Patches::source_pixels(int64_t row, int64_t* pixels) const {
  const int64_t x = row % output[1], y = row / output[1] % output[0], image = row / output[1] / output[0];
  for (int64_t ky = 0; ky < kernel[0]; ++ky) {
    const int64_t from_y = source(0, y, ky);
    for (int64_t kx = 0; kx < kernel[1]; ++kx) {
      const int64_t from_x = source(1, x, kx);
      *pixels++ = from_y < 0 || from_x < 0 ? -1 : (image * input[0] + from_y) * input[1] + from_x;
    }
  }
}

template <class T>
void Patches::gather(const T* image, int64_t group, int64_t first_row, int64_t count, T* to, int64_t row_stride) const {
  const int64_t width = group_channels(), line = kernel[1] * width;
  const bool taps_touch = groups == 1 && window.dilation[1] == 1 && !transposed;
  int64_t x = first_row % output[1], y = first_row / output[1] % output[0], n = first_row / output[1] / output[0];
  for (; count > 0; --count, to += row_stride) {
    const int64_t left = source(1, x, 0);
    const bool is_one_run = taps_touch && left >= 0 && left + kernel[1] <= input[1];
    for (int64_t ky = 0; ky < kernel[0]; ++ky) {
      const int64_t from_y = source(0, y, ky);
      T* out = to + ky * line;
      if (from_y < 0) {
        std::fill_n(out, line, 0);
        continue;
      }
      const T* row = image + (n * input[0] + from_y) * input[1] * channels + group * width;
      if (is_one_run) std::memcpy(out, row + left * channels, line * sizeof(T));
      for (int64_t kx = 0; !is_one_run && kx < kernel[1]; ++kx, out += width) {
        const int64_t from_x = source(1, x, kx);
        from_x < 0 ? std::fill_n(out, width, 0) : std::copy_n(row + from_x * channels, width, out);
      }
    }
    if (++x < output[1]) continue;
    x = 0;
    if (++y < output[0]) continue;
    y = 0;
    ++n;
  }
}

template void Patches::gather(const float*, int64_t, int64_t, int64_t, float*, int64_t) const;
template void Patches::gather(const int16_t*, int64_t, int64_t, int64_t, int16_t*, int64_t) const;

}  // namespace sprat
