#pragma once

#include "ir/builder.h"
#include "ops/spatial.h"

// Every way that PyTorch and ONNX resize, on any axes. The result is a Resize node where that samples the same
// places, and otherwise gathers and weights from tables, which need fixed sizes.

namespace sprat::build {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };

// Where output index i reads the input.
enum class Coordinates : uint8_t {
  Asymmetric,          // i / scale
  HalfPixel,           // (i + 0.5) / scale - 0.5
  HalfPixelOrFirst,    // the same, but 0 for an output of size 1: ONNX's pytorch_half_pixel
  HalfPixelSymmetric,  // the same, centred when size * scale is not whole
  HalfPixelUnshifted,  // (i + 0.5) / scale: with Floor, PyTorch's nearest-exact
  AlignCorners,        // i * (in - 1) / (out - 1)
  Region,              // AlignCorners over a part of the axis: ONNX's tf_crop_and_resize
};

// How Nearest turns that place into an index.
enum class NearestRounding : uint8_t { Floor, Ceil, HalfDown, HalfUp };

struct ResampledAxis {
  int64_t axis = 0;
  Dim size;
  // Output over input, as the coordinates use it; 0 for the ratio of the sizes.
  double scale = 0;
  // For Coordinates::Region, as fractions of the axis.
  double region_start = 0;
  double region_end = 1;
};

struct Resampling {
  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::Asymmetric;
  NearestRounding rounding = NearestRounding::Floor;
  // PyTorch uses -0.75, and -0.5 with antialias.
  double cubic_coefficient = -0.75;
  // Widens the filter when shrinking.
  bool antialias = false;
  // Taps outside the input get no weight, as in PyTorch's antialiasing; otherwise they read the edge.
  bool exclude_outside = false;
  // The result at places outside the input, for Coordinates::Region.
  double outside_value = 0;
  // Places are worked out in float, where ties fall differently if one divides by the scale, as ONNX Runtime does,
  // or multiplies by its inverse, as PyTorch does.
  bool divides_by_scale = false;
};

// Whether resampling an axis of that size reads the same places as a Resize node with that grid.
bool samples_like_resize(const Dim& input, const ResampledAxis& axis, const Resampling& how, ResizeGrid grid);
// The indices that a nearest-neighbour Resize node reads along one axis.
Ints nearest_resize_indices(int64_t input, int64_t output, ResizeGrid grid);

Value* resample(Builder& b, Value* x, std::vector<ResampledAxis> axes, const Resampling& how);

}  // namespace sprat::build
