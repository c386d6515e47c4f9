#include "formats/tflite/write/subgraph_writer.h"

#include <algorithm>

#include "formats/tflite/sparse.h"
#include "formats/tflite/tensors.h"
#include "formats/tflite/write/narrow_weights.h"
#include "formats/tflite/write/pieces.h"
#include "formats/tflite/write/unused.h"
#include "formats/tflite/write/versions.h"
#include "ir/axes.h"

namespace sprat::tflite {

Subgraph SubgraphWriter::write(const Graph& graph, bool is_signature) {
  for (size_t i = 0; i < graph.input_ports().size(); ++i) {
    subgraph_.inputs.push_back(add_tensor(graph.inputs()[i]->type()));
    stored(subgraph_.inputs.back()).name = graph.input_ports()[i].name;
    bind(graph.inputs()[i], subgraph_.inputs.back());
  }
  read_states(*this, graph);
  for (const Node* node : graph.nodes()) write_node(*node);
  node_ = nullptr;
  write_outputs(graph, is_signature);
  assign_states(*this, graph);
  return finish(graph.name.empty() && is_signature ? "main" : graph.name);
}

Subgraph SubgraphWriter::finish(std::string name) {
  subgraph_.name = std::move(name);
  drop_unused(subgraph_);
  unpack_unreadable_nibbles(subgraph_, target(), writing_.notes);
  name_tensors();
  for (FileOperator& op : subgraph_.operators) op.version = std::max(op.version, lowest_version(op, subgraph_));
  return std::move(subgraph_);
}

void SubgraphWriter::write_node(const Node& node) {
  node_ = &node;
  try {
    for (const auto write : {write_layer, write_arithmetic, write_movement, write_image_operator, write_recurrent,
                             write_control, write_signal}) {
      if (write(*this, node)) return;
    }
    unsupported("the format has no such operator");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw error.within(node.describe());
    Origin origin = node.origin();
    origin.name = node.name();
    if (origin.operation.empty()) origin.operation = node.op_name();
    writing_.refused.add(origin, fmt::format("{}: {}", node.op_name(), error.what()));
    for (const Value* result : node.results()) bind(result, add_tensor(result->type()));
  }
}

void SubgraphWriter::write_outputs(const Graph& graph, bool is_signature) {
  for (size_t i = 0; i < graph.output_ports().size(); ++i) {
    const std::string& name = graph.output_ports()[i].name;
    TensorId output = tensor(graph.outputs()[i]);
    const bool passes_through = contains(subgraph_.inputs, output) &&
                                (is_signature ? stored(output).name == name : output == static_cast<TensorId>(i));
    const bool is_shared = contains(subgraph_.inputs, output) || contains(subgraph_.outputs, output) ||
                           graph.outputs()[i]->constant() != nullptr || !stored(output).content.empty();
    // onert reuses the memory of an output once the operators that read it have run.
    const bool is_at_risk = target().format == Format::Circle && is_signature && graph.outputs()[i]->uses().size() > 1;
    if ((is_shared || is_at_risk) && !passes_through) output = copy(output, type(output));
    if (is_signature) stored(output).name = name;
    subgraph_.outputs.push_back(output);
  }
}

// Tools find tensors by name, so no two share one. Inputs and outputs choose first.
void SubgraphWriter::name_tensors() {
  std::set<std::string> taken;
  std::vector<bool> is_port(subgraph_.tensors.size());
  for (const Ints* ports : {&subgraph_.inputs, &subgraph_.outputs}) {
    for (const TensorId port : *ports) {
      is_port[port] = !stored(port).name.empty();
      taken.insert(stored(port).name);
    }
  }
  for (size_t i = 0; i < subgraph_.tensors.size(); ++i) {
    std::string& name = subgraph_.tensors[i].name;
    if (is_port[i]) continue;
    if (name.empty()) name = fmt::format("t{}", i);
    while (!taken.insert(name).second) name += fmt::format("_{}", i);
  }
}

TensorId SubgraphWriter::tensor(const Value* value) {
  if (value == nullptr) return kAbsent;
  if (!tensors_.contains(value)) {
    if (value->constant() == nullptr) unsupported("it reads a value that stays inside a fused operator");
    tensors_[value] = constant(*value->constant(), value->name());
  }
  return tensors_.at(value);
}

Ints SubgraphWriter::inputs(const Node& node) {
  Ints tensors;
  for (const Value* value : node.inputs()) tensors.push_back(tensor(value));
  return tensors;
}

void SubgraphWriter::bind(const Value* value, TensorId tensor) {
  tensors_[value] = tensor;
  if (stored(tensor).name.empty()) stored(tensor).name = value->name();
  for (int64_t axis = 0; axis < value->rank(); ++axis) {
    const Dim& size = value->shape()[axis];
    if (!size.is_number() && !size.is_unknown()) size_sources_.try_emplace(size.to_string(), tensor, axis);
  }
}

TensorId SubgraphWriter::add_tensor(const Type& type) { return add_tensor(type, file_tensor(type, writing_.examples)); }

TensorId SubgraphWriter::add_tensor(const Type& type, FileTensor tensor) {
  types_.push_back(type);
  subgraph_.tensors.push_back(std::move(tensor));
  return std::ssize(types_) - 1;
}

TensorId SubgraphWriter::constant(const Tensor& tensor, const std::string& name) {
  const Type& type = tensor.type();
  if (type.is_quantized() && type.quantization->block_size != 0) unsupported("only weights may have scales for blocks");
  FileTensor content = file_tensor(tensor);
  content.name = name;
  const bool is_sparse = writing_.keeps_sparse && has(Builtin::DENSIFY, type) &&
                         (!type.is_quantized() || std::ranges::count(type.quantization->zero_points, 0) ==
                                                      std::ssize(type.quantization->zero_points)) &&
                         sparsify(content);
  const TensorId id = add_tensor(type, std::move(content));
  return is_sparse ? apply(Builtin::DENSIFY, {id}, type) : id;
}

TensorId SubgraphWriter::ints(const Ints& values, const std::optional<Shape>& shape) {
  const Type type{ElementType::I32, shape.value_or(Shape{std::ssize(values)})};
  const auto [entry, is_new] = int_constants_.try_emplace({values, to_string(type.shape)});
  if (is_new) entry->second = constant(Tensor::from_ints(type, values));
  return entry->second;
}

FileOperator& SubgraphWriter::emit(Builtin code, Ints inputs, Ints outputs, Options options) {
  return subgraph_.operators.emplace_back(FileOperator{.code = code,
                                                       .inputs = std::move(inputs),
                                                       .outputs = std::move(outputs),
                                                       .options = std::move(options),
                                                       .node = node_});
}

TensorId SubgraphWriter::apply(Builtin code, Ints inputs, const Type& result, Options options) {
  return emit(code, std::move(inputs), {add_tensor(result)}, std::move(options)).outputs[0];
}

FileOperator& SubgraphWriter::emit_for(const Node& node, Builtin code, Ints inputs, Options options) {
  Ints outputs;
  for (const Value* result : node.results()) bind(result, outputs.emplace_back(add_tensor(result->type())));
  return emit(code, std::move(inputs), std::move(outputs), std::move(options));
}

TensorId SubgraphWriter::reshape(TensorId x, const Shape& shape) {
  return type(x).shape == shape && !any_unknown(shape) ? x : copy(x, type(x).with_shape(shape));
}

TensorId SubgraphWriter::copy(TensorId x, const Type& result) {
  // One size can be left to the runtime, which saves computing it.
  Shape sizes = result.shape;
  auto open = std::ranges::find_if(sizes, &Dim::is_unknown);
  if (open == sizes.end()) open = std::ranges::find_if_not(sizes, &Dim::is_number);
  if (open != sizes.end() && std::ranges::count(sizes, Dim(0)) == 0) *open = -1;
  if (any_unknown(sizes) && result.shape == type(x).shape) {
    const Type list{ElementType::I32, {result.rank()}};
    return apply(Builtin::RESHAPE, {x, apply(Builtin::SHAPE, {x}, list, Options().set("type", TensorType::I32))},
                 result);
  }
  Options options;
  if (all_numbers(sizes)) options.set("shape", to_ints(sizes));
  return apply(Builtin::RESHAPE, {x, dims(sizes)}, result, std::move(options));
}

TensorId SubgraphWriter::transpose(TensorId x, const Ints& order) {
  if (is_identity(order)) return x;
  const Shape shape = permuted(type(x).shape, order);
  Ints moved;
  std::ranges::copy_if(order, std::back_inserter(moved), [&](int64_t axis) { return type(x).shape[axis] != 1; });
  if (std::ranges::is_sorted(moved) && std::ranges::count_if(shape, &Dim::is_number) + 1 >= std::ssize(shape)) {
    return reshape(x, shape);
  }
  return apply(Builtin::TRANSPOSE, {x, ints(order)}, type(x).with_shape(shape));
}

TensorId SubgraphWriter::cast(TensorId x, ElementType to) {
  const ElementType from = type(x).element;
  if (from == to) return x;
  // CAST does not know u64.
  if (is_integer(from) && is_integer(to) && size_of(from) == 8 && size_of(to) == 8) {
    return apply(Builtin::BITCAST, {x}, type(x).with_element(to));
  }
  return apply(Builtin::CAST, {x}, type(x).with_element(to),
               Options().set("from", tensor_type(from)).set("to", tensor_type(to)));
}

}  // namespace sprat::tflite
