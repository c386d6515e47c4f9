#include <algorithm>

#include "ops/linear.h"
#include "passes/constants.h"
#include "passes/fuse/layer.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/simplify/compact_weights.h"

namespace sprat {
namespace {

// Integer fully connected kernels take symmetric 8-bit weights, with scales along the outputs only.
bool suits_fully_connected(const Type& input, const Type& weights) {
  if (!input.is_quantized()) return is_float(input.element);
  if (!weights.is_quantized() || weights.quantization->axis > 0) return false;
  if (weights.element == ElementType::U8) return input.element == ElementType::U8;
  const Ints& zero_points = weights.quantization->zero_points;
  return weights.element == ElementType::I8 && std::ranges::count(zero_points, 0) == std::ssize(zero_points);
}

// matmul(x, constant)  ->  fully_connected(x, constant transposed)
bool use_fully_connected(Node& node, Rewriter& rewriter) {
  const auto* matmul = node.get_if<MatMul>();
  if (matmul == nullptr || matmul->transpose_a || node.input(1)->rank() > node.input(0)->rank()) return false;
  const Value* compact = compact_source(node.input(1));
  const Value* stored = compact != nullptr ? compact : node.input(1);
  if (stored->constant() == nullptr || has_block_scales(stored->type())) return false;
  const Shape matrix(stored->shape().end() - 2, stored->shape().end());
  if (product(matrix) != product(stored->shape()) || product(matrix) == 0) return false;

  std::optional<Tensor> weights = reshaped(*stored->constant(), matrix);
  if (weights && !matmul->transpose_b) weights = transposed(*weights, {1, 0});
  if (!weights || !suits_fully_connected(node.input(0)->type(), weights->type())) return false;
  Value* operand = successor_of(rewriter, stored, *weights);
  if (compact != nullptr) operand = add_like(rewriter, *node.input(1)->producer(), {operand});
  rewriter.replace(node, FullyConnected{}, {node.input(0), operand});
  return true;
}

}  // namespace

extern const Pass kMatmulToFullyConnected = {
    .name = "matmul-to-fully-connected",
    .summary = "Turns a product with a constant matrix into a fully connected layer.",
    .groups = {Group::Fuse},
    .rules = {use_fully_connected},
};

}  // namespace sprat
