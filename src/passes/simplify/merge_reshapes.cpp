#include <algorithm>

#include "ops/movement.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

bool merge_reshape_pair(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.is<Reshape>() ? outer.input(0)->producer_if<Reshape>() : nullptr;
  if (inner == nullptr || has_scale_for_each_index(outer.result())) return false;
  rewriter.replace(outer, outer.attributes(), {inner->input(0)});
  return true;
}

// With two open sizes, a reshape would have to compute its shape at run time.
bool reshape_in_place_of_move(Node& node, Rewriter& rewriter) {
  if (!node.is<Transpose>() && !node.is<Broadcast>()) return false;
  const Shape& from = node.input(0)->shape();
  const Shape& to = node.result()->shape();
  const bool moves_nothing = node.is<Transpose>()
                                 ? std::ranges::is_sorted(without_unit_axes(node.as<Transpose>().order, from))
                                 : !any_unknown(to) && raised_to_rank(from, std::ssize(to)) == to;
  if (!moves_nothing || count_open_sizes(to) > 1 || has_scale_for_each_index(node.result())) return false;
  rewriter.replace(node, Reshape{to}, {node.input(0)});
  return true;
}

// A constant that meets a value of shape `from`, as it would meet that value reshaped to `to`.
std::optional<Tensor> operand_after_reshape(const Tensor& operand, const Shape& from, const Shape& to) {
  const Shape raised = raised_to_rank(operand.type().shape, std::ssize(from));
  const Ints varying = without_unit_axes(axis_range(0, std::ssize(from)), raised);
  if (varying.empty()) return reshaped(operand, {});
  const std::optional<int64_t> axis = varying.size() == 1 ? axis_after_reshape(from, varying[0], to) : std::nullopt;
  if (!axis) return std::nullopt;
  Shape shape(to.size() - *axis, 1);
  shape[0] = to[*axis];
  return reshaped(operand, shape);
}

// f(reshape(x), reshape(y), constant)  ->  reshape(f(x, y, constant)). That brings f next to the layer that can fuse
// it, and the reshape next to others. Conversions stay, so that a reshape of integers does not become one of floats.
bool lift_elementwise(Node& node, Rewriter& rewriter) {
  constexpr int64_t kHighestRank = 4;
  const auto frees_reshape = [](const Value* input) {
    return input != nullptr && sole_producer_if<Reshape>(input) != nullptr;
  };
  const auto leader = std::ranges::find_if(node.inputs(), frees_reshape);
  if (leader == node.inputs().end() || !node.traits().elementwise) return false;
  const Node& reshape = *(*leader)->producer();
  const Shape& outer = reshape.result()->shape();
  const Shape& inner = reshape.input(0)->shape();
  if (node.result()->shape() != outer || node.result()->type().element != (*leader)->type().element) return false;
  if (std::ssize(inner) > kHighestRank || any_unknown(inner) || has_scale_for_each_index(node.result())) return false;

  Values inputs;
  for (Value* input : node.inputs()) {
    if (input->constant() != nullptr) {
      const std::optional<Tensor> moved = operand_after_reshape(*input->constant(), outer, inner);
      if (!moved) return false;
      inputs.push_back(rewriter.constant(*moved, input->name()));
    } else {
      const Node* other = input->producer_if<Reshape>();
      if (other == nullptr || input->shape() != outer || other->input(0)->shape() != inner) return false;
      inputs.push_back(other->input(0));
    }
  }
  rewriter.replace(node, reshape.attributes(), {add_like(rewriter, node, inputs)});
  return true;
}

}  // namespace

extern const Pass kMergeReshapes = {
    .name = "merge-reshapes",
    .summary = "Joins reshapes, also across elementwise operators, and makes one of a transpose that moves no data.",
    .groups = {Group::Simplify},
    .after = {"merge-transposes"},
    .rules = {merge_reshape_pair, reshape_in_place_of_move, lift_elementwise},
};

}  // namespace sprat
