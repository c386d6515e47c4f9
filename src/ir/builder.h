#pragma once

#include "ir/graph.h"

namespace sprat {

// Adds nodes to a graph, inferring their types. ops/build.h has shorthands for the common operators.
//
// Operators that only move data keep their input's quantization. Others start with their first input's too, so
// give a quantized result its own with add_as.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(&graph) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  Graph& graph() const { return *graph_; }

  // New nodes go before `node`, or last if it is null, and take `origin`.
  void insert_before(Node* node) { before_ = node; }
  void set_origin(std::shared_ptr<const Origin> origin) { origin_ = std::move(origin); }
  void set_origin(Origin origin) { origin_ = std::make_shared<const Origin>(std::move(origin)); }
  const std::shared_ptr<const Origin>& origin() const { return origin_; }

  Value* constant(Tensor tensor, std::string name = {}) {
    return graph_->add_constant(std::move(tensor), std::move(name));
  }

  // For operators with one result. Throws Malformed or Unsupported if the inputs do not suit.
  Value* add(Attributes attributes, Values inputs);
  // The result takes the element type and quantization of `storage`, whose shape does not matter.
  Value* add_as(const Type& storage, Attributes attributes, Values inputs);
  Values add_many(Attributes attributes, Values inputs, Bodies bodies = {});
  Values add_many_as(std::span<const Type> storages, Attributes attributes, Values inputs, Bodies bodies = {});

  // Copies the nodes of `body` here, with `arguments` as its inputs, and returns its outputs. Types are inferred anew.
  Values inline_graph(const Graph& body, const Values& arguments);

 protected:
  // Every node passes through here. A subclass may return existing values or constants in place of a node.
  virtual Values create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies);

 private:
  Graph* graph_;
  Node* before_ = nullptr;
  std::shared_ptr<const Origin> origin_;
};

}  // namespace sprat
