#pragma once

#include "ir/builder.h"

namespace sprat::build {

struct GridSampling {
  enum class Mode : uint8_t { Linear, Nearest, Cubic };
  enum class Outside : uint8_t { Zeros, Border, Reflection };

  Mode mode = Mode::Linear;
  Outside outside = Outside::Zeros;
  bool align_corners = false;
};

// Reads x [N, C, spatial...] at the places in grid [N, places..., spatial rank], which run from -1 to 1 and name the
// last axis first. Gives [N, C, places...]. The spatial sizes of x must be numbers.
Value* grid_sample(Builder& b, Value* x, Value* grid, const GridSampling& sampling);

// The grid [N, sizes..., rank] for the transforms theta [N, rank, rank + 1], where `sizes` are the spatial ones.
Value* affine_grid(Builder& b, Value* theta, const Ints& sizes, bool align_corners);

}  // namespace sprat::build
