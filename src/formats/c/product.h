#pragma once

#include "formats/c/elementwise_step.h"
#include "formats/c/packed_weights.h"
#include "formats/c/slide.h"
#include "support/checked_math.h"

namespace sprat::c {

// An addition that takes a convolution's results a few pixels at a time, so that they never exist as a tensor.
struct Residual {
  Step addition;
  // Which of its operands is the convolution's result.
  size_t place = 0;
  plan::BufferId addend = 0;
};

// A convolution as a matrix product, a tile of pixels at a time.
class Product {
 public:
  // With the kernels that cost the least; nothing if none can do it exactly.
  static std::optional<Product> cheapest(const Slide& slide, const Filters& filters, int64_t groups,
                                         const Lowering& lowering);

  // Fails if the channels are done in parts.
  bool absorb(Residual residual, plan::BufferId sum);
  Layer layer() const;

 private:
  Product(const Slide& slide, const Filters& filters, int64_t groups, KernelFamily family, const Lowering& lowering);

  double cost(int64_t pixels) const;
  int64_t kernel_scratch() const { return round_up(tile_ * (patch_ + family_.scratch_per_pixel), 4); }
  Piece piece(const Site& site) const;
  std::string descriptor(const Site& site, Source& source) const;
  std::string text(const Site& site, int64_t buffer, Source& source) const;

  Slide slide_;
  KernelFamily family_;
  int64_t groups_, channels_;
  PackedWeights weights_;
  // The bytes of a gathered window; 0 if pixels are read where they are.
  int64_t patch_ = 0;
  int64_t tile_ = 1;
  double gathering_cost_ = 0;
  std::optional<Residual> residual_;
};

}  // namespace sprat::c
