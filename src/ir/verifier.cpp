#include "ir/verifier.h"

#include <algorithm>

#include "ir/declared_storage.h"
#include "ir/operator.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

bool shapes_may_agree(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, may_be_equal); }

void verify_result_types(const Node& node) {
  const std::vector<Type> inferred = infer_types(node.attributes(), node.operands());
  if (inferred.size() != node.results().size()) {
    malformed("has {}, not {}", counted(std::ssize(node.results()), "result"), inferred.size());
  }
  for (size_t i = 0; i < inferred.size(); ++i) {
    const Type& declared = node.result(i)->type();
    if (!shapes_may_agree(declared.shape, inferred[i].shape)) {
      malformed("its result has shape {}, but its inputs give {}", to_string(declared.shape),
                to_string(inferred[i].shape));
    }
    with_declared_storage(node.attributes(), inferred[i], declared);
    if (node.op().scales(node.attributes()).kind == ScaleRule::Kind::Same && !same_storage(declared, inferred[i])) {
      malformed("its result is {}, but must keep its input's scale, as in {}", declared.to_string(),
                inferred[i].to_string());
    }
  }
}

void verify_states(const Graph& graph) {
  const size_t count = graph.states().size();
  if (graph.inputs().size() != graph.input_ports().size() + count ||
      graph.outputs().size() != graph.output_ports().size() + count) {
    malformed("the graph's ports do not match its inputs and outputs");
  }
  for (size_t i = 0; i < count; ++i) {
    const State& state = graph.states()[i];
    const Type& old_type = graph.inputs()[graph.input_ports().size() + i]->type();
    const Type& new_type = graph.outputs()[graph.output_ports().size() + i]->type();
    for (const Type* type : {&state.initial.type(), &new_type}) {
      if (!same_storage(old_type, *type) || !shapes_may_agree(old_type.shape, type->shape)) {
        malformed("the state '{}' is both {} and {}", state.name, old_type.to_string(), type->to_string());
      }
    }
  }
}

// Follows the nodes in order, and checks that each reads only what is there by then.
class DefinitionCheck {
 public:
  explicit DefinitionCheck(const Graph& graph) : defined_(graph.value_limit()), reads_(graph.value_limit()) {
    define(graph.inputs());
  }

  void define(const Values& values) {
    for (const Value* value : values) {
      if (value->id() >= defined_.size() || defined_[value->id()] != nullptr) malformed("a value is defined twice");
      defined_[value->id()] = value;
    }
  }

  void read(const Values& values) {
    for (Value* value : values) {
      if (value == nullptr) continue;
      const bool in_range = value->id() < defined_.size();
      if (in_range && value->constant() != nullptr && defined_[value->id()] == nullptr) define({value});
      if (!in_range || defined_[value->id()] != value) {
        malformed("reads '{}', which is defined later or in another graph", value->name());
      }
      ++reads_[value->id()];
    }
  }

  void verify_use_lists() const {
    for (const Value* value : defined_) {
      if (value == nullptr) continue;
      const auto is_true = [&](const Use& use) { return use.user->input(use.index) == value; };
      if (value->uses().size() != reads_[value->id()] || !std::ranges::all_of(value->uses(), is_true)) {
        malformed("the list of uses of '{}' is wrong", value->name());
      }
    }
  }

 private:
  std::vector<const Value*> defined_;
  std::vector<size_t> reads_;
};

}  // namespace

void verify(const Graph& graph) {
  DefinitionCheck definitions(graph);
  for (const Node* node : graph.nodes()) {
    try {
      definitions.read(node->inputs());
      definitions.define(node->results());
      for (const auto& body : node->bodies()) {
        if (!body->states().empty()) malformed("a subgraph cannot have state of its own");
        verify(*body);
      }
      verify_result_types(*node);
    } catch (const Error& error) {
      throw error.within(node->describe());
    }
  }
  if (std::ranges::count(graph.outputs(), nullptr) > 0) malformed("an output of the graph is missing");
  definitions.read(graph.outputs());
  definitions.verify_use_lists();
  verify_states(graph);
}

void verify(const Model& model) {
  if (model.graphs.empty()) malformed("the model has no graph");
  for (const auto& graph : model.graphs) verify(*graph);
}

}  // namespace sprat
