#include <algorithm>

#include "formats/tflite/read/operator_reader.h"
#include "formats/tflite/tensors.h"
#include "ops/control.h"
#include "support/file.h"
#include "support/text.h"

// The payload of an Opaque node is a file of its own with that one operator. Its inputs are the node's inputs; the
// operator's variables, intermediates and constants of foreign types stay inside.

namespace sprat::tflite {
namespace {

// Operators that mean nothing without the rest of their file.
bool is_tied_to_file(const FileOperator& op) {
  using enum Builtin;
  for (const Builtin code : {IF, WHILE, CALL, CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE, HASHTABLE,
                             CONCAT_EMBEDDINGS, SKIP_GRAM}) {
    if (op.code == code) return true;
  }
  return op.has_unknown_options;
}

bool has_declared_shapes(const OperatorReader& r, const Values& operands, const Ints& slots) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]->shape() != to_shape(r.input_tensor(slots[i]).shape)) return false;
  }
  return true;
}

Type opaque_result(const OperatorReader& r, size_t slot, bool shapes_as_declared) {
  const FileTensor& tensor = r.output_tensor(slot);
  if (tensor.type == TensorType::Complex64) unsupported("it gives complex numbers");
  Type type = r.declared(slot);
  for (size_t axis = 0; axis < std::min(tensor.signature.size(), type.shape.size()); ++axis) {
    if (tensor.signature[axis] < 0 && (!shapes_as_declared || axis > 0)) type.shape[axis] = Dim::unknown();
  }
  return type;
}

Values pass_through(const OperatorReader& r) {
  if (r.op.custom_name == "ethos-u") unsupported("the model was compiled by Vela; convert the one that Vela was given");
  if (is_tied_to_file(r.op)) unsupported("this operator is not supported");
  Subgraph alone{.operators = {r.op}};
  const auto keep = [&](int64_t& index) {
    if (r.graph.subgraph().tensors[index].blocks) unsupported("it has scales for blocks");
    if (is_microscaled(r.graph.subgraph().tensors[index].type)) unsupported("it works on MX values");
    alone.tensors.push_back(r.graph.subgraph().tensors[index]);
    index = std::ssize(alone.tensors) - 1;
  };

  FileOperator& op = alone.operators[0];
  Values operands;
  Ints slots;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (!r.has(slot)) continue;
    const FileTensor& tensor = r.input_tensor(slot);
    keep(op.inputs[slot]);
    if (tensor.is_variable || (!is_plain_data(tensor) && !tensor.content.empty())) continue;
    if (tensor.type == TensorType::Complex64) unsupported("it takes complex numbers");
    alone.tensors.back() = {};
    alone.inputs.push_back(op.inputs[slot]);
    operands.push_back(r.input(slot));
    slots.push_back(static_cast<int64_t>(slot));
  }
  std::ranges::for_each(op.intermediates, keep);
  std::ranges::for_each(op.outputs, keep);
  alone.outputs = op.outputs;

  const Format format = r.graph.reading().file.format;
  Opaque opaque{std::string(to_string(format)), r.op.name()};
  const bool shapes_as_declared = has_declared_shapes(r, operands, slots);
  for (size_t slot = 0; slot < op.outputs.size(); ++slot)
    opaque.results.push_back(opaque_result(r, slot, shapes_as_declared));
  opaque.payload = OutputFile{{}, serialize({.format = format, .subgraphs = {alone}})}.joined().text();
  return r.b.add_many(std::move(opaque), operands);
}

bool takes_complex(const OperatorReader& r) { return r.has(0) && r.input_tensor(0).type == TensorType::Complex64; }

std::optional<Values> read_known(const OperatorReader& r) {
  if (std::optional<Values> results = read_signal(r); results || takes_complex(r)) return results;
  for (const auto read :
       {read_layer, read_arithmetic, read_movement, read_slicing, read_recurrent, read_control, read_circle}) {
    if (std::optional<Values> results = read(r)) return results;
  }
  return std::nullopt;
}

}  // namespace

Values read_or_pass_through(const OperatorReader& r) {
  if (r.op.has_unknown_options && r.op.code != Builtin::STABLEHLO_COMPOSITE)
    unsupported("it has options that Sprat does not know");
  try {
    if (std::optional<Values> results = read_known(r)) return *std::move(results);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported || is_tied_to_file(r.op)) throw;
    r.graph.reading().notes.note(
        fmt::format("{} can only be passed through: {}", r.op.name(), printable(error.what())));
  }
  return pass_through(r);
}

}  // namespace sprat::tflite
