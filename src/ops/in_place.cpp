#include "ops/in_place.h"

#include "ops/indexing.h"

namespace sprat {

Node* writer_in_place(const Graph& graph, size_t state) {
  const Value* before = graph.inputs()[graph.input_ports().size() + state];
  Node* node = graph.outputs()[graph.output_ports().size() + state]->producer();
  if (node == nullptr || before->only_user() != node || node->input(0) != before) return nullptr;
  if (const auto* scatter = node->get_if<ScatterNd>()) return scatter->mode == ScatterMode::Replace ? node : nullptr;
  if (const auto* scatter = node->get_if<ScatterElements>())
    return scatter->mode == ScatterMode::Replace ? node : nullptr;
  return node->is<UpdateSlice>() ? node : nullptr;
}

}  // namespace sprat
