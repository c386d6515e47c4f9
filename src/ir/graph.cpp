#include "ir/graph.h"

#include <algorithm>

#include "ir/operator.h"
#include "ir/prefetch.h"
#include "support/error.h"

namespace sprat {

Graph::Graph() : return_(new Node(Return{})) { return_->graph_ = this; }

Graph::~Graph() = default;

Value* Graph::new_value(Type type) {
  type.validate();
  Value* value = values_.emplace_back(new Value).get();
  value->type_ = std::move(type);
  value->id_ = static_cast<uint32_t>(values_.size() - 1);
  return value;
}

Value* Graph::add_input(Port port, Type type) {
  Value* value = new_value(std::move(type));
  value->name_ = port.name;
  inputs_.insert(inputs_.begin() + std::ssize(input_ports_), value);
  input_ports_.push_back(std::move(port));
  return value;
}

void Graph::add_output(Port port, Value* value) {
  if (states_.empty()) {
    return_->set_input(output_ports_.size(), value);
  } else {
    Values all = outputs();
    all.insert(all.begin() + std::ssize(output_ports_), value);
    return_->set_inputs(std::move(all));
  }
  output_ports_.push_back(std::move(port));
}

Value* Graph::add_state(State state) {
  Value* value = new_value(state.initial.type());
  value->name_ = state.name;
  inputs_.push_back(value);
  return_->set_input(outputs().size(), value);
  states_.push_back(std::move(state));
  return value;
}

void Graph::set_input_port(size_t index, Port port) {
  inputs_.at(index)->name_ = port.name;
  input_ports_.at(index) = std::move(port);
}

void Graph::remove_input(size_t index) {
  if (index >= input_ports_.size() || !inputs_[index]->uses().empty())
    internal_error("input {} cannot be removed", index);
  inputs_.erase(inputs_.begin() + static_cast<ptrdiff_t>(index));
  input_ports_.erase(input_ports_.begin() + static_cast<ptrdiff_t>(index));
}

void Graph::remove_output(size_t index) {
  if (index >= output_ports_.size()) internal_error("output {} cannot be removed", index);
  Values all = outputs();
  all.erase(all.begin() + static_cast<ptrdiff_t>(index));
  return_->set_inputs(std::move(all));
  output_ports_.erase(output_ports_.begin() + static_cast<ptrdiff_t>(index));
}

void Graph::expose_states() {
  for (const State& state : states_) {
    input_ports_.push_back({state.name});
    output_ports_.push_back({state.name + "_next"});
  }
  states_.clear();
}

Value* Graph::add_constant(Tensor tensor, std::string label) {
  Value* value = new_value(tensor.type());
  value->constant_ = std::make_unique<const Tensor>(std::move(tensor));
  value->name_ = std::move(label);
  return value;
}

uint32_t Graph::link_of(const Node& node) const {
  return &node == return_.get() ? 0 : static_cast<uint32_t>(node.id_ + 1);
}

Node* Graph::node_at(uint32_t link) const { return link == 0 ? return_.get() : nodes_[link - 1].get(); }

// For the newest node.
void Graph::insert_link(uint32_t before) {
  const auto link = static_cast<uint32_t>(links_.size());
  links_.push_back({links_[before].previous, before});
  links_[links_[link].previous].next = link;
  links_[before].previous = link;
}

Node* Graph::add_node(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies, Node* before) {
  for (const Type& type : results) type.validate();
  Node* node = nodes_.emplace_back(new Node(std::move(attributes))).get();
  node->graph_ = this;
  node->id_ = nodes_.size() - 1;
  return_->id_ = nodes_.size();
  may_have_bodies_ = may_have_bodies_ || !bodies.empty();
  node->bodies_ = std::move(bodies);
  node->set_inputs(std::move(inputs));
  for (Type& type : results) {
    Value* result = new_value(std::move(type));
    result->producer_ = node;
    result->result_index_ = static_cast<uint32_t>(node->results_.size());
    node->results_.push_back(result);
  }
  // An erased node remembers what came after it.
  while (before != nullptr && before->erased_) before = before->next();
  insert_link(link_of(before != nullptr ? *before : *return_));
  ++node_count_;
  return node;
}

void Graph::erase(Node& node) {
  if (node.erased_) return;
  for (const Value* result : node.results_) {
    if (!result->uses().empty()) internal_error("{} is erased while its result is in use", node.describe());
  }
  node.set_inputs({});
  // Freed now, these are still in the cache for the next node to use.
  node.inputs_ = Values();
  node.use_places_ = std::vector<size_t>();
  const Link link = links_[link_of(node)];
  links_[link.previous].next = link.next;
  links_[link.next].previous = link.previous;
  node.erased_ = true;
  --node_count_;
}

void Graph::replace_all_uses(Value& from, Value& to) {
  if (&from == &to) return;
  for (const Use& use : std::vector(from.uses())) use.user->set_input(use.index, &to);
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> all;
  all.reserve(node_count_);
  for (uint32_t link = links_[0].next; link != 0; link = links_[link].next) all.push_back(node_at(link));
  return all;
}

// Depth first, with a stack of our own, since a chain may be longer than the call stack allows.
std::vector<Node*> Graph::sorted_nodes() const {
  enum Mark : uint8_t { kUnseen, kOpen, kPlaced };
  std::vector<Mark> marks(nodes_.size(), kUnseen);
  std::vector<Node*> order;
  std::vector<std::pair<Node*, size_t>> path;
  const std::vector<Node*> roots = nodes();
  for (size_t place = 0; Node * root : roots) {
    prefetch_after(roots, place++);
    if (marks[root->id_] == kUnseen) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [node, next_input] = path.back();
      marks[node->id_] = kOpen;
      if (next_input == node->inputs_.size()) {
        marks[node->id_] = kPlaced;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const Value* input = node->inputs_[next_input++];
      Node* producer = input != nullptr ? input->producer_ : nullptr;
      if (producer == nullptr || marks[producer->id_] == kPlaced) continue;
      if (producer->erased_) internal_error("{} reads the erased {}", node->describe(), producer->describe());
      if (marks[producer->id_] == kOpen) malformed("the graph has a cycle through {}", producer->describe());
      path.emplace_back(producer, 0);
    }
  }
  return order;
}

void Graph::tidy() {
  const std::vector<Node*> order = sorted_nodes();
  std::vector<std::unique_ptr<Node>> kept_nodes;
  std::vector<std::unique_ptr<Value>> kept_values;
  kept_nodes.reserve(order.size());
  kept_values.reserve(values_.size());
  const auto keep = [&](const Values& values) {
    for (Value* value : values) {
      if (value == nullptr || (value->id_ < kept_values.size() && kept_values[value->id_].get() == value)) continue;
      kept_values.push_back(std::move(values_[value->id_]));
      value->id_ = static_cast<uint32_t>(kept_values.size() - 1);
    }
  };

  keep(inputs_);
  links_.assign(1, {});
  for (Node* node : order) {
    prefetch_after(order, kept_nodes.size());
    keep(node->inputs_);
    keep(node->results_);
    kept_nodes.push_back(std::move(nodes_[node->id_]));
    node->id_ = kept_nodes.size() - 1;
    insert_link(0);
  }
  keep(outputs());
  free_erased_nodes();
  nodes_ = std::move(kept_nodes);
  return_->id_ = nodes_.size();
  values_ = std::move(kept_values);
}

// They are what tidy() has left in nodes_.
void Graph::free_erased_nodes() {
  std::vector<Node*> erased;
  for (const auto& node : nodes_) {
    if (node != nullptr) erased.push_back(node.get());
  }
  for (size_t place = 0; place < erased.size(); ++place) {
    prefetch_after(erased, place);
    for (const Value* result : erased[place]->results_) values_[result->id_].reset();
    nodes_[erased[place]->id_].reset();
  }
}

size_t Graph::remove_dead_nodes() {
  const size_t before = node_count_;
  const std::vector<Node*> order = sorted_nodes();
  const auto is_unused = [](const Value* result) { return result->uses().empty(); };
  for (size_t i = order.size(); i-- > 0;) {
    if (std::ranges::all_of(order[i]->results_, is_unused) && !order[i]->traits().has_effects) erase(*order[i]);
  }
  tidy();
  return before - node_count_;
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  copy->name = name;
  copy->input_ports_ = input_ports_;
  copy->output_ports_ = output_ports_;
  copy->states_ = states_;

  Values twins(values_.size());
  const auto twins_of = [&](Values values) {
    for (Value*& value : values) {
      if (value == nullptr) continue;
      if (twins[value->id_] == nullptr) twins[value->id_] = copy->add_constant(*value->constant_, value->name_);
      value = twins[value->id_];
    }
    return values;
  };
  for (const Value* input : inputs_) {
    twins[input->id_] = copy->inputs_.emplace_back(copy->new_value(input->type_));
    twins[input->id_]->name_ = input->name_;
  }
  for (const Node* node : sorted_nodes()) {
    std::vector<Type> types;
    for (const Value* result : node->results_) types.push_back(result->type_);
    Bodies bodies;
    for (const auto& body : node->bodies_) bodies.push_back(body->clone());
    Node* twin = copy->add_node(node->attributes_, twins_of(node->inputs_), std::move(types), std::move(bodies));
    twin->origin_ = node->origin_;
    for (const Value* result : node->results_) {
      twins[result->id_] = twin->results_[result->result_index_];
      twins[result->id_]->name_ = result->name_;
    }
  }
  copy->return_->set_inputs(twins_of(outputs()));
  return copy;
}

std::vector<Graph*> with_bodies(Graph& graph) {
  if (!graph.may_have_bodies()) return {&graph};
  std::vector<Graph*> all;
  for (const Node* node : graph.nodes()) {
    for (const auto& body : node->bodies()) {
      for (Graph* inner : with_bodies(*body)) all.push_back(inner);
    }
  }
  all.push_back(&graph);
  return all;
}

std::vector<const Graph*> with_bodies(const Graph& graph) {
  const std::vector<Graph*> all = with_bodies(const_cast<Graph&>(graph));
  return {all.begin(), all.end()};
}

}  // namespace sprat
