#pragma once

#include "execute/fast/patches.h"
#include "ir/graph.h"
#include "quantize/matrix.h"

namespace sprat {

// Output positions of a layer, spread over the samples, and what a tensor of each sample holds there. The matrices
// have a column for each position, and real values.
class LayerPositions {
 public:
  // `inputs` are the layer's, in each sample.
  LayerPositions(const Node& layer, std::span<const Tensor> inputs, int64_t wanted);

  int64_t count() const { return std::ssize(positions_); }
  // What the windows see: group after group, in the order of the weights.
  Matrix windows(std::span<const Tensor> inputs) const;
  // Of tensors that are shaped like the layer's result.
  Matrix pixels(std::span<const Tensor> results) const;

 private:
  struct Position {
    size_t sample;
    int64_t row;
  };

  Matrix gather(std::span<const Tensor> tensors, bool is_input) const;

  bool channels_first_;
  int64_t outputs_;
  std::vector<Patches> patches_;
  std::vector<Position> positions_;
};

}  // namespace sprat
