#pragma once

#include "execute/fast/dense.h"
#include "execute/fast/patches.h"

namespace sprat {

// A float 3x3 convolution by Winograd's F(2x2, 3x3), which takes 16 products for a tile of four outputs in place of 36.
class WinogradConvolution {
 public:
  // Whether it applies, and is faster.
  static bool suits(const Patches& patches, int64_t outputs);

  WinogradConvolution(const Patches& patches, const float* weights, std::vector<float> bias, Activation clamp);

  // False if a sum was not finite. The transforms turn infinities into NaN, so the result is then not to be used.
  bool run(const float* image, float* result) const;

 private:
  bool run_tiles(const float* image, int64_t first, int64_t count, float* result) const;

  Patches patches_;
  std::vector<float> bias_;
  Activation clamp_;
  // What the padding holds.
  std::vector<float> zeros_;
  // One for each of the 16 places in a transformed tile.
  std::vector<PackedMatrix<float>> matrices_;
};

}  // namespace sprat
