#pragma once

#include "formats/tflite/write/subgraph_writer.h"

// Weights of four bits, and weights with a scale for each block, in the forms that the runtimes have kernels for.

namespace sprat::tflite {

// A matrix in the block form that the target's fully connected and lookup kernels take, if that holds it exactly.
std::optional<TensorId> write_block_matrix(SubgraphWriter& w, const Tensor& matrix, const std::string& name);

// 4-bit weights of any shape as f32, for onert, which can widen them only by looking up rows of GGML blocks.
std::optional<TensorId> write_widened_by_lookup(SubgraphWriter& w, const Tensor& weights, const std::string& name);

// Gives a byte to each 4-bit constant that a kernel would refuse or misread.
void unpack_unreadable_nibbles(Subgraph& graph, const Target& target, Notes& notes);

}  // namespace sprat::tflite
