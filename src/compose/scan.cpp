#include "compose/scan.h"

#include <algorithm>

#include "ops/build.h"
#include "ops/control.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "support/error.h"

namespace sprat::build {
namespace {

std::shared_ptr<Graph> graph_taking(const Values& values) {
  auto graph = std::make_shared<Graph>();
  for (const Value* value : values) graph->add_input({fmt::format("in{}", graph->inputs().size())}, value->type());
  return graph;
}

}  // namespace

Values counted_loop(Builder& b, const Dim& count, const Values& states, const Values& operands, const LoopStep& step) {
  // The loop carries the index, the count, the states, and then the operands that are not constant.
  Values carried = {dims(b, {0}, ElementType::I32, true), dims(b, {count}, ElementType::I32, true)};
  carried.insert(carried.end(), states.begin(), states.end());
  const auto states_end = std::ssize(carried);
  for (Value* operand : operands) {
    if (operand != nullptr && operand->constant() == nullptr) carried.push_back(operand);
  }

  const std::shared_ptr<Graph> condition = graph_taking(carried);
  Builder test(*condition);
  test.set_origin(b.origin());
  condition->add_output({"more"}, binary(test, BinaryKind::Less, condition->inputs()[0], condition->inputs()[1]));

  const std::shared_ptr<Graph> body = graph_taking(carried);
  FoldingBuilder inside(*body);
  inside.set_origin(b.origin());
  Values next = body->inputs();
  Values inner_operands;
  auto place = states_end;
  for (const Value* operand : operands) {
    if (operand == nullptr || operand->constant() == nullptr) {
      inner_operands.push_back(operand != nullptr ? next[place++] : nullptr);
    } else {
      inner_operands.push_back(inside.constant(*operand->constant(), operand->name()));
    }
  }
  const Values stepped = step(inside, next[0], {next.begin() + 2, next.begin() + states_end}, inner_operands);
  std::ranges::copy(stepped, next.begin() + 2);
  next[0] = binary(inside, BinaryKind::Add, next[0], 1);
  for (Value* value : next) body->add_output({fmt::format("out{}", body->outputs().size())}, value);

  const Values last = b.add_many(While{}, carried, {condition, body});
  return {last.begin() + 2, last.begin() + states_end};
}

Values scan(Builder& b, Value* x, const Values& states, const Values& operands, bool reverse, const LoopStep& step) {
  const Dim steps = x->shape()[1];
  if (steps == 1) {
    Values results = step(b, squeeze(b, x, {1}), states, operands);
    results.insert(results.begin(), unsqueeze(b, results[0], {1}));
    return results;
  }

  const Type sequence = states[0]->type().with_shape({states[0]->shape()[0], steps, states[0]->shape()[1]});
  Values all_states = {broadcast(b, scalar(b, states[0], 0), sequence.shape)};
  all_states.insert(all_states.end(), states.begin(), states.end());
  Values all_operands = {x, dims(b, {steps - 1}, ElementType::I32, true)};
  all_operands.insert(all_operands.end(), operands.begin(), operands.end());

  const auto scan_step = [&](Builder& inside, Value* index, const Values& before, const Values& fixed) {
    Value* time = reverse ? sub(inside, fixed[1], index) : index;
    Value* row = gather(inside, fixed[0], time, 1);
    Values after = step(inside, row, {before.begin() + 1, before.end()}, {fixed.begin() + 2, fixed.end()});
    Value* starts = mul(inside, time, ints(inside, {0, 1, 0}, ElementType::I32));
    after.insert(after.begin(), inside.add(UpdateSlice{}, {before[0], unsqueeze(inside, after[0], {1}), starts}));
    return after;
  };
  return counted_loop(b, steps, all_states, all_operands, scan_step);
}

}  // namespace sprat::build
