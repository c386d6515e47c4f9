#pragma once

#include "ir/attributes.h"
#include "ir/tensor.h"

namespace sprat {

// RGB565 is two bytes for each pixel: the one with blue first, or in Rgb565Be the one with red.
enum class PixelFormat : uint8_t { Rgb, Bgr, Grey, Rgb565, Rgb565Be };
std::span<const std::string_view> enum_names(PixelFormat);

inline int64_t bytes_per_pixel(PixelFormat format) {
  return format == PixelFormat::Grey ? 1 : format < PixelFormat::Grey ? 3 : 2;
}

// Takes (plain u8 pixels [N, H, W, bytes], constant f32 mean [C], constant f32 deviation [C]). It unpacks the pixels,
// resizes them on the half-pixel grid, rounding to whole levels, changes their colours, and gives
// (level - mean) / deviation as [N, height, width, C].
struct PreparePixels {
  PixelFormat from = PixelFormat::Rgb;
  // Rgb, Bgr or Grey, which is ITU-R 601 luma.
  PixelFormat to = PixelFormat::Rgb;
  int64_t height = 1;
  int64_t width = 1;
  bool bilinear = true;
  // The result is then not f32: add it with Builder::add_as.
  bool quantized = false;
  SPRAT_OPERATOR(from, to, height, width, bilinear, quantized)
};

// [C, 256]: what each level of each channel becomes, in the element type and quantization of `storage`.
Tensor level_table(std::span<const float> mean, std::span<const float> deviation, const Type& storage);

}  // namespace sprat
