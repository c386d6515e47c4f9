#include "formats/tflite/tensors.h"
#include "formats/tflite/write/pieces.h"
#include "ops/control.h"

namespace sprat::tflite {
namespace {

int64_t write_body(SubgraphWriter& w, const Node& node, size_t index) {
  Subgraph body = SubgraphWriter(w.writing()).write(*node.bodies()[index], false);
  std::vector<Subgraph>& subgraphs = w.writing().file.subgraphs;
  body.name = fmt::format("{}_{}", node.op_name(), subgraphs.size());
  subgraphs.push_back(std::move(body));
  return std::ssize(subgraphs) - 1;
}

// The payload is a file with the one operator: see read/read_opaque.cpp.
void write_opaque(SubgraphWriter& w, const Node& node, const Opaque& opaque) {
  const bool is_tflite_family = opaque.format == "tflite" || opaque.format == "circle";
  if (!is_tflite_family) unsupported("{} is known only to .{} files", opaque.name, opaque.format);
  const Subgraph alone = parse(Bytes::copy_of(opaque.payload.data(), opaque.payload.size())).subgraphs[0];
  FileOperator op = alone.operators.at(0);

  Ints placed(alone.tensors.size(), kAbsent);
  for (size_t i = 0; i < alone.inputs.size(); ++i) placed[alone.inputs[i]] = w.input(node, i);
  for (size_t i = 0; i < alone.outputs.size(); ++i) {
    w.bind(node.result(i), placed[alone.outputs[i]] = w.add_tensor(node.result(i)->type()));
  }
  bool needs_circle = op.code < Builtin::ADD;
  for (Ints* tensors : {&op.inputs, &op.outputs, &op.intermediates}) {
    for (int64_t& tensor : *tensors) {
      if (tensor == kAbsent) continue;
      needs_circle = needs_circle || alone.tensors[tensor].type < TensorType::F32;
      if (placed[tensor] == kAbsent) placed[tensor] = w.add_tensor({}, alone.tensors[tensor]);
      tensor = placed[tensor];
    }
  }
  if (needs_circle && w.target().format != Format::Circle)
    unsupported("{} is known only to .circle files", opaque.name);
  op.node = &node;
  w.emit(op.code, {}, {}) = std::move(op);
}

}  // namespace

bool write_control(SubgraphWriter& w, const Node& node) {
  if (const auto* opaque = node.get_if<Opaque>()) {
    write_opaque(w, node, *opaque);
    return true;
  }
  const bool is_if = node.is<If>();
  if (!is_if && !node.is<While>()) return false;
  Options options;
  options.set(is_if ? "then_graph" : "condition_graph", write_body(w, node, 0));
  options.set(is_if ? "else_graph" : "step_graph", write_body(w, node, 1));
  w.emit_for(node, is_if ? Builtin::IF : Builtin::WHILE, w.inputs(node), options);
  return true;
}

}  // namespace sprat::tflite
