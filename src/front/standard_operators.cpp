#include "front/standard_operators.h"

#include "ir/operator.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/picture.h"
#include "ops/signal.h"
#include "ops/sound.h"

namespace sprat {
namespace {

// Frames of integers would need integer kernels that few runtimes have.
void frame_in_float(Node& features, Builder& b) {
  const Node* frames = features.input(0)->producer_if<Frames>();
  if (frames == nullptr || frames->input(0)->type().element != ElementType::I16) return;
  Value* reals = build::binary(b, BinaryKind::Mul, build::cast(b, frames->input(0), ElementType::F32), 1.0 / 32768);
  features.set_input(0, b.add(frames->attributes(), {reals}));
}

// TFLite's operator takes the exponential of every size, so linear ones get their logarithm first.
void encode_sizes_as_logarithms(Node& node, Builder& b) {
  constexpr double kLeastGrowth = 1e-9;
  DetectBoxes op = node.as<DetectBoxes>();
  Value* scales = b.constant(Tensor::of<float>({op.height_scale, op.width_scale}));
  Value* growth = build::div(b, build::slice(b, node.input(0), 2, 2, 2), scales);
  Value* logarithms = build::unary(b, UnaryKind::Log, build::binary(b, BinaryKind::Maximum, growth, kLeastGrowth));
  node.set_input(0, build::concat(b, {build::slice(b, node.input(0), 2, 0, 2), logarithms}, 2));
  op.linear_sizes = false;
  op.height_scale = op.width_scale = 1;
  node.set_attributes(op);
}

bool blends_pixels(const Node& node) {
  const auto& op = node.as<PreparePixels>();
  return op.bilinear && (node.input(0)->type().size(1) != op.height || node.input(0)->type().size(2) != op.width);
}

}  // namespace

std::vector<std::string> use_standard_operators(Graph& graph) {
  std::vector<std::string> changed;
  Builder b(graph);
  const size_t nodes_before = graph.node_limit();
  for (Node* node : graph.nodes()) {
    b.insert_before(node);
    b.set_origin(node->shared_origin());
    if (node->is<DetectBoxes>() && node->input(0)->type().is_quantized()) {
      changed.emplace_back("detection");
      for (const size_t i : {0, 1}) node->set_input(i, b.add(Dequantize{}, {node->input(i)}));
    }
    if (node->is<DetectBoxes>() && node->as<DetectBoxes>().linear_sizes) encode_sizes_as_logarithms(*node, b);
    if (node->is<SoundFeatures>()) {
      if (node->result()->type().is_quantized()) changed.emplace_back("sound features");
      frame_in_float(*node, b);
    } else if (!node->is<PreparePixels>()) {
      continue;
    } else if (blends_pixels(*node)) {
      changed.emplace_back("resizing");
    }
    Value* result = node->op().decompose(node->attributes(), *node, b)[0];
    result->set_name(node->result()->name());
    graph.replace_all_uses(*node->result(), *result);
  }
  if (graph.node_limit() != nodes_before) graph.remove_dead_nodes();
  return changed;
}

}  // namespace sprat
