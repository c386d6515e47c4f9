#pragma once

#include "formats/tflite/read/subgraph_reader.h"
#include "ops/build.h"

namespace sprat::tflite {

// The same stored values under the scales of `storage`.
Value* stored_as(Builder& b, Value* value, const Type& storage);

// One operator of the file, as the function that reads it sees it.
class OperatorReader {
 public:
  OperatorReader(SubgraphReader& parent, const FileOperator& operation)
      : graph(parent), op(operation), options(operation.options), b(parent.builder()) {}

  bool has(size_t slot) const { return slot < op.inputs.size() && op.inputs[slot] != kAbsent; }
  // These throw Malformed if the input or output is absent.
  int64_t input_index(size_t slot) const;
  const FileTensor& input_tensor(size_t slot) const { return graph.subgraph().tensors[input_index(slot)]; }
  const FileTensor& output_tensor(size_t slot = 0) const;
  Value* input(size_t slot) const { return graph.value(input_index(slot)); }
  Value* input_of_rank(size_t slot, int64_t rank) const;
  Values inputs() const;

  // The input with the output's scales, for kernels that copy stored values whatever their scales.
  Value* copied_input(size_t slot = 0) const { return stored_as(b, input(slot), declared()); }
  // The compact constant behind a DEQUANTIZE, or else the input.
  Value* compact_input(size_t slot) const;
  // A compact constant in f32, or else the input. Null if it is absent.
  Value* widened_input(size_t slot) const;

  // These throw Unsupported unless the input is a constant, and Malformed unless it has `count` elements.
  Ints ints(size_t slot, std::optional<size_t> count = std::nullopt) const;
  int64_t axis_input(size_t slot, int64_t rank) const;

  // An output's type as the file has it. Its sizes cannot be relied on.
  Type declared(size_t slot = 0) const;
  // Adds a node whose result has the output's element type and scales.
  Value* add(Attributes attributes, Values operands) const;
  // Throws Unsupported unless input 0 and the output are f32.
  Value* float_input() const;

  // The fused activation. Throws Unsupported if it is not a clamp.
  Activation activation() const;
  // Applies the fused activation with nodes of its own.
  Value* activated(Builder& builder, Value* x) const;

  SubgraphReader& graph;
  const FileOperator& op;
  const Options& options;
  Builder& b;
};

// What is known of each element of an integer vector: a number, a symbolic size or unknown.
Shape partly_known(const Value& vector);

// For a reader of operators with one result, which gives null for other operators.
inline std::optional<Values> only_result(Value* value) {
  return value != nullptr ? std::optional(Values{value}) : std::nullopt;
}

// Each of these reads one family of operators, and returns nothing for the others.
std::optional<Values> read_arithmetic(const OperatorReader& r);
std::optional<Values> read_layer(const OperatorReader& r);
std::optional<Values> read_movement(const OperatorReader& r);
std::optional<Values> read_slicing(const OperatorReader& r);
std::optional<Values> read_recurrent(const OperatorReader& r);
std::optional<Values> read_control(const OperatorReader& r);
std::optional<Values> read_signal(const OperatorReader& r);
std::optional<Values> read_circle(const OperatorReader& r);

// The values of the operator's outputs. What Sprat cannot express becomes an Opaque node.
Values read_or_pass_through(const OperatorReader& r);

}  // namespace sprat::tflite
