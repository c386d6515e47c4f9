#pragma once

#include "formats/c/layer.h"
#include "ops/window.h"

namespace sprat::c {

// A window that slides over channels-last images: the compile-time side of sprat_slide. Pixels are in bytes.
struct Slide {
  plan::BufferId input = 0;
  plan::BufferId output = 0;
  int64_t images = 1;
  int64_t height = 1, width = 1, pixel = 0;
  int64_t out_height = 1, out_width = 1, out_pixel = 0, out_element = 1;
  // For a slide that writes only some rows and pixels of its output: where the first is, and how far it is to the next
  // row and the next image. Else 0.
  int64_t out_start = 0, out_pitch = 0, out_image = 0;
  Pair kernel = {1, 1};
  Window window;
  int64_t pad_byte = 0;

  // For the node's first input and its result, which have rank 4. If is_pointwise(), a batch is just more pixels.
  static Slide over_image(const Node& node, const Pair& kernel, const Window& window, Lowering& lowering);
  // For a node that treats each vector along the last axis apart.
  static Slide over_vectors(const Node& node, Lowering& lowering);

  // Those of the images of the node's first input, and of its result.
  void take_sizes(const Node& node);

  bool has_gaps() const { return out_pitch > 0; }
  bool is_pointwise() const {
    return kernel == Pair{1, 1} && window.stride == Pair{1, 1} && !window.is_padded() && !has_gaps();
  }
  // Of one image.
  int64_t out_pixels() const { return out_height * out_width; }

  // For a kernel that works through the pixels in order, `tile` at a time; with a tile of 0, in no such order.
  plan::Task task(int64_t tile) const;
  std::string initializer(const Site& site) const;
  // A statement that runs `statement` for each image, in which image() is an expression for its number.
  std::string for_each_image(const std::string& statement, Source& source) const;
  std::string_view image() const { return images > 1 ? "image" : "0"; }
};

}  // namespace sprat::c
