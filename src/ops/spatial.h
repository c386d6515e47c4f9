#pragma once

#include "ops/window.h"

namespace sprat {

enum class PoolKind : uint8_t { Max, Average };
std::span<const std::string_view> enum_names(PoolKind);

// Padding never wins a maximum and is never counted in an average. To count it, put a Pad in front.
struct Pool {
  PoolKind kind = PoolKind::Max;
  Pair kernel = {1, 1};
  Window window;
  Layout layout = Layout::ChannelsLast;
  Activation activation;
  SPRAT_OPERATOR(kind, kernel, window, layout, activation)
};

enum class ResizeKind : uint8_t { Nearest, Bilinear };
std::span<const std::string_view> enum_names(ResizeKind);

// Where output index i reads the input, with s = input size / output size in float:
//                  Bilinear                   Nearest
//   Asymmetric     i * s                      floor(i * s)
//   HalfPixel      (i + 0.5) * s - 0.5        floor((i + 0.5) * s)
//   AlignCorners   i * (in - 1) / (out - 1)   that, rounded half up
enum class ResizeGrid : uint8_t { Asymmetric, HalfPixel, AlignCorners };
std::span<const std::string_view> enum_names(ResizeGrid);

// Other ways to resample are built from gathers: see compose/resample.h.
struct Resize {
  ResizeKind kind = ResizeKind::Nearest;
  Dim height;
  Dim width;
  ResizeGrid grid = ResizeGrid::Asymmetric;
  Layout layout = Layout::ChannelsLast;
  SPRAT_OPERATOR(kind, height, width, grid, layout)
};

// Channel (y * block + x) * C + c goes to channel c at offset (y, x) of its block. With channel_major, as in
// PyTorch's pixel shuffle, that channel is c * block * block + y * block + x.
struct DepthToSpace {
  int64_t block = 1;
  bool channel_major = false;
  Layout layout = Layout::ChannelsLast;
  SPRAT_OPERATOR(block, channel_major, layout)
};

// The inverse of DepthToSpace.
struct SpaceToDepth {
  int64_t block = 1;
  bool channel_major = false;
  Layout layout = Layout::ChannelsLast;
  SPRAT_OPERATOR(block, channel_major, layout)
};

// TensorFlow's, on channels-last images: pads with zeros, then moves each offset in a block to a batch of its own.
struct SpaceToBatch {
  Pair block = {1, 1};
  Pair pad_before = {0, 0};
  Pair pad_after = {0, 0};
  SPRAT_OPERATOR(block, pad_before, pad_after)
};

// The inverse of SpaceToBatch.
struct BatchToSpace {
  Pair block = {1, 1};
  Pair crop_before = {0, 0};
  Pair crop_after = {0, 0};
  SPRAT_OPERATOR(block, crop_before, crop_after)
};

}  // namespace sprat
