#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/attributes.h"
#include "ir/tensor.h"

namespace sprat {

class Graph;
class Node;
struct Operands;
struct Traits;

// Where a node came from. Any part may be empty.
struct Origin {
  std::string name;       // "conv2d_3"
  std::string operation;  // "aten.conv2d"
  std::string module;     // "features.1.conv"
  std::string location;   // "model.py:88"
};

// The one user of a graph's outputs, so that they count as uses. It is not among Graph::nodes().
struct Return {
  SPRAT_OPERATOR()
};

struct Use {
  Node* user;
  size_t index;
};

// A graph input, a constant, or one result of a node.
class Value {
 public:
  const Type& type() const { return type_; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return type_.rank(); }
  // Not for constants: a rewrite makes a new one.
  void set_type(Type type);

  // From the source where there is one. It may be empty or repeat, except on graph inputs.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  // Unique in the graph and below Graph::value_limit(), for side tables. Graph::tidy renumbers.
  size_t id() const { return id_; }

  Node* producer() const { return producer_; }
  size_t result_index() const { return result_index_; }
  template <class T>
  Node* producer_if() const;
  const Tensor* constant() const { return constant_.get(); }
  bool is_graph_input() const { return producer_ == nullptr && !constant_; }
  bool is_graph_output() const;

  // Copy the list before changing the users.
  const std::vector<Use>& uses() const { return uses_; }
  // The user if there is exactly one use, else null. It may be the Return node.
  Node* only_user() const { return uses_.size() == 1 ? uses_[0].user : nullptr; }

 private:
  friend class Graph;
  friend class Node;
  Value() = default;

  // These fill two cache lines.
  Type type_;
  std::string name_;
  uint32_t id_ = 0;
  uint32_t result_index_ = 0;
  Node* producer_ = nullptr;
  std::unique_ptr<const Tensor> constant_;
  std::vector<Use> uses_;
};

using Values = std::vector<Value*>;
// Bodies see nothing outside themselves. Each belongs to one node: clone it for another.
using Bodies = std::vector<std::shared_ptr<Graph>>;

class Node {
 public:
  const Attributes& attributes() const { return attributes_; }
  const Operator& op() const { return attributes_.op(); }
  std::string_view op_name() const { return attributes_.name(); }
  Traits traits() const;
  template <class T>
  bool is() const {
    return attributes_.is<T>();
  }
  template <class T>
  const T& as() const {
    return attributes_.as<T>();
  }
  template <class T>
  const T* get_if() const {
    return attributes_.get_if<T>();
  }

  // An optional input that is absent, or past the end, is null.
  const Values& inputs() const { return inputs_; }
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  const Values& results() const { return results_; }
  Value* result(size_t index = 0) const { return results_.at(index); }
  const Bodies& bodies() const { return bodies_; }
  Operands operands() const;

  // These leave the result types as they are.
  void set_input(size_t index, Value* value);
  void set_inputs(Values values);
  void set_attributes(Attributes attributes) { attributes_ = std::move(attributes); }

  const Origin& origin() const;
  const std::shared_ptr<const Origin>& shared_origin() const { return origin_; }
  void set_origin(std::shared_ptr<const Origin> origin) { origin_ = std::move(origin); }
  // The source node's name, or else the first result's.
  std::string name() const;
  // For messages: "conv 'features.0' (model.py:88)".
  std::string describe() const;

  Graph& graph() const { return *graph_; }
  // Unique in the graph and below Graph::node_limit(). After Graph::tidy it is the node's place in the order.
  size_t id() const { return id_; }
  // An erased node stays readable, without inputs, until Graph::tidy.
  bool is_erased() const { return erased_; }
  // The next in order; the Return node after the last.
  Node* next() const;

 private:
  friend class Graph;
  explicit Node(Attributes attributes) : attributes_(std::move(attributes)) {}

