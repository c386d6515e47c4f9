#include "passes/legalize/legalize.h"

#include "ir/operator.h"

namespace sprat {
namespace {

bool decompose_node(Node& node, Rewriter& rewriter, const PassContext& context) {
  if (!needs_legalizing(node, context.target)) return false;
  rewriter.replace(node, node.op().decompose(node.attributes(), node, rewriter));
  return true;
}

const Pass kDecompose = {
    .name = "decompose",
    .summary = "Builds large operators from smaller ones, where the target cannot run them whole.",
    .groups = {Group::Legalize},
    .rules = {decompose_node},
};

}  // namespace

std::span<const Pass* const> legalize_passes() {
  static const Pass* const kPasses[] = {&kDecompose};
  return kPasses;
}

bool needs_legalizing(const Node& node, const Target& target) {
  return node.op().decompose && (target.format != Format::C || !node.op().lower);
}

}  // namespace sprat
