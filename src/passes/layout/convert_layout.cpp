#include "ir/axes.h"
#include "ops/movement.h"
#include "passes/layout/views.h"
#include "passes/match.h"
#include "passes/pass.h"

namespace sprat {
namespace {

bool convert_node_layout(Node& node, Rewriter& rewriter, const PassContext& context) {
  const Layout* layout = node.attributes().find<Layout>();
  if (layout == nullptr || *layout == context.target.layout) return false;
  const Ints order = *layout == Layout::ChannelsFirst ? to_channels_last(4) : to_channels_first(4);
  Value* result = rewriter.add_as(node.result()->type(), node.attributes().with(context.target.layout),
                                  with_first_input(node, transposed_view(rewriter, node.input(0), order)));
  result->set_name(node.result()->name());
  rewriter.replace(node, Transpose{inverse(order)}, {result});
  return true;
}

}  // namespace

extern const Pass kConvertLayout = {
    .name = "convert-layout",
    .summary = "Gives every spatial operator the target's layout, between transposes.",
    .groups = {Group::Layout},
    .is_required = true,
    .rules = {convert_node_layout},
};

}  // namespace sprat
