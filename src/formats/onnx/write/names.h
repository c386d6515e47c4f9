#pragma once

#include <map>

#include "formats/onnx/proto.h"

namespace sprat::onnx {

// A tensor of the file being written. It is a placeholder until NameTable::apply; empty stands for an absent input.
using Name = std::string;
using Names = std::vector<Name>;

// Gives each tensor its final name last of all, when it is known which tensors are the model's inputs and outputs.
class NameTable {
 public:
  Name fresh(std::string_view otherwise);
  // The last suggestion wins, with a number if it is taken.
  void suggest(const Name& name, const std::string& wanted);
  // For inputs and outputs, which choose first.
  void fix(const Name& name, const std::string& wanted);
  const std::string* fixed(const Name& name) const;

  void apply(GraphProto& graph);

 private:
  std::string unique(const std::string& wanted);
  void rename(Name& name);

  std::map<Name, std::string> wanted_;
  std::map<Name, std::string> final_;
  // With the last number that was added to each.
  std::map<std::string, int64_t> taken_;
};

}  // namespace sprat::onnx
