#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/signal.h"

namespace sprat {

enum class ScoreFunction : uint8_t { None, Sigmoid, Softmax };

// A model that ends in box encodings and scores.
struct RawDetector {
  // The names of two outputs.
  std::string boxes;
  std::string scores;
  // f32 [A, 4]
  Tensor anchors;
  ScoreFunction function = ScoreFunction::None;
  // The first score of each anchor is for no object.
  bool has_background = false;
  // The encodings are (x, y, width, height), not (y, x, height, width).
  bool x_first = false;
};

// Replaces the two outputs by boxes, classes, scores and count. `op.classes` follows from the model. Throws Usage.
void add_post_process(Graph& graph, const RawDetector& detector, DetectBoxes op);

// The graph's only DetectBoxes, or null if it has none or several.
Node* find_post_process(const Graph& graph);
// Gives that node other settings, and perhaps other anchors. Throws Usage.
void change_post_process(Graph& graph, Node& node, const DetectBoxes& op, const std::optional<Tensor>& anchors);

}  // namespace sprat
