#pragma once

#include <functional>

#include "formats/c/tables.h"

namespace sprat::c {

// What a loop does for one elementwise node, or for the several that a table stands for.
struct Step {
  using Names = std::vector<std::string>;

  const Node* node = nullptr;
  // All but the constants that the step has built in.
  std::vector<const Value*> operands;
  std::string kernel;
  // Statements that set the variable `result` from the variables `operands`.
  std::function<std::string(const Names& operands, const std::string& result, Source&)> on_elements;
  // Empty, or a faster way to do `count` neighbours, given pointers to bytes. The result may be one of the operands.
  std::function<std::string(const Names& operands, const std::string& result, const std::string& count, Source&)>
      on_runs;
  // For each element.
  double cost = 0;
  bool can_fail = false;

  const Value* result() const { return node->result(); }
};

Step table_step(const Node& node, const Table& table, const Core& core);
// Nothing for a node that is not elementwise, or whose scales differ from element to element.
std::optional<Step> elementwise_step(const Node& node, const Lowering& lowering);
// The tuned forms of Add, Sub and Mul.
std::optional<Step> pairwise_step(const Node& node, const Lowering& lowering);

// Defines a sprat_add_kernel for a step with two operands of the result's type, and returns its name. `first` says
// which operand its first argument is.
std::string function_on_runs(const Step& step, size_t first, Source& source);

}  // namespace sprat::c
