#pragma once

#include "data/samples.h"
#include "ops/picture.h"

namespace sprat {

// What the front ends in a graph ask of sound and image files.
class FrontEnds {
 public:
  explicit FrontEnds(const Graph& graph);

  // Throws Usage if the graph's features are made for another rate.
  void check_sample_rate(const std::string& path) const;
  // As read_image, but packed as the camera packs its pixels.
  Tensor read_picture(const Bytes& file, const Type& input, const ImageOptions& options) const;

 private:
  std::optional<int64_t> sample_rate_;
  PixelFormat camera_ = PixelFormat::Rgb;
};

}  // namespace sprat
