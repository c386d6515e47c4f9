#include <algorithm>
#include <bit>

#include "formats/tflite/file/detection.h"
#include "formats/tflite/write/pieces.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduction.h"

// Fourier transforms and the detection post-process.

namespace sprat::tflite {
namespace {

// RFFT2D transforms matrices, so each row becomes one.
TensorId write_rfft(SubgraphWriter& w, const Node& node) {
  const Type& x = node.input(0)->type();
  const int64_t length = x.size(x.rank() - 1);
  if (!std::has_single_bit(static_cast<uint64_t>(length))) unsupported("RFFT2D needs a power of two");
  const Dim rows = product(std::span(x.shape).first(x.rank() - 1));
  const Type bins{ElementType::F32, {rows, 1, length / 2 + 1}};
  const Ints inputs = {w.reshape(w.input(node), {rows, 1, length}), w.ints({1, length})};
  const TensorId spectrum = w.spectra[&node] = w.apply(Builtin::RFFT2D, inputs, bins);
  w.stored(spectrum).type = TensorType::Complex64;

  const Ints parts = {w.apply(Builtin::REAL, {spectrum}, bins), w.apply(Builtin::IMAG, {spectrum}, bins)};
  const Type pairs{ElementType::F32, {rows, 1, length / 2 + 1, 2}};
  return w.reshape(w.apply(Builtin::PACK, parts, pairs, Options().set("count", 2).set("axis", 3)),
                   node.result()->shape());
}

// The node that made the node's input, behind any reshapes.
const Node* source_of(const Node& node) {
  const Node* source = node.input(0)->producer();
  while (source != nullptr && source->is<Reshape>()) source = source->input(0)->producer();
  return source;
}

bool is_unary(const Node* node, UnaryKind kind) {
  return node != nullptr && node->is<Unary>() && node->as<Unary>().kind == kind;
}

// LiteRT's kernel takes uint8 itself, if all its inputs are.
void write_detection(SubgraphWriter& w, const Node& node, const DetectBoxes& detect) {
  Ints inputs = w.inputs(node);
  const auto is_from_uint8 = [&](const Value* value) {
    const Node* source = value->producer_if<Dequantize>();
    return source != nullptr && has_builtin(w.target(), kDetectionOperator, number_of(source->input(0)->type()));
  };
  if (std::ranges::all_of(node.inputs(), is_from_uint8)) {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = w.input(*node.input(i)->producer());
  }
  FileOperator& op = w.emit_for(node, Builtin::CUSTOM, inputs);
  op.custom_name = kDetectionOperator;
  op.custom_options = serialize_detection_options(detect);
}

}  // namespace

std::optional<TensorId> write_magnitude(SubgraphWriter& w, const Node& node) {
  const Node* sum = is_unary(&node, UnaryKind::Sqrt) ? source_of(node) : nullptr;
  if (sum == nullptr || !sum->is<Reduce>() || sum->as<Reduce>().kind != ReduceKind::Sum ||
      sum->as<Reduce>().axes != Ints{sum->input(0)->rank() - 1} || sum->input(0)->shape().back() != 2) {
    return std::nullopt;
  }
  const Node* square = source_of(*sum);
  const auto spectrum = w.spectra.find(is_unary(square, UnaryKind::Square) ? source_of(*square) : nullptr);
  if (spectrum == w.spectra.end()) return std::nullopt;
  return w.reshape(w.apply(Builtin::COMPLEX_ABS, {spectrum->second}, w.type(spectrum->second)), node.result()->shape());
}

bool write_signal(SubgraphWriter& w, const Node& node) {
  if (const auto* detect = node.get_if<DetectBoxes>()) write_detection(w, node, *detect);
  if (node.is<Rfft>()) w.bind(node.result(), write_rfft(w, node));
  return node.is<DetectBoxes>() || node.is<Rfft>();
}

}  // namespace sprat::tflite
