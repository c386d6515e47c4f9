#include "ops/control.h"

#include <algorithm>

#include "ops/define.h"
#include "support/text.h"

namespace sprat {
namespace {

std::vector<Type> types_of_values(const Values& values) {
  std::vector<Type> types;
  for (const Value* value : values) {
    if (value == nullptr) malformed("an output of a subgraph is missing");
    types.push_back(value->type());
  }
  return types;
}

std::vector<Type> passed_types(const Operands& operands, size_t first) {
  std::vector<Type> types;
  for (size_t i = first; i < operands.size(); ++i) types.push_back(operands[i]);
  return types;
}

void expect_condition(const Type& type) {
  if (type.element != ElementType::Bool || !may_be_equal(product(type.shape), 1)) {
    malformed("the condition must be one bool, not {}", type.to_string());
  }
}

void expect_to_fit(const std::vector<Type>& given, const std::vector<Type>& wanted, std::string_view role) {
  if (given.size() != wanted.size())
    malformed("{}: {} for {}", role, counted(std::ssize(given), "value"), wanted.size());
  for (size_t i = 0; i < given.size(); ++i) {
    if (!same_storage(given[i], wanted[i]) || !std::ranges::equal(given[i].shape, wanted[i].shape, may_be_equal)) {
      malformed("{}: value {} is {}, not {}", role, i, given[i].to_string(), wanted[i].to_string());
    }
  }
}

void expect_bodies_take(const Operands& operands, const std::vector<Type>& arguments) {
  if (operands.bodies.size() != 2) malformed("takes 2 subgraphs, not {}", operands.bodies.size());
  for (const auto& body : operands.bodies) {
    expect_to_fit(arguments, types_of_values(body->inputs()), "the inputs of a subgraph");
  }
}

std::vector<Type> infer_if(const If&, const Operands& operands) {
  expect_condition(operands[0]);
  expect_bodies_take(operands, passed_types(operands, 1));
  std::vector<Type> results = types_of_values(operands.bodies[0]->outputs());
  const std::vector<Type> others = types_of_values(operands.bodies[1]->outputs());
  if (results.size() != others.size()) malformed("the branches give {} and {} values", results.size(), others.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!same_storage(results[i], others[i]) || results[i].rank() != others[i].rank()) {
      unsupported("one branch gives {} and the other {}", results[i].to_string(), others[i].to_string());
    }
    for (int64_t axis = 0; axis < results[i].rank(); ++axis) {
      if (results[i].shape[axis] != others[i].shape[axis]) results[i].shape[axis] = Dim::unknown();
    }
  }
  return results;
}

std::vector<Type> infer_while(const While&, const Operands& operands) {
  expect_bodies_take(operands, passed_types(operands, 0));
  const std::vector<Type> verdicts = types_of_values(operands.bodies[0]->outputs());
  if (verdicts.size() != 1) malformed("the condition gives {} values", verdicts.size());
  expect_condition(verdicts[0]);
  std::vector<Type> carried = types_of_values(operands.bodies[1]->inputs());
  expect_to_fit(types_of_values(operands.bodies[1]->outputs()), carried, "the outputs of the step");
  return carried;
}

}  // namespace

const Operator If::kOperator = define<If>({
    .name = "if",
    .summary = "Runs one of two subgraphs.",
    .max_inputs = kAnyCount,
    .infer_many = infer_if,
});

const Operator While::kOperator = define<While>({
    .name = "while",
    .summary = "Repeats a subgraph while a condition holds.",
    .max_inputs = kAnyCount,
    .infer_many = infer_while,
});

const Operator Opaque::kOperator = define<Opaque>({
    .name = "opaque",
    .summary = "A custom operator, passed through to the format that it came from.",
    .min_inputs = 0,
    .max_inputs = kAnyCount,
    .infer_many = [](const Opaque& opaque, const Operands&) { return opaque.results; },
    .traits = Traits{.has_effects = true},
});

}  // namespace sprat
