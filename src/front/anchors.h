#pragma once

#include "ir/fields.h"
#include "ir/tensor.h"

namespace sprat {

// The anchors of TensorFlow's object detection API and of MediaPipe.
struct AnchorSettings {
  // One for each layer. Layers in a row that have one stride share their cells.
  Ints strides;
  // Of the first layer and the last, as shares of the picture.
  std::array<double, 2> scales = {0.2, 0.95};
  // Width to height. Each layer also has a square anchor between its scale and the next.
  std::vector<double> ratios = {1, 2, 0.5, 3, 1.0 / 3};
  // The first layer then has just three: a square of 0.1, and the ratios 2 and 1/2.
  bool reduced_first = true;
};

// f32 [A, 4], as (centre y, centre x, height, width), for pictures of that size.
Tensor generate_anchors(const AnchorSettings& settings, const Pair& picture);

}  // namespace sprat
