#include "execute/runnable.h"

#include <algorithm>
#include <map>

#include "ops/control.h"
#include "ops/queries.h"

namespace sprat {
namespace {

bool holds_opaque(const Node& node) {
  for (const auto& body : node.bodies()) {
    for (const Node* inner : body->nodes()) {
      if (holds_opaque(*inner)) return true;
    }
  }
  return node.is<Opaque>();
}

}  // namespace

bool is_too_large_to_try(const Graph& graph) {
  constexpr int64_t kMostTensorBytes = 512 << 20, kMostBytes = int64_t{16} << 30, kMostMacs = 400'000'000'000;
  int64_t total = 0, largest = 0;
  const auto count = [&](const Values& values) {
    for (const Value* value : values) {
      const int64_t bytes = value->type().is_static() ? value->type().element_count() * 4 : 0;
      total += bytes;
      largest = std::max(largest, bytes);
    }
  };
  for (const Graph* part : with_bodies(graph)) {
    count(part->inputs());
    for (const Node* node : part->nodes()) count(node->results());
  }
  return largest > kMostTensorBytes || total > kMostBytes || count_macs(graph) > kMostMacs;
}

std::vector<bool> behind_opaque(const Graph& graph) {
  std::vector<bool> behind(graph.value_limit());
  for (const Node* node : graph.nodes()) {
    bool is_behind = holds_opaque(*node);
    for (const Value* input : node->inputs()) is_behind = is_behind || (input != nullptr && behind[input->id()]);
    for (const Value* result : node->results()) behind[result->id()] = is_behind;
  }
  return behind;
}

std::shared_ptr<Graph> runnable_part(const Graph& graph, const std::vector<bool>& drop) {
  std::shared_ptr<Graph> part = graph.clone();
  const std::vector<bool> behind = behind_opaque(*part);
  for (size_t i = 0, first = part->output_ports().size(); i < part->states().size(); ++i) {
    if (behind[part->outputs()[first + i]->id()])
      part->set_next_state(i, part->inputs()[part->input_ports().size() + i]);
  }
  for (size_t i = part->output_ports().size(); i-- > 0;) {
    if (behind[part->outputs()[i]->id()] || (i < drop.size() && drop[i])) part->remove_output(i);
  }

  std::vector<Node*> nodes = part->nodes();
  std::multimap<std::string, Value*> read_by_opaque;
  for (const Node* node : nodes) {
    for (size_t i = 0; node->is<Opaque>() && i < node->inputs().size(); ++i) {
      Value* input = node->input(i);
      if (input == nullptr || behind[input->id()]) continue;
      read_by_opaque.emplace("input " + std::to_string(i) + " of " + node->describe(), input);
    }
  }
  for (const auto& [name, value] : read_by_opaque) {
    if (read_by_opaque.count(name) == 1) part->add_output({name, ""}, value);
  }
  std::reverse(nodes.begin(), nodes.end());
  for (Node* node : nodes) {
    const bool has_result_behind = !node->results().empty() && behind[node->result()->id()];
    if (has_result_behind || holds_opaque(*node)) part->erase(*node);
  }
  part->remove_dead_nodes();
  return part;
}

}  // namespace sprat
