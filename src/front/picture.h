#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/picture.h"
#include "support/notes.h"

namespace sprat {

struct PictureSettings {
  PixelFormat camera = PixelFormat::Rgb;
  // Whether a model of three channels wants blue first.
  bool model_is_bgr = false;
  // The camera's. The default is the model's.
  std::optional<Pair> size;
  bool bilinear = true;
  // One number, or one for each of the model's channels.
  std::vector<float> mean = {0};
  std::vector<float> deviation = {1};
};

// The height and width of an input that takes pictures. Throws Usage for any other.
Pair picture_size(const Value& input);

// Makes an input of normalized pictures take a camera's bytes, as [batch, height, width, bytes]. Throws Usage if the
// settings do not suit it.
void add_picture_front_end(Graph& graph, Value& input, const PictureSettings& settings, Notes& notes);

}  // namespace sprat
