#include "ir/builder.h"

#include "ir/declared_storage.h"
#include "ir/operator.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {

Value* Builder::add(Attributes attributes, Values inputs) {
  return add_many_as({}, std::move(attributes), std::move(inputs)).at(0);
}

Value* Builder::add_as(const Type& storage, Attributes attributes, Values inputs) {
  return add_many_as({&storage, 1}, std::move(attributes), std::move(inputs)).at(0);
}

Values Builder::add_many(Attributes attributes, Values inputs, Bodies bodies) {
  return add_many_as({}, std::move(attributes), std::move(inputs), std::move(bodies));
}

Values Builder::add_many_as(std::span<const Type> storages, Attributes attributes, Values inputs, Bodies bodies) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  Operands operands = {.bodies = bodies};
  for (const Value* input : inputs) operands.types.push_back(input != nullptr ? &input->type() : nullptr);
  std::vector<Type> results = infer_types(attributes, operands);

  if (!storages.empty() && storages.size() != results.size()) {
    malformed("{} has {}, not {}", attributes.name(), counted(std::ssize(results), "result"), storages.size());
  }
  for (size_t i = 0; i < storages.size(); ++i) results[i] = with_declared_storage(attributes, results[i], storages[i]);
  return create(std::move(attributes), std::move(inputs), std::move(results), std::move(bodies));
}

Values Builder::create(Attributes attributes, Values inputs, std::vector<Type> results, Bodies bodies) {
  Node* node =
      graph_->add_node(std::move(attributes), std::move(inputs), std::move(results), std::move(bodies), before_);
  node->set_origin(origin_);
  return node->results();
}

Values Builder::inline_graph(const Graph& body, const Values& arguments) {
  if (arguments.size() != body.inputs().size()) {
    malformed("a subgraph takes {}, not {}", counted(std::ssize(body.inputs()), "input"), arguments.size());
  }
  Values twins(body.value_limit());
  for (size_t i = 0; i < arguments.size(); ++i) twins[body.inputs()[i]->id()] = arguments[i];
  const auto twins_of = [&](Values values) {
    for (Value*& value : values) {
      if (value == nullptr) continue;
      if (twins[value->id()] == nullptr) {
        if (value->constant() == nullptr) internal_error("a subgraph's nodes are out of order");
        twins[value->id()] = constant(*value->constant(), value->name());
      }
      value = twins[value->id()];
    }
    return values;
  };

  const std::shared_ptr<const Origin> outer_origin = origin_;
  for (const Node* node : body.nodes()) {
    origin_ = node->shared_origin() ? node->shared_origin() : outer_origin;
    std::vector<Type> storages;
    for (const Value* result : node->results()) storages.push_back(result->type());
    Bodies bodies;
    for (const auto& inner : node->bodies()) bodies.push_back(inner->clone());
    const Values results = add_many_as(storages, node->attributes(), twins_of(node->inputs()), std::move(bodies));
    for (size_t i = 0; i < results.size(); ++i) {
      twins[node->result(i)->id()] = results[i];
      if (results[i]->name().empty()) results[i]->set_name(node->result(i)->name());
    }
  }
  origin_ = outer_origin;
  return twins_of(body.outputs());
}

}  // namespace sprat
