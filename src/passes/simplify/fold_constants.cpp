#include <algorithm>

#include "ops/build.h"
#include "ops/control.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: try_fold declines where constants would grow much, and a While is never unrolled.

namespace sprat {
namespace {

bool fold_known_results(Node& node, Rewriter& rewriter) {
  const auto is_known = [](const Value* input) {
    return input == nullptr || input->constant() != nullptr || input->producer_if<DimValues>() != nullptr;
  };
  if (!node.is<ShapeOf>() && !std::ranges::all_of(node.inputs(), is_known)) return false;
  if (node.is<DimValues>() && !all_numbers(node.as<DimValues>().values)) return false;
  if (!node.bodies().empty() || node.traits().has_effects) return false;

  std::vector<Type> types;
  for (const Value* result : node.results()) types.push_back(result->type());
  const std::optional<Values> results = try_fold(rewriter, node.attributes(), node.inputs(), types);
  if (results) rewriter.replace(node, *results);
  return results.has_value();
}

bool inline_taken_branch(Node& node, Rewriter& rewriter) {
  const std::optional<double> condition = node.is<If>() ? uniform_value(node.input(0)) : std::nullopt;
  if (!condition) return false;
  const Values arguments(node.inputs().begin() + 1, node.inputs().end());
  rewriter.replace(node, rewriter.inline_graph(*node.bodies().at(*condition != 0 ? 0 : 1), arguments));
  return true;
}

bool fix_dynamic_shape(Node& node, Rewriter& rewriter) {
  if (!node.is<DynamicReshape>() && !node.is<DynamicBroadcast>()) return false;
  Value* x = node.input(0);
  const std::optional<Shape> sizes = known_dims(*node.input(1));
  if (!sizes || any_unknown(*sizes) || any_unknown(x->shape())) return false;
  rewriter.replace(
      node, node.is<DynamicReshape>() ? build::reshape(rewriter, x, *sizes) : build::broadcast(rewriter, x, *sizes));
  return true;
}

bool fix_dynamic_slice(Node& node, Rewriter& rewriter) {
  if (!node.is<DynamicSlice>() || !node.input(0)->type().is_static()) return false;
  const Tensor* starts = node.input(1)->constant();
  const Tensor* ends = node.input(2)->constant();
  if (starts == nullptr || ends == nullptr) return false;
  Value* x = node.input(0);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    x = build::python_slice(rewriter, x, axis, starts->to_ints()[axis], ends->to_ints()[axis],
                            node.as<DynamicSlice>().steps[axis]);
  }
  rewriter.replace(node, x);
  return true;
}

// Sizes that the rules above have made known travel on to the users.
bool infer_unknown_sizes(Node& node, Rewriter& rewriter) {
  const auto is_vague = [](const Value* result) { return any_unknown(result->shape()); };
  if (std::ranges::none_of(node.results(), is_vague) || !node.bodies().empty()) return false;
  const std::vector<Type> inferred = infer_types(node.attributes(), node.operands());
  for (size_t i = 0; i < inferred.size(); ++i) {
    const auto learns_nothing = [](const Dim& old, const Dim& fresh) {
      return !old.is_unknown() || fresh.is_unknown();
    };
    if (std::ranges::equal(node.result(i)->shape(), inferred[i].shape, learns_nothing)) continue;
    rewriter.replace(node, node.attributes(), node.inputs());
    return true;
  }
  return false;
}

}  // namespace

extern const Pass kFoldConstants = {
    .name = "fold-constants",
    .summary = "Computes values, shapes and branches that are known when compiling.",
    .groups = {Group::Simplify},
    .rules = {fold_known_results, inline_taken_branch, fix_dynamic_shape, fix_dynamic_slice, infer_unknown_sizes},
};

}  // namespace sprat
