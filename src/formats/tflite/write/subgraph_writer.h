#pragma once

#include <deque>
#include <set>

#include "compose/read_options.h"
#include "formats/tflite/file/file.h"
#include "targets/kernels.h"

namespace sprat::tflite {

// What lasts while one file is written.
struct FileWriting {
  const Target& target;
  Notes& notes;
  File file;
  UnsupportedNodes refused;
  // The sizes that open dimensions have until the caller resizes them.
  DimBindings examples;
  bool keeps_sparse = false;
  // The states that live in resource variables.
  std::map<std::string, Tensor> variables;
};

// The index of a tensor in the subgraph being written.
using TensorId = int64_t;

// Writes one graph. A node's function may look back through its inputs and write several nodes as one operator, since
// operators that nothing reads are dropped at the end.
class SubgraphWriter {
 public:
  explicit SubgraphWriter(FileWriting& writing) : writing_(writing) {}

  // With `is_signature`, inputs and outputs keep their names, each on a tensor of its own.
  Subgraph write(const Graph& graph, bool is_signature);
  // Ends a subgraph that was made by hand.
  Subgraph finish(std::string name);

  FileWriting& writing() const { return writing_; }
  const Target& target() const { return writing_.target; }
  bool has(Builtin code, const Type& type) const { return has_builtin(target(), name_of(code), number_of(type)); }

  TensorId tensor(const Value* value);
  TensorId input(const Node& node, size_t index = 0) { return tensor(node.input(index)); }
  Ints inputs(const Node& node);
  const Type& type(TensorId tensor) const { return types_[tensor]; }
  FileTensor& stored(TensorId tensor) { return subgraph_.tensors[tensor]; }
  // Says which tensor holds a value.
  void bind(const Value* value, TensorId tensor);

  TensorId add_tensor(const Type& type);
  TensorId add_tensor(const Type& type, FileTensor tensor);
  TensorId constant(const Tensor& tensor, const std::string& name = {});
  // An i32 vector, or a tensor of another shape.
  TensorId ints(const Ints& values, const std::optional<Shape>& shape = std::nullopt);
  TensorId scalar(int64_t value) { return ints({value}, Shape{}); }
  // An i32 vector that is computed at run time, if a size is open.
  TensorId dims(const Shape& sizes);

  FileOperator& emit(Builtin code, Ints inputs, Ints outputs, Options options = {});
  // Emits an operator with one new output.
  TensorId apply(Builtin code, Ints inputs, const Type& result, Options options = {});
  // Emits an operator with a new output for each result of the node.
  FileOperator& emit_for(const Node& node, Builtin code, Ints inputs, Options options = {});

  // These return `x` if there is nothing to do.
  TensorId reshape(TensorId x, const Shape& shape);
  TensorId transpose(TensorId x, const Ints& order);
  TensorId cast(TensorId x, ElementType to);
  // A tensor of its own with the same bytes.
  TensorId copy(TensorId x, const Type& type);

  // The handles of resource variables, by name, and the complex tensors of Fourier transforms.
  std::map<std::string, TensorId> handles;
  std::map<const Node*, TensorId> spectra;

 private:
  void write_node(const Node& node);
  void write_outputs(const Graph& graph, bool is_signature);
  void name_tensors();
  TensorId size_tensor(const Dim& size);
  std::optional<TensorId> measured_size(const Dim& size);

  FileWriting& writing_;
  Subgraph subgraph_;
  std::deque<Type> types_;
  const Node* node_ = nullptr;
  std::map<const Value*, TensorId> tensors_;
  std::map<std::pair<Ints, std::string>, TensorId> int_constants_;
  // By the text of a size: the first tensor and axis that have it, and the vector of one i32 that holds it.
  std::map<std::string, std::pair<TensorId, int64_t>> size_sources_;
  std::map<std::string, TensorId> size_tensors_;
};

// Each writes a family of operators, binds the node's results, and returns whether the node was of that family.
bool write_arithmetic(SubgraphWriter& w, const Node& node);
bool write_layer(SubgraphWriter& w, const Node& node);
bool write_image_operator(SubgraphWriter& w, const Node& node);
bool write_movement(SubgraphWriter& w, const Node& node);
bool write_recurrent(SubgraphWriter& w, const Node& node);
bool write_control(SubgraphWriter& w, const Node& node);
bool write_signal(SubgraphWriter& w, const Node& node);

// For those functions: binds the node's one result, unless there is no tensor.
inline bool bind_result(SubgraphWriter& w, const Node& node, std::optional<TensorId> tensor) {
  if (tensor) w.bind(node.result(), *tensor);
  return tensor.has_value();
}

}  // namespace sprat::tflite
