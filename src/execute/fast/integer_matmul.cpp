#include "execute/buffers.h"
#include "execute/fast/routine.h"
#include "execute/fast/strided.h"
#include "ir/axes.h"
#include "ops/linear.h"
#include "support/threads.h"

namespace sprat {
namespace {

Tensor with_matrices_turned(const Tensor& tensor) {
  Ints order = axis_range(0, tensor.type().rank());
  std::swap(order.end()[-1], order.end()[-2]);
  Tensor turned = reusable_tensor(tensor.type().with_shape(permuted(tensor.type().shape, order)));
  StridedCopy::transposing(tensor.type(), order).run(tensor.bytes().data(), turned.mutable_data());
  return turned;
}

Tensor matrix_at(const Tensor& stack, const Type& matrix, int64_t index) {
  return {matrix, stack.bytes().slice(index * matrix.byte_size(), matrix.byte_size())};
}

}  // namespace

// Each pair of matrices is a fully connected layer.
Routine integer_matmul_routine(const Operation& operation) {
  const auto* matmul = operation.attributes.get_if<MatMul>();
  if (matmul == nullptr || !operation.input(1).is_quantized() || !operation.input(1).quantization->per_tensor())
    return {};
  const Ints a = operation.input(0).sizes(), b = operation.input(1).sizes(), c = operation.result().sizes();
  const int64_t rows = c.end()[-2], columns = c.back(), depth = a.end()[matmul->transpose_a ? -2 : -1];
  const Type left = operation.input(0).with_shape({rows, depth}),
             right = operation.input(1).with_shape({columns, depth});
  const Type product = operation.result().with_shape({rows, columns});
  const Program::Source sources[] = {{&left}, {&right}};
  Routine layer = product.is_quantized() ? weighted_routine({FullyConnected{}, sources, {&product, 1}}) : Routine();
  if (!layer) return {};
  return [=, layer = std::move(layer), turns = *matmul, batches = StridedWalk::over_matrices(c, a, b)](
             std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    const Tensor lefts = turns.transpose_a ? with_matrices_turned(*inputs[0]) : *inputs[0];
    const Tensor rights = turns.transpose_b ? *inputs[1] : with_matrices_turned(*inputs[1]);
    parallel_ranges(batches.count(), 1, [&](int64_t batch, int64_t /*end*/) {
      const Pair at = batches.offsets(batch);
      const Tensor x = matrix_at(lefts, left, at[0]), weights = matrix_at(rights, right, at[1]);
      Tensor y = matrix_at(results[0], product, batch);
      const Tensor* operands[] = {&x, &weights};
      layer(operands, {&y, 1});
    });
  };
}

}  // namespace sprat
