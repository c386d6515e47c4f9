#include "formats/tflite/write/unused.h"

#include <algorithm>

#include "ir/operator.h"

namespace sprat::tflite {
namespace {

// The tensors that the remaining operators read or write.
std::vector<bool> drop_unread_operators(Subgraph& graph) {
  std::vector<bool> is_used(graph.tensors.size());
  const auto use = [&](const Ints& tensors) {
    for (const int64_t tensor : tensors) {
      if (tensor != kAbsent) is_used[tensor] = true;
    }
  };
  use(graph.inputs);
  use(graph.outputs);
  std::vector<FileOperator> kept;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const bool has_effects = op->outputs.empty() || (op->node != nullptr && op->node->traits().has_effects);
    if (!has_effects && std::ranges::none_of(op->outputs, [&](int64_t tensor) { return is_used[tensor]; })) continue;
    for (const Ints* tensors : {&op->inputs, &op->outputs, &op->intermediates}) use(*tensors);
    kept.push_back(std::move(*op));
  }
  std::ranges::reverse(kept);
  graph.operators = std::move(kept);
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (const auto& blocks = graph.tensors[i].blocks; blocks && is_used[i]) use({blocks->scales, blocks->zero_points});
  }
  return is_used;
}

}  // namespace

void drop_unused(Subgraph& graph) {
  const std::vector<bool> is_used = drop_unread_operators(graph);
  Ints new_index;
  std::vector<FileTensor> kept;
  for (size_t i = 0; i < is_used.size(); ++i) {
    new_index.push_back(std::ssize(kept));
    if (is_used[i]) kept.push_back(std::move(graph.tensors[i]));
  }
  graph.tensors = std::move(kept);

  const auto renumber = [&](int64_t& tensor) { tensor = tensor == kAbsent ? kAbsent : new_index[tensor]; };
  std::ranges::for_each(graph.inputs, renumber);
  std::ranges::for_each(graph.outputs, renumber);
  for (FileOperator& op : graph.operators) {
    for (Ints* tensors : {&op.inputs, &op.outputs, &op.intermediates}) std::ranges::for_each(*tensors, renumber);
  }
  for (FileTensor& tensor : graph.tensors) {
    if (!tensor.blocks) continue;
    renumber(tensor.blocks->scales);
    renumber(tensor.blocks->zero_points);
  }
}

}  // namespace sprat::tflite
