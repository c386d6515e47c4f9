#pragma once

#include <concepts>
#include <unordered_map>

#include "compose/read_options.h"
#include "formats/onnx/write/names.h"
#include "ops/folding.h"

namespace sprat::onnx {

// An attribute of a node being written.
struct Setting : AttributeProto {
  template <std::integral T>
  Setting(std::string_view key, T value) : AttributeProto{std::string(key), Kind::Int, {}, {}, {int64_t{value}}} {}
  Setting(std::string_view key, Ints values)
      : AttributeProto{std::string(key), Kind::Ints, {}, {}, std::move(values)} {}
  Setting(std::string_view key, const char* value)
      : AttributeProto{std::string(key), Kind::String, {}, {}, {}, {value}} {}
  Setting(std::string_view key, std::shared_ptr<GraphProto> body)
      : AttributeProto{.name = std::string(key), .kind = Kind::Graph, .graph = std::move(body)} {}
  template <std::floating_point T>
  Setting(std::string_view key, T value)
      : AttributeProto{std::string(key), Kind::Float, {}, {static_cast<float>(value)}} {}
};
using Settings = std::vector<Setting>;

class Emitter;

// What all the graphs of one file share while they are written.
struct Writing {
  Notes& notes;
  NameTable names;
  UnsupportedNodes refused;
  int64_t opset = 18;
  // Open sizes are computed in the main graph, from its inputs, and are seen from every subgraph.
  Emitter* main = nullptr;
  std::map<std::string, Name> sizes;

  void require_opset(int64_t version) { opset = std::max(opset, version); }
};

// Writes the nodes of one graph. An operator's writer may add ONNX nodes with op(), or build other IR nodes with `b`,
// which are written when name() first asks for their results.
class Emitter {
 public:
  // Works on a copy of `graph`, whose inputs are the tensors `inputs`.
  Emitter(Writing& writing, GraphProto& out, const Graph& graph, const Names& inputs);
  // Gives the graph's outputs.
  Names write_nodes();

  Writing& writing() const { return writing_; }
  GraphProto& out() const { return out_; }

  Name name(Value* value);
  Names names(const Values& values);
  Name op(std::string_view type, Names inputs, const Settings& settings = {});
  Names op(std::string_view type, Names inputs, const Settings& settings, size_t outputs);

  // The stored values, without their scales. Integers of 4 bits or fewer stay packed if `narrow`.
  Name constant(const Tensor& tensor, bool narrow = false);
  Name scalar(ElementType element, double value) { return constant(Tensor::filled({element}, value)); }
  Name ints(const Ints& values) { return constant(Tensor::of(values)); }
  // An i64 vector. No size may be unknown.
  Name sizes(const Shape& shape);
  Name cast(const Name& x, ElementType from, ElementType to);

 private:
  void write_node(const Node& node);
  Name size(const Dim& dim);
  Name symbol(const std::string& symbol_name);

  Writing& writing_;
  GraphProto& out_;
  std::shared_ptr<Graph> graph_;
  std::unordered_map<const Value*, Name> names_;
  std::unordered_multimap<uint64_t, std::pair<Tensor, Name>> constants_;

 public:
  FoldingBuilder b;
};

ValueInfoProto value_info(const Name& name, const Type& type);

}  // namespace sprat::onnx
