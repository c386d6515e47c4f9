#pragma once

#include "compose/read_options.h"
#include "formats/tflite/file/file.h"

namespace sprat::tflite {

// What lasts while one file is read.
struct FileReading {
  const File& file;
  Notes& notes;
  // Initial values of the resource variables, by name.
  std::map<std::string, Tensor> variables;
  // Subgraphs are read once for each use, which a damaged file could make endless.
  int64_t operators_left = 0;
  int64_t depth = 0;
};

// Reads one subgraph into a builder's graph.
class SubgraphReader {
 public:
  enum class Role : uint8_t {
    Signature,    // variables become the graph's states
    Body,         // of control flow or a composite
    Initializer,  // assignments give variables their initial values
  };

  SubgraphReader(FileReading& reading, int64_t index, Builder& builder, Role role);

  // Returns the values of the outputs.
  Values read(const Values& arguments);

  FileReading& reading() const { return reading_; }
  const Subgraph& subgraph() const { return subgraph_; }
  Builder& builder() const { return builder_; }

  // Throws Malformed if nothing has written the tensor.
  Value* value(int64_t tensor);
  // Gives a variable tensor the value that an operator leaves in it.
  void update(int64_t tensor, Value* value) { values_[tensor] = value; }

  void name_variable(int64_t handle, std::string name) { handles_[handle] = std::move(name); }
  Value* read_variable(int64_t handle, const Type& type);
  void assign_variable(int64_t handle, Value* value);

 private:
  void read_operator(const FileOperator& op);
  void define(const FileOperator& op, const Values& results);
  Value* add_state(const std::string& name, const Tensor& initial);
  const std::string& variable_name(int64_t handle) const;
  void finish_states();

  FileReading& reading_;
  int64_t index_;
  const Subgraph& subgraph_;
  Builder& builder_;
  Role role_;
  Values values_;
  std::map<int64_t, std::string> handles_;
  std::map<std::string, Value*> variables_;
  std::map<std::string, int64_t> state_tensors_;
};

// A subgraph as a graph of its own, with inputs of those types.
std::shared_ptr<Graph> read_body(FileReading& reading, int64_t index, const std::vector<Type>& inputs,
                                 SubgraphReader::Role role = SubgraphReader::Role::Body);

}  // namespace sprat::tflite
