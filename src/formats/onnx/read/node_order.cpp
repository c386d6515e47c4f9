#include "formats/onnx/read/node_order.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/error.h"

namespace sprat::onnx {
namespace {

std::vector<std::string> names_read_by(const NodeProto& node) {
  std::vector<std::string> names = captured_names(node);
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  return names;
}

// Lists nodes after their producers. It keeps its own stack, since a chain may be very long.
class ProducerWalk {
 public:
  explicit ProducerWalk(const GraphProto& graph) : graph_(graph) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const std::string& name : graph.nodes[i].outputs) {
        if (!name.empty() && !producers_.emplace(name, i).second) malformed("'{}' is defined twice", name);
      }
    }
  }

  std::vector<size_t> producers_of(const std::vector<std::string>& names) const {
    std::vector<size_t> nodes;
    for (const std::string& name : names) {
      if (const auto found = producers_.find(name); found != producers_.end()) nodes.push_back(found->second);
    }
    return nodes;
  }

  std::vector<size_t> from(const std::vector<size_t>& roots) const {
    enum class Mark : uint8_t { New, Open, Done };
    std::vector<Mark> marks(graph_.nodes.size(), Mark::New);
    std::vector<size_t> order;
    std::vector<size_t> stack(roots.rbegin(), roots.rend());
    while (!stack.empty()) {
      const size_t node = stack.back();
      if (marks[node] != Mark::New) {
        if (marks[node] == Mark::Open) order.push_back(node);
        marks[node] = Mark::Done;
        stack.pop_back();
        continue;
      }
      marks[node] = Mark::Open;
      for (const size_t producer : producers_of(names_read_by(graph_.nodes[node]))) {
        if (marks[producer] == Mark::Open) {
          malformed("the graph has a cycle through '{}'", graph_.nodes[producer].outputs[0]);
        }
        if (marks[producer] == Mark::New) stack.push_back(producer);
      }
    }
    return order;
  }

 private:
  const GraphProto& graph_;
  std::map<std::string_view, size_t> producers_;
};

}  // namespace

std::vector<std::string> captured_names(const NodeProto& node) {
  std::set<std::string> captured;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    std::set<std::string_view> own = {""};
    std::vector<std::string> read;
    for (const ValueInfoProto& input : attribute.graph->inputs) own.insert(input.name);
    for (const TensorProto& tensor : attribute.graph->initializers) own.insert(tensor.name);
    for (const ValueInfoProto& output : attribute.graph->outputs) read.push_back(output.name);
    for (const NodeProto& inner : attribute.graph->nodes) {
      own.insert(inner.outputs.begin(), inner.outputs.end());
      std::ranges::move(names_read_by(inner), std::back_inserter(read));
    }
    for (const std::string& name : read) {
      if (!own.contains(name)) captured.insert(name);
    }
  }
  return {captured.begin(), captured.end()};
}

std::vector<const NodeProto*> needed_nodes(const GraphProto& graph) {
  const ProducerWalk walk(graph);
  std::vector<std::string> outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(output.name);
  std::vector<size_t> needed = walk.from(walk.producers_of(outputs));

  // A second walk, in the file's order, keeps that order wherever it is valid.
  std::ranges::sort(needed);
  std::vector<const NodeProto*> nodes;
  for (const size_t index : walk.from(needed)) nodes.push_back(&graph.nodes[index]);
  return nodes;
}

}  // namespace sprat::onnx
