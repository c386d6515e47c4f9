#include "formats/onnx/read/operators.h"

#include "formats/onnx/reader.h"

namespace sprat::onnx {
namespace {

Items as_items(Items items) { return items; }
Items as_items(Value* value) { return {{value}}; }
Items as_items(const Values& values) {
  Items items;
  for (Value* value : values) items.push_back({value});
  return items;
}

std::map<std::string_view, Reader> index_readers() {
  std::map<std::string_view, Reader> index;
  for (const auto family : {attention_readers, control_readers, detection_readers, elementwise_readers,
                            indexing_readers, layer_readers, movement_readers, quantized_readers, recurrent_readers,
                            reduction_readers, shape_readers, signal_readers, spatial_readers}) {
    for (const auto& entry : family()) index.insert(entry);
  }
  return index;
}

}  // namespace

Items Reader::operator()(Call& call) const {
  return std::visit([&](auto read) { return as_items(read(call)); }, read_);
}

const Reader* find_reader(std::string_view name) {
  static const std::map<std::string_view, Reader> index = index_readers();
  const auto found = index.find(name);
  return found != index.end() ? &found->second : nullptr;
}

std::vector<std::string> known_operators() {
  std::vector<std::string> names;
  for (const auto& [name, reader] : index_readers()) names.emplace_back(name);
  return names;
}

}  // namespace sprat::onnx
