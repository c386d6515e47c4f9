#pragma once

#include <functional>

#include "formats/onnx/write/emitter.h"

namespace sprat::onnx {

// One node as its writer sees it: quantized inputs are already dequantized, and an image is channels-first. The
// activation, the layout and the scales of the results are also dealt with outside.
struct Site {
  Emitter& e;
  const Node& node;
  Values inputs;

  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Name name(size_t index) const { return e.name(input(index)); }
  Names names() const { return e.names(inputs); }
  ElementType element() const { return inputs.front()->type().element; }
  // An input with the element type of the first: weights may be narrower.
  Value* widened(size_t index) const;
};

struct NodeWriter {
  const Operator* op;
  std::function<Names(const Site&)> write;

  template <class T, class Result>
  NodeWriter(Result (*function)(const Site&, const T&))  // NOLINT(google-explicit-constructor)
      : op(&T::kOperator), write([function](const Site& site) { return Names{function(site, site.node.as<T>())}; }) {}
};
using NodeWriters = std::vector<NodeWriter>;

NodeWriters arithmetic_writers();
NodeWriters layer_writers();
NodeWriters movement_writers();
NodeWriters sequence_writers();

// Adds the ONNX nodes for any one node, and gives its results.
Names write_operator(Emitter& e, const Node& node);

// Quantize, Dequantize, Cast, If and While, which work on stored values. Empty for all others.
Names write_conversion(Emitter& e, const Node& node);
Names write_control_flow(Emitter& e, const Node& node);
// From f32 to the stored values of `type`.
Name quantized(Emitter& e, const Name& x, const Type& type);
Name clamped(Emitter& e, const Name& x, ElementType element, const Activation& range);

// Of two integers.
Name floor_quotient(Emitter& e, const Names& operands);
// Through the operator's own decomposition, with these attributes.
Names write_decomposed(const Site& site, const Attributes& attributes);

// The graph's outputs as ONNX wants them: each made by a node of its own graph, and listed once.
Name as_output(Emitter& e, const Name& name);

}  // namespace sprat::onnx
