#include "formats/onnx/write/names.h"

#include "support/text.h"

namespace sprat::onnx {

Name NameTable::fresh(std::string_view otherwise) {
  Name name = std::to_string(wanted_.size());
  wanted_[name] = otherwise;
  return name;
}

void NameTable::suggest(const Name& name, const std::string& wanted) {
  if (!wanted.empty() && !name.empty()) wanted_[name] = wanted;
}

void NameTable::fix(const Name& name, const std::string& wanted) { final_[name] = unique(wanted); }

const std::string* NameTable::fixed(const Name& name) const {
  const auto found = final_.find(name);
  return found != final_.end() ? &found->second : nullptr;
}

std::string NameTable::unique(const std::string& wanted) {
  const std::string stem = printable(wanted);  // protocol buffers demand UTF-8
  std::string name = stem;
  while (!taken_.emplace(name, 0).second) name = stem + "_" + std::to_string(++taken_[stem]);
  return name;
}

void NameTable::rename(Name& name) {
  if (name.empty()) return;
  if (fixed(name) == nullptr) fix(name, wanted_[name]);
  name = final_[name];
}

void NameTable::apply(GraphProto& graph) {
  for (ValueInfoProto& input : graph.inputs) rename(input.name);
  for (ValueInfoProto& output : graph.outputs) rename(output.name);
  for (TensorProto& tensor : graph.initializers) rename(tensor.name);
  for (NodeProto& node : graph.nodes) {
    for (Name& name : node.inputs) rename(name);
    for (Name& name : node.outputs) rename(name);
    node.name = node.outputs.front();
    for (AttributeProto& attribute : node.attributes) {
      if (attribute.graph != nullptr) apply(*attribute.graph);
    }
  }
}

}  // namespace sprat::onnx
