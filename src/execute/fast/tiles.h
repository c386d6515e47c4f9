#pragma once

#include <cstdint>

#include "ir/fields.h"

// The multiply-accumulate kernels, for the best instruction set that the processor has. Each sum is taken in order, so
// the vector width changes no result.

namespace sprat {

// Rows of a right-hand matrix must be readable up to a multiple of this many columns.
inline constexpr int64_t kColumnPadding = 16;

// Two neighbours along the depth of an integer product.
struct ShortPair {
  int16_t first;
  int16_t second;
};

// c = start + a x b, on one thread.
template <class T, class Sum>
struct MatrixProduct {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  const T* a = nullptr;
  int64_t a_row_stride = 0;
  int64_t a_depth_stride = 1;
  const T* b = nullptr;
  int64_t b_stride = 0;
  Sum* c = nullptr;
  int64_t c_stride = 0;
  // Null for zeros. With a stride of 0 it is a bias; it may also be `c`.
  const Sum* start = nullptr;
  int64_t start_stride = 0;
  // For floats only.
  Activation clamp;
};

void multiply(const MatrixProduct<float, float>& product);
void multiply(const MatrixProduct<ShortPair, int32_t>& product);

// Neighbouring output pixels of a depthwise convolution, whose windows have the same taps inside the image.
template <class T>
struct DepthwiseRun {
  struct Tap {
    const T* input;
    const T* weights;
  };

  const Tap* taps = nullptr;
  int64_t tap_count = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  // From one pixel's input to the next one's.
  int64_t input_step = 0;
  const T* bias = nullptr;
  T* output = nullptr;
  // For floats only.
  Activation clamp;
};

void convolve_depthwise(const DepthwiseRun<float>& run);
void convolve_depthwise(const DepthwiseRun<int32_t>& run);

// Winograd's transforms, for channels that are a multiple of kColumnPadding. The 4x4 pixels of a tile, row by row, are
// spread over 16 planes.
struct TileInputs {
  int64_t channels = 0;
  float* planes = nullptr;
  int64_t plane_stride = 0;
  const float* pixels[16] = {};
};

// 16 planes of sums are collected into 2x2 pixels.
struct TileOutputs {
  int64_t channels = 0;
  const float* planes = nullptr;
  int64_t plane_stride = 0;
  const float* bias = nullptr;
  Activation clamp;
  float* pixels[4] = {};
};

void spread_tile(const TileInputs& tile);
// Whether all the sums were finite.
bool collect_tile(const TileOutputs& tile);

}  // namespace sprat
