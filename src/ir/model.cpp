#include "ir/model.h"

namespace sprat {

std::string_view to_string(Format format) {
  static constexpr std::string_view kNames[] = {"pt2", "onnx", "tflite", "circle", "c"};
  return kNames[static_cast<size_t>(format)];
}

Model Model::clone() const {
  Model copy = *this;
  for (auto& graph : copy.graphs) graph = graph->clone();
  return copy;
}

}  // namespace sprat
