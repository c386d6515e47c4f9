#include "formats/tflite/write/narrow_weights.h"

#include <algorithm>

#include "formats/tflite/ggml.h"
#include "formats/tflite/tensors.h"
#include "formats/tflite/write/pieces.h"
#include "support/checked_math.h"

namespace sprat::tflite {
namespace {

// Both runtimes' kernels work on this many weights at a time.
constexpr int64_t kKernelBlock = 32;

bool is_centred_int4(const Type& type) {
  if (!type.is_quantized() || type.element != ElementType::I8 || type.highest() > 7) return false;
  return std::ranges::all_of(type.quantization->zero_points, [](int64_t zero_point) { return zero_point == 0; });
}

// How many consecutive weights share each scale, or 0 if the scales are laid out otherwise.
int64_t run_of_scales(const Type& type) {
  const Quantization& q = *type.quantization;
  const bool is_in_order =
      q.block_size == 0 ? q.axis <= 0 : q.axis == type.rank() - 1 && type.size(q.axis) % q.block_size == 0;
  return is_in_order && !q.scales.empty() ? type.element_count() / std::ssize(q.scales) : 0;
}

// The same 4-bit matrix in blocks of 32, if its scales are shared by whole numbers of those; else as it is.
Tensor in_kernel_blocks(const Tensor& matrix) {
  const Type& type = matrix.type();
  const int64_t run = is_centred_int4(type) ? run_of_scales(type) : 0;
  if (run == 0 || run % kKernelBlock != 0 || type.size(1) % kKernelBlock != 0) return matrix;
  Quantization q = {.axis = 1, .block_size = kKernelBlock, .bits = 4};
  for (const float scale : type.quantization->scales) q.scales.insert(q.scales.end(), run / kKernelBlock, scale);
  q.zero_points.resize(q.scales.size());
  return matrix.reinterpreted(type.with_quantization(type.element, std::move(q)));
}

std::optional<FileTensor> with_scales_beside_it(SubgraphWriter& w, const Tensor& matrix) {
  const Type& type = matrix.type();
  if (w.target().name != "litert" || !is_centred_int4(type) || run_of_scales(type) == 0) return std::nullopt;
  const Quantization& q = *type.quantization;
  if (q.block_size == 0 || q.block_size % kKernelBlock != 0) return std::nullopt;
  const Tensor halves = Tensor::from_reals({ElementType::F16, {type.size(0), type.size(1) / q.block_size}}, q.scales);
  if (halves.to_reals() != q.scales) return std::nullopt;
  FileTensor stored = file_tensor(matrix);
  stored.blocks = BlockScales{w.constant(halves), kAbsent, q.block_size};
  return stored;
}

// Found by running each kernel on packed and on unpacked weights.
bool reads_nibbles(const FileOperator& op, size_t slot, const Subgraph& graph, const Target& target) {
  const FileTensor& packed = graph.tensors[op.inputs[slot]];
  const TensorType input = op.inputs[0] != kAbsent ? graph.tensors[op.inputs[0]].type : TensorType::F32;
  const bool is_micro = target.is_microcontroller;
  const bool has_whole_bytes = !packed.shape.empty() && packed.shape.back() % 2 == 0;
  if (target.name == "ethos-u") return false;
  switch (op.code) {
    case Builtin::DEQUANTIZE:
    case Builtin::CUSTOM: return true;
    case Builtin::CONV_2D: return slot == 1 && (!is_micro || input == TensorType::I8);
    case Builtin::DEPTHWISE_CONV_2D: return slot == 1 && input == TensorType::I8;
    case Builtin::FULLY_CONNECTED:
      return slot == 1 && (!is_micro || (input == TensorType::I8 && packed.quantization.scales.size() == 1));
    case Builtin::EMBEDDING_LOOKUP: return has_whole_bytes;
    default: return false;
  }
}

}  // namespace

std::optional<TensorId> write_block_matrix(SubgraphWriter& w, const Tensor& matrix, const std::string& name) {
  if (matrix.type().rank() != 2 || matrix.element_count() == 0) return std::nullopt;
  std::optional<FileTensor> stored =
      w.target().format == Format::Circle ? encode_ggml(in_kernel_blocks(matrix)) : with_scales_beside_it(w, matrix);
  if (!stored) return std::nullopt;
  stored->name = name;
  return w.add_tensor(matrix.type(), *std::move(stored));
}

std::optional<TensorId> write_widened_by_lookup(SubgraphWriter& w, const Tensor& weights, const std::string& name) {
  const Type& type = weights.type();
  if (w.target().format != Format::Circle || !is_centred_int4(type) || type.element_count() == 0) return std::nullopt;
  const Quantization& q = *type.quantization;
  const int64_t count = type.element_count(), padded = ceil_divide(count, kKernelBlock) * kKernelBlock;
  Shape steps_shape = type.shape, scales_shape(type.rank(), Dim(1));
  if (q.block_size > 0) {
    if (run_of_scales(type) == 0) return std::nullopt;
    steps_shape = {std::ssize(q.scales), q.block_size};
    scales_shape = {std::ssize(q.scales), 1};
  } else if (!q.per_tensor()) {
    scales_shape[q.axis] = std::ssize(q.scales);
  }

  Tensor row = Tensor::zeros(
      Type{ElementType::I8, {1, padded}}.with_quantization(ElementType::I8, {{1}, {0}, -1, 0, /*bits=*/4}));
  std::ranges::copy(weights.values<int8_t>(), row.mutable_values<int8_t>().begin());
  const std::optional<TensorId> table = write_block_matrix(w, row, name);
  if (!table) return std::nullopt;
  TensorId steps = w.apply(Builtin::GATHER, {*table, w.ints({0})}, {ElementType::F32, {1, padded}});
  if (padded != count) steps = write_slice(w, steps, {0, 0}, {1, count}, {1, 1});
  const TensorId scales = w.constant(Tensor::of(scales_shape, q.scales));
  const TensorId reals =
      w.apply(Builtin::MUL, {w.reshape(steps, steps_shape), scales}, {ElementType::F32, steps_shape});
  return w.reshape(reals, type.shape);
}

void unpack_unreadable_nibbles(Subgraph& graph, const Target& target, Notes& notes) {
  for (const FileOperator& op : graph.operators) {
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (op.inputs[slot] == kAbsent) continue;
      FileTensor& tensor = graph.tensors[op.inputs[slot]];
      if (tensor.type != TensorType::I4 || tensor.content.empty() || reads_nibbles(op, slot, graph, target)) continue;
      tensor.content = constant_of(tensor, graph).bytes();
      tensor.type = TensorType::I8;
      notes.note(
          fmt::format("4-bit weights of {} take a byte each: {} cannot read these packed", op.name(), target.name));
    }
  }
}

}  // namespace sprat::tflite
