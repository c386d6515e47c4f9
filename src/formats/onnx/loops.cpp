#include "formats/onnx/loops.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/control.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace sprat::onnx {
namespace {

Value* add_subgraph_input(Graph& graph, const Type& type) {
  return graph.add_input({fmt::format("in{}", graph.inputs().size())}, type);
}

bool is_constant_true(const Value* flag) {
  return flag == nullptr || (flag->constant() != nullptr && flag->constant()->real_at(0) != 0);
}

// Makes the sizes that a step changes unknown. Returns whether there were any.
bool widen_to_fit(Type& carried, const Type& next) {
  if (carried.element != next.element) malformed("a step turns {} into {}", carried.to_string(), next.to_string());
  if (carried.rank() != next.rank()) unsupported("a step turns {} into {}", carried.to_string(), next.to_string());
  const Shape before = carried.shape;
  for (int64_t axis = 0; axis < next.rank(); ++axis) {
    if (carried.shape[axis] != next.shape[axis]) carried.shape[axis] = Dim::unknown();
  }
  return carried.shape != before;
}

// From (iteration, carried..., arguments...) to (go on, carried..., scanned...).
std::shared_ptr<Graph> settled_body(const Builder& outer, const LoopInputs& inputs, const LoopBody& body) {
  std::vector<Type> types;
  for (const Value* value : inputs.carried) types.push_back(value->type());
  while (true) {
    auto graph = std::make_shared<Graph>();
    FoldingBuilder b(*graph);
    b.set_origin(outer.origin());
    Value* iteration = add_subgraph_input(*graph, {ElementType::I64});
    Values carried;
    Values fixed;
    for (const Type& type : types) carried.push_back(add_subgraph_input(*graph, type));
    for (const Value* value : inputs.fixed) fixed.push_back(capture(b, *value));

    const LoopStep step = body(b, iteration, carried, fixed);
    bool widened = false;
    for (size_t i = 0; i < types.size(); ++i) widened |= widen_to_fit(types[i], step.carried.at(i)->type());
    if (widened) continue;

    Values outputs = {step.go_on != nullptr ? build::reshape(b, step.go_on, {})
                                            : build::filled(b, {ElementType::Bool}, 1)};
    outputs.insert(outputs.end(), step.carried.begin(), step.carried.end());
    outputs.insert(outputs.end(), step.scanned.begin(), step.scanned.end());
    finish_subgraph(*graph, outputs);
    return graph;
  }
}

// The While carries, in order: the body's inputs, a stack for each scanned value, the trip count and the condition.
// Of the last two it carries only what is not known.
class LoopAssembly {
 public:
  LoopAssembly(Builder& b, const LoopInputs& inputs, const LoopBody& body)
      : b_(b), body_(settled_body(b, inputs, body)), carried_(inputs.carried.size()), trips_(inputs.trips) {
    if (trips_ != nullptr && trips_->constant() != nullptr && trips_->constant()->real_at(0) >= INT32_MAX) {
      trips_ = nullptr;  // how exporters say that there is no limit
    }
    has_condition_ = !is_constant_true(inputs.go_on) || !is_constant_true(body_->outputs()[0]);
    if (trips_ == nullptr && !has_condition_) unsupported("the loop never ends");
    const std::optional<Shape> count = has_condition_ ? std::nullopt : known_dims(*trips_);
    if (count) length_ = count->at(0).is_number() ? std::max<int64_t>(count->at(0).number(), 0) : count->at(0);

    initial_ = {build::filled(b, {ElementType::I64}, 0)};
    initial_.insert(initial_.end(), inputs.carried.begin(), inputs.carried.end());
    for (Value* argument : passed_as_arguments(inputs.fixed)) initial_.push_back(argument);
    for (const Value* input : body_->inputs()) types_.push_back(input->type());
    for (size_t i = 1 + carried_; i < body_->outputs().size(); ++i) carry_stack(body_->outputs()[i]->type());
    stacks_end_ = initial_.size();
    if (trips_ != nullptr && trips_->constant() == nullptr) carry(trips_);
    if (has_condition_) carry(inputs.go_on != nullptr ? inputs.go_on : build::filled(b, {ElementType::Bool}, 1));
  }

