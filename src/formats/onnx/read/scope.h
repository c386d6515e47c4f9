#pragma once

#include "compose/read_options.h"
#include "formats/onnx/read/tensors.h"

namespace sprat::onnx {

// What a name stands for: a tensor, a sequence whose length is known, or nothing if its node was refused.
struct Item {
  Value* value = nullptr;
  std::optional<Values> sequence;

  bool is_missing() const { return value == nullptr && !sequence; }
};
using Items = std::vector<Item>;

// What all the graphs of one model share while they are read.
struct Reading {
  const ModelProto& model;
  Notes& notes;
  TensorLoader tensors;
  UnsupportedNodes refused;
  std::string hint;
  // Functions and loops can multiply a small file's nodes without end.
  int64_t nodes_left = int64_t{1} << 20;
};

// Thrown where a subgraph's result is missing, to give up the node that holds it. The cause is already listed.
struct ResultRefused : std::exception {};

// The names of one graph or function call, whose nodes go to one builder.
class Scope {
 public:
  Scope(Reading& reading, Builder& builder);
  // For a subgraph. If its builder is another, it sees only the constants of `outer`; the rest must be defined anew.
  Scope(Scope& outer, Builder& builder);

  Reading& reading() const { return reading_; }
  Builder& builder() const { return builder_; }
  int64_t opset() const { return opset_; }

  void define(const std::string& name, Item item) { items_[name] = std::move(item); }
  // Throws Malformed if nothing defines it.
  const Item& lookup(const std::string& name);
  // A node's attribute or, if it refers to one of the function's, that. Null if the caller gave none.
  const AttributeProto* resolve(const AttributeProto& attribute) const;

  // Adds the graph's nodes, and returns its outputs. Its inputs must be defined.
  Items read_graph(const GraphProto& graph);

 private:
  void read_node(const NodeProto& node);
  Items results_of(const NodeProto& node, const Origin& origin);
  Items call_function(const FunctionProto& function, const NodeProto& node);

  Reading& reading_;
  Builder& builder_;
  Scope* outer_ = nullptr;
  int64_t opset_ = 0;
  int depth_ = 0;
  std::map<std::string, Item> items_;
  std::map<std::string, const TensorProto*> initializers_;
  std::map<std::string, const AttributeProto*> arguments_;
  // In a function, the inputs that its caller left out.
  std::vector<std::string> omitted_;
};

}  // namespace sprat::onnx
