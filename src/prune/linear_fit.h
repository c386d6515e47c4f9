#pragma once

#include "ir/graph.h"
#include "quantize/regression.h"
#include "quantize/weights.h"

namespace sprat {

// The inputs of a node that make one product of weights and data, plus a bias.
struct LinearPart {
  size_t data = 0;
  size_t weights = 1;
  size_t bias = 2;
  // In integers, the bias has the scale of these two inputs' product.
  size_t bias_data = data;
  size_t bias_weights = weights;
};

// Whether the part has constants that can be replaced, and data that can be read as real numbers.
bool can_refit(const Node& node, const LinearPart& part);
// What the layer makes of each column of inputs, which has the rows of one group after those of another.
Matrix outputs_of(const RealLayer& layer, const Matrix& inputs, int64_t groups = 1);
// Fits the part to the examples, unless it already gives their targets. Its weights keep their kind of storage.
void refit_part(Node& node, const LinearPart& part, const Examples& examples, int64_t groups = 1);

}  // namespace sprat
