#include "passes/pass.h"

namespace sprat {
namespace {

bool erase_unused_node(Node& node, Rewriter& rewriter) { return rewriter.erase_if_dead(node); }

}  // namespace

extern const Pass kRemoveDeadCode = {
    .name = "remove-dead-code",
    .summary = "Removes operators that no output depends on.",
    .groups = {Group::Simplify},
    .position = Position::First,
    .rules = {erase_unused_node},
};

}  // namespace sprat