  Values add() {
    const Values last = b_.add_many(While{}, initial_, {condition(), step()});
    Values results(last.begin() + 1, last.begin() + 1 + static_cast<int64_t>(carried_));
    for (size_t i = body_->inputs().size(); i < stacks_end_; ++i) {
      results.push_back(length_.is_unknown() ? build::slice(b_, last[i], 0, 1, Dim::unknown()) : last[i]);
    }
    return results;
  }

 private:
  void carry(Value* value) {
    initial_.push_back(value);
    types_.push_back(value->type());
  }

  // A stack of known length is filled in place; any other grows from a spare row, as LiteRT cannot carry an
  // empty tensor.
  void carry_stack(Type type) {
    if (any_unknown(type.shape)) unsupported("it gathers values whose shape is only known at run time");
    type.shape.insert(type.shape.begin(), length_.is_unknown() ? Dim(1) : length_);
    carry(build::filled(b_, type, 0));
    types_.back().shape[0] = length_;
  }

  std::shared_ptr<Graph> empty_body() const {
    auto graph = std::make_shared<Graph>();
    for (const Type& type : types_) add_subgraph_input(*graph, type);
    return graph;
  }

  std::shared_ptr<Graph> condition() const {
    std::shared_ptr<Graph> graph = empty_body();
    Builder b(*graph);
    b.set_origin(b_.origin());
    const Values& in = graph->inputs();
    Value* go_on = has_condition_ ? in.back() : nullptr;
    if (trips_ != nullptr) {
      Value* limit = trips_->constant() != nullptr ? b.constant(*trips_->constant()) : in[stacks_end_];
      Value* in_range = build::binary(b, BinaryKind::Less, in[0], limit);
      go_on = go_on != nullptr ? build::binary(b, BinaryKind::And, go_on, in_range) : in_range;
    }
    finish_subgraph(*graph, {go_on});
    return graph;
  }

  Value* stacked(Builder& b, Value* stack, Value* value, Value* iteration) const {
    Value* row = build::unsqueeze(b, value, {0});
    if (length_.is_unknown()) return build::concat(b, {stack, row}, 0);
    Values starts = {build::reshape(b, build::cast(b, iteration, ElementType::I32), {1})};
    if (value->rank() > 0) starts.push_back(build::ints(b, Ints(value->rank()), ElementType::I32));
    return b.add(UpdateSlice{}, {stack, row, build::concat(b, starts, 0)});
  }

  std::shared_ptr<Graph> step() const {
    std::shared_ptr<Graph> graph = empty_body();
    Builder b(*graph);
    b.set_origin(b_.origin());
    Values next = graph->inputs();
    const size_t first_stack = body_->inputs().size();
    const Values results = b.inline_graph(*body_, {next.begin(), next.begin() + static_cast<int64_t>(first_stack)});
    std::copy_n(results.begin() + 1, carried_, next.begin() + 1);
    for (size_t i = first_stack; i < stacks_end_; ++i) {
      next[i] = stacked(b, next[i], results[1 + carried_ + i - first_stack], next[0]);
    }
    if (has_condition_) next.back() = results[0];
    next[0] = build::binary(b, BinaryKind::Add, next[0], 1.0);
    finish_subgraph(*graph, next);
    return graph;
  }

  Builder& b_;
  std::shared_ptr<Graph> body_;
  size_t carried_;
  Value* trips_;
  bool has_condition_ = false;
  Dim length_ = Dim::unknown();
  Values initial_;
  std::vector<Type> types_;
  size_t stacks_end_ = 0;
};

}  // namespace

Value* copy_if_known(Builder& builder, const Value& value) {
  if (value.constant() != nullptr) return builder.constant(*value.constant(), value.name());
  const Node* sizes = value.producer_if<DimValues>();
  return sizes != nullptr ? builder.add(sizes->attributes(), {}) : nullptr;
}

Value* capture(Builder& inner, const Value& outer) {
  Value* copy = copy_if_known(inner, outer);
  return copy != nullptr ? copy : add_subgraph_input(inner.graph(), outer.type());
}

Values passed_as_arguments(Values outer) {
  std::erase_if(outer, [](const Value* value) {
    return value->constant() != nullptr || value->producer_if<DimValues>() != nullptr;
  });
  return outer;
}

void finish_subgraph(Graph& graph, const Values& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) graph.add_output({fmt::format("out{}", i)}, outputs[i]);
  graph.remove_dead_nodes();
}

Values add_loop(Builder& b, const LoopInputs& inputs, const LoopBody& body) {
  return LoopAssembly(b, inputs, body).add();
}

}  // namespace sprat::onnx
