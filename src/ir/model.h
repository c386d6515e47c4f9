#pragma once

#include "ir/graph.h"

namespace sprat {

enum class Format : uint8_t { Pt2, Onnx, Tflite, Circle, C };

// "pt2", "onnx", "tflite", "circle", "c": also the extensions.
std::string_view to_string(Format format);

// Bytes that mean something only to the source's own format, and are kept when writing that format again.
struct Metadata {
  std::string name;
  Bytes content;
};

struct Model {
  // One for each signature; never empty.
  std::vector<std::shared_ptr<Graph>> graphs;
  Format source = Format::Tflite;
  std::string description;
  std::vector<Metadata> metadata;

  Graph& main() const { return *graphs.front(); }
  // Copying a Model shares its graphs; this does not.
  Model clone() const;
};

}  // namespace sprat
