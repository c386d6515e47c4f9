#include <algorithm>

#include "ops/control.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "passes/match.h"
#include "passes/pass.h"

// Limits: try_fold declines where constants would grow much, and a While is never unrolled.

namespace sprat {
namespace {

// Besides operators on constants, try_fold takes arithmetic on sizes, and operators that read their sizes at run time.
bool may_fold(const Node& node) {
  if (!node.bodies().empty() || node.results().empty()) return false;
  if (node.is<DynamicReshape>() || node.is<DynamicBroadcast>() || node.is<DynamicSlice>()) return true;
  const auto is_known = [](const Value* input) { return input == nullptr || input->constant() != nullptr; };
  const Type& result = node.result()->type();
  return std::ranges::all_of(node.inputs(), is_known) || (!is_float(result.element) && !result.is_quantized());
}

bool fold_known_results(Node& node, Rewriter& rewriter) {
  if (!may_fold(node) || node.traits().has_effects) return false;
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
    .rules = {fold_known_results, inline_taken_branch, infer_unknown_sizes},
};

}  // namespace sprat
