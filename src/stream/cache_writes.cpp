#include "stream/cache_writes.h"

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace sprat::stream {
namespace {

// A gather from all the valid positions refuses the others, as the scatter did.
Value* checked_position(Builder& b, Value* indices, int64_t column, int64_t size, bool wraps) {
  Value* index = build::slice(b, build::reshape(b, indices, {-1}), 0, column, 1);
  return build::gather(b, build::ints(b, axis_range(0, size), ElementType::I32), index, 0, wraps);
}

void straighten(Node& node, const ScatterNd& scatter) {
  constexpr int64_t kLongestAxis = 1 << 17;
  const Node* before = node.input(0)->producer_if<Transpose>();
  Value* cache = before != nullptr ? before->input(0) : node.input(0);
  const Type &data = node.input(0)->type(), &indices = node.input(1)->type();
  if (!cache->is_graph_input() || !data.is_static() || !indices.is_static()) return;
  const int64_t columns = indices.size(indices.rank() - 1);
  if (columns == 0 || indices.element_count() != columns) return;
  for (int64_t axis = 0; axis < columns; ++axis) {
    if (data.size(axis) > kLongestAxis) return;
  }
  const Ints order = before != nullptr ? before->as<Transpose>().order : axis_range(0, data.rank());

  Builder b(node.graph());
  b.insert_before(&node);
  b.set_origin(node.shared_origin());
  Shape block = data.shape;
  Values starts(data.rank(), build::ints(b, {0}, ElementType::I32));
  for (int64_t axis = 0; axis < columns; ++axis) {
    block[axis] = 1;
    starts[order[axis]] = checked_position(b, node.input(1), axis, data.size(axis), scatter.wraps);
  }
  Value* update = build::transpose(b, build::reshape(b, node.input(2), block), inverse(order));
  Value* written = b.add(UpdateSlice{}, {cache, update, build::concat(b, starts, 0)});
  for (const Use& use : node.result()->uses()) {
    const auto* after = use.user->get_if<Transpose>();
    if (after == nullptr || after->order != inverse(order)) continue;
    written->set_name(use.user->result()->name());
    node.graph().replace_all_uses(*use.user->result(), *written);
  }
  node.graph().replace_all_uses(*node.result(), *build::transpose(b, written, order));
}

}  // namespace

void straighten_cache_writes(Graph& graph) {
  for (Node* node : graph.nodes()) {
    const auto* scatter = node->get_if<ScatterNd>();
    if (scatter != nullptr && scatter->mode == ScatterMode::Replace) straighten(*node, *scatter);
  }
  graph.remove_dead_nodes();
}

}  // namespace sprat::stream
