#include "passes/extract.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

bool is_called(const Port& port, const std::string& name) { return port.name == name || port.signature_name == name; }

bool is_made_within(const Node& node, const std::string& name) {
  const Origin& origin = node.origin();
  return origin.name == name || origin.module == name || origin.module.starts_with(name + ".");
}

[[noreturn]] void refuse_unknown_value(const Graph& graph, const std::string& name) {
  std::vector<std::string> known;
  for (const Port& port : graph.input_ports()) known.push_back(port.name);
  for (const Node* node : graph.nodes()) {
    for (const Value* result : node->results()) known.push_back(result->name());
    known.push_back(node->origin().module);
  }
  std::erase(known, "");
  throw Error(ErrorKind::Usage, fmt::format("the model has no value named '{}'", printable(name)),
              suggestion(name, known));
}

Value* value_called(const Graph& graph, const std::string& name) {
  if (name.empty()) usage_error("a value's name cannot be empty");
  for (size_t i = 0; i < graph.input_ports().size(); ++i) {
    if (is_called(graph.input_ports()[i], name)) return graph.inputs()[i];
  }
  for (size_t i = 0; i < graph.output_ports().size(); ++i) {
    if (is_called(graph.output_ports()[i], name)) return graph.outputs()[i];
  }
  Values found;
  const Node* last_within = nullptr;
  for (const Node* node : graph.nodes()) {
    std::ranges::copy_if(node->results(), std::back_inserter(found),
                         [&](const Value* result) { return result->name() == name; });
    if (is_made_within(*node, name)) last_within = node;
  }
  if (found.empty() && last_within != nullptr) found = last_within->results();
  if (found.empty()) refuse_unknown_value(graph, name);
  if (found.size() > 1) usage_error("'{}' stands for {} values", printable(name), found.size());
  return found[0];
}

// Copies what the outputs depend on, stopping at the cuts.
class SubgraphCopier {
 public:
  SubgraphCopier(const Graph& graph, const Values& cuts, const Values& outputs)
      : graph_(graph), is_needed_(graph.value_limit()), is_cut_(graph.value_limit()), copies_(graph.value_limit()) {
    for (const Value* cut : cuts) is_cut_[cut->id()] = true;
    mark_needed(outputs);
  }

  bool needs(const Value* value) const { return is_needed_[value->id()]; }

  void add_input(const Value* value, const Port& port) { copies_[value->id()] = part_->add_input(port, value->type()); }

  std::shared_ptr<Graph> finish(const Values& outputs, const std::vector<Port>& ports) {
    Values next_states;
    for (size_t i = 0; i < graph_.states().size(); ++i) {
      const Value* old = graph_.inputs()[graph_.input_ports().size() + i];
      if (!needs(old)) continue;
      copies_[old->id()] = part_->add_state(graph_.states()[i]);
      next_states.push_back(next_state_of(old));
    }
    for (const Node* node : graph_.nodes()) {
      const auto is_wanted = [&](const Value* result) { return needs(result) && !is_cut_[result->id()]; };
      if (std::ranges::any_of(node->results(), is_wanted)) copy_node(*node);
    }
    for (size_t i = 0; i < outputs.size(); ++i) part_->add_output(ports[i], copy_of(outputs[i]));
    for (size_t i = 0; i < next_states.size(); ++i) part_->set_next_state(i, copy_of(next_states[i]));
    part_->name = graph_.name;
    part_->tidy();
    return part_;
  }

 private:
  // Null unless the value is a state's old one.
  Value* next_state_of(const Value* value) const {
    if (!value->is_graph_input()) return nullptr;
    const size_t index = std::ranges::find(graph_.inputs(), value) - graph_.inputs().begin();
    if (index < graph_.input_ports().size()) return nullptr;
    return graph_.outputs()[graph_.output_ports().size() + index - graph_.input_ports().size()];
  }

  void mark_needed(Values waiting) {
    while (!waiting.empty()) {
      const Value* value = waiting.back();
      waiting.pop_back();
      if (value == nullptr || needs(value)) continue;
      is_needed_[value->id()] = true;
      if (is_cut_[value->id()]) continue;
      waiting.push_back(next_state_of(value));
      if (value->producer() != nullptr) std::ranges::copy(value->producer()->inputs(), std::back_inserter(waiting));
    }
  }

  Value* copy_of(const Value* value) {
    if (value == nullptr) return nullptr;
    Value*& copy = copies_[value->id()];
    if (copy == nullptr) copy = part_->add_constant(*value->constant(), value->name());
    return copy;
  }

  void copy_node(const Node& node) {
    Values inputs;
    for (const Value* input : node.inputs()) inputs.push_back(copy_of(input));
    std::vector<Type> types;
    for (const Value* result : node.results()) types.push_back(result->type());
    Bodies bodies;
    for (const auto& body : node.bodies()) bodies.push_back(body->clone());
    Node* copy = part_->add_node(node.attributes(), inputs, types, bodies);
    copy->set_origin(node.shared_origin());
    for (const Value* result : node.results()) {
      if (is_cut_[result->id()]) continue;
      copies_[result->id()] = copy->result(result->result_index());
      copies_[result->id()]->set_name(result->name());
    }
  }

  const Graph& graph_;
  std::shared_ptr<Graph> part_ = std::make_shared<Graph>();
  // These go by the source's value ids.
  std::vector<bool> is_needed_;
  std::vector<bool> is_cut_;
  Values copies_;
};

Values values_called(const Graph& graph, std::span<const std::string> names) {
  Values values;
  for (const std::string& name : names) {
    Value* value = value_called(graph, name);
    if (std::ranges::count(values, value) > 0) usage_error("'{}' is listed twice", printable(name));
    values.push_back(value);
  }
  return values;
}

}  // namespace

std::shared_ptr<Graph> extract_subgraph(const Graph& graph, std::span<const std::string> from,
                                        std::span<const std::string> to) {
  const Values cuts = values_called(graph, from);
  const Values outputs =
      to.empty() ? Values(graph.public_outputs().begin(), graph.public_outputs().end()) : values_called(graph, to);
  std::vector<Port> ports = to.empty() ? graph.output_ports() : std::vector<Port>{};
  for (const std::string& name : to) ports.push_back({name});

  SubgraphCopier copier(graph, cuts, outputs);
  for (size_t i = 0; i < graph.input_ports().size(); ++i) {
    Value* input = graph.inputs()[i];
    if (copier.needs(input) && std::ranges::count(cuts, input) == 0) copier.add_input(input, graph.input_ports()[i]);
  }
  for (size_t i = 0; i < cuts.size(); ++i) {
    if (!copier.needs(cuts[i])) {
      throw Error(ErrorKind::Usage, fmt::format("no output depends on '{}'", printable(from[i])),
                  "--from names values that come before those of --to");
    }
    copier.add_input(cuts[i], {from[i]});
  }
  return copier.finish(outputs, ports);
}

}  // namespace sprat
