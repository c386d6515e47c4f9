#include <algorithm>

#include "ir/graph.h"
#include "ir/operator.h"
#include "support/error.h"

namespace sprat {

void Value::set_type(Type type) {
  if (constant_) internal_error("the type of the constant '{}' cannot change", name_);
  type.validate();
  type_ = std::move(type);
}

bool Value::is_graph_output() const {
  return std::ranges::any_of(uses_, [](const Use& use) { return use.user->is<Return>(); });
}

Node* Node::next() const { return graph_->node_at(graph_->links_[graph_->link_of(*this)].next); }

Traits Node::traits() const { return op().traits(attributes_); }

Operands Node::operands() const {
  Operands operands = {.bodies = bodies_};
  operands.types.reserve(inputs_.size());
  for (const Value* input : inputs_) operands.types.push_back(input != nullptr ? &input->type() : nullptr);
  return operands;
}

void Node::set_input(size_t index, Value* value) {
  if (index >= inputs_.size()) {
    inputs_.resize(index + 1);
    use_places_.resize(index + 1);
  }
  if (Value* old = inputs_[index]) {
    const Use last = old->uses_.back();
    old->uses_[use_places_[index]] = last;
    last.user->use_places_[last.index] = use_places_[index];
    old->uses_.pop_back();
  }
  inputs_[index] = value;
  if (value != nullptr) {
    use_places_[index] = value->uses_.size();
    value->uses_.push_back({this, index});
  }
}

void Node::set_inputs(Values values) {  // NOLINT(performance-unnecessary-value-param): it may be inputs() itself
  for (size_t index = inputs_.size(); index-- > 0;) set_input(index, nullptr);
  inputs_.assign(values.size(), nullptr);
  use_places_.assign(values.size(), 0);
  for (size_t index = 0; index < values.size(); ++index) set_input(index, values[index]);
}

const Origin& Node::origin() const {
  static const Origin nowhere;
  return origin_ ? *origin_ : nowhere;
}

std::string Node::name() const {
  if (!origin().name.empty()) return origin().name;
  return results_.empty() ? "" : results_[0]->name();
}

std::string Node::describe() const {
  std::string text(op_name());
  const std::string label = origin().module.empty() ? name() : origin().module;
  if (!label.empty()) text += fmt::format(" '{}'", label);
  if (!origin().location.empty()) text += fmt::format(" ({})", origin().location);
  return text;
}

}  // namespace sprat