  Attributes attributes_;
  Values inputs_;
  std::vector<size_t> use_places_;  // where each input lists this node, so that removing a use takes constant time
  Values results_;
  Bodies bodies_;
  std::shared_ptr<const Origin> origin_;
  Graph* graph_ = nullptr;
  size_t id_ = 0;
  bool erased_ = false;
};

template <class T>
Node* Value::producer_if() const {
  return producer_ != nullptr && producer_->is<T>() ? producer_ : nullptr;
}

// How the outside calls an input or output.
struct Port {
  std::string name;
  std::string signature_name;  // where the source has one
};

// A value that lasts from one run to the next. Signatures share the states that have the same name.
struct State {
  std::string name;
  Tensor initial;
};

// A pure function. With k states, the last k inputs are their old values and the last k outputs their new ones.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // For a top-level graph, its signature's name.
  std::string name;

  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return return_->inputs(); }
  // The ones that callers see: all but the states. Ports stand in the same order.
  std::span<Value* const> public_inputs() const { return {inputs_.data(), input_ports_.size()}; }
  std::span<Value* const> public_outputs() const { return {outputs().data(), output_ports_.size()}; }
  const std::vector<Port>& input_ports() const { return input_ports_; }
  const std::vector<Port>& output_ports() const { return output_ports_; }
  const std::vector<State>& states() const { return states_; }

  Value* add_input(Port port, Type type);
  void add_output(Port port, Value* value);
  // Returns the old value, which is also the new one until set_next_state.
  Value* add_state(State state);
  void set_next_state(size_t state, Value* value) { set_output(output_ports_.size() + state, value); }
  void set_state_initial(size_t state, Tensor initial) { states_.at(state).initial = std::move(initial); }
  void set_output(size_t index, Value* value) { return_->set_input(index, value); }
  void set_input_port(size_t index, Port port);
  void set_output_port(size_t index, Port port) { output_ports_.at(index) = std::move(port); }
  // The input must have no uses.
  void remove_input(size_t index);
  void remove_output(size_t index);
  // Turns every state into a public input, under the state's name, and a public output named "<name>_next".
  void expose_states();

  Value* add_constant(Tensor tensor, std::string name = {});
  // Takes the result types on trust; Builder infers them. With a null `before`, the node goes last.
  Node* add_node(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies = {},
                 Node* before = nullptr);
  // The node's results must have no uses.
  void erase(Node& node);
  void replace_all_uses(Value& from, Value& to);

  // A snapshot. Producers come before users, except that edits may break the order until tidy().
  std::vector<Node*> nodes() const;
  size_t node_count() const { return node_count_; }
  bool may_have_bodies() const { return may_have_bodies_; }
  Node& return_node() const { return *return_; }
  // It may be erased.
  Node& node_with_id(size_t id) const { return *nodes_[id]; }
  size_t node_limit() const { return nodes_.size(); }
  size_t value_limit() const { return values_.size(); }

  // Restores the order, moving as little as it can, frees erased nodes and unused constants, and renumbers.
  // Throws Malformed on a cycle.
  void tidy();
  // Erases the nodes that no output depends on, then tidies. Returns how many went.
  size_t remove_dead_nodes();

  // Constants share their data with the original.
  std::shared_ptr<Graph> clone() const;

 private:
  friend class Node;

  // A node's place in the order. The list is kept apart from the nodes, so that following it fetches none of them.
  struct Link {
    uint32_t previous = 0;
    uint32_t next = 0;
  };

  Value* new_value(Type type);
  uint32_t link_of(const Node& node) const;
  Node* node_at(uint32_t link) const;
  void insert_link(uint32_t before);
  std::vector<Node*> sorted_nodes() const;
  void free_erased_nodes();

  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<Value>> values_;
  std::unique_ptr<Node> return_;
  std::vector<Link> links_ = {{}};  // a ring: the Return node's link, then the others' by id
  size_t node_count_ = 0;
  Values inputs_;
  std::vector<Port> input_ports_;
  std::vector<Port> output_ports_;
  std::vector<State> states_;
  bool may_have_bodies_ = false;  // spares a walk to look for them
};

// The graph and all the bodies inside it, innermost first.
std::vector<Graph*> with_bodies(Graph& graph);
std::vector<const Graph*> with_bodies(const Graph& graph);

}  // namespace sprat
