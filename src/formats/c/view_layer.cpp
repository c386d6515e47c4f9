// Reshapes, and slices, splits and concatenations of whole runs of bytes. Their buffers are joined where the planner
// allows it, and only the other parts are copied.

#include "formats/c/layer.h"
#include "ops/movement.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// `value` is the bytes of the node's one large operand from `offset` on.
struct Run {
  const Value* value;
  int64_t offset;
};

bool is_outermost(const Type& type, int64_t axis) {
  const Ints sizes = type.sizes();
  return product(std::span(sizes).first(axis)) == 1;
}

std::vector<Run> runs_in_order(const Values& parts) {
  std::vector<Run> runs;
  int64_t offset = 0;
  for (const Value* part : parts) {
    runs.push_back({part, offset});
    offset += part->type().byte_size();
  }
  return runs;
}

std::vector<Run> slice_run(const Node& node, const Slice& slice) {
  const Type& input = node.input(0)->type();
  const Type& result = node.result()->type();
  int64_t stride = static_cast<int64_t>(size_of(input.element));
  int64_t offset = 0;
  bool is_cut = false;
  for (int64_t axis = input.rank() - 1; axis >= 0; --axis) {
    if (result.size(axis) > 1 && (is_cut || slice.steps[axis] != 1)) return {};
    is_cut |= result.size(axis) != input.size(axis);
    offset += slice.starts[axis].number() * stride;
    stride *= input.size(axis);
  }
  return {{node.result(), offset}};
}

std::vector<Run> runs_of(const Node& node) {
  if (node.is<Reshape>()) return {{node.result(), 0}};
  if (const auto* slice = node.get_if<Slice>()) return slice_run(node, *slice);
  if (const auto* split = node.get_if<Split>(); split && is_outermost(node.input(0)->type(), split->axis)) {
    return runs_in_order(node.results());
  }
  if (const auto* concat = node.get_if<Concat>();
      concat && !concat->rescales && is_outermost(node.result()->type(), concat->axis)) {
    return runs_in_order(node.inputs());
  }
  return {};
}

}  // namespace

std::optional<Layer> view_layer(const Node& node, Lowering& lowering) {
  const std::vector<Run> runs = runs_of(node);
  const bool gathers = node.is<Concat>();
  if (runs.empty()) return std::nullopt;
  const Value* large = gathers ? node.result() : node.input(0);
  if (large->constant() != nullptr) return std::nullopt;

  struct Copy {
    const Tensor* constant;
    plan::BufferId buffer;
    int64_t offset, bytes;
  };
  const plan::BufferId whole = lowering.buffer(large);
  Layer layer{.task = {.is_view = true}};
  std::vector<Copy> copies;
  if (gathers) {
    layer.task.writes.push_back(whole);
  } else {
    layer.task.reads.push_back({whole});
  }
  for (const auto& [value, offset] : runs) {
    const int64_t bytes = value->type().byte_size();
    const plan::BufferId part = value->constant() != nullptr ? 0 : lowering.buffer(value);
    if (!gathers) layer.task.writes.push_back(part);
    if (gathers && value->constant() == nullptr) layer.task.reads.push_back({part});
    if (bytes == 0 || (value->constant() == nullptr && lowering.workload.join(part, whole, offset))) continue;
    copies.push_back({value->constant(), part, offset, bytes});
    layer.task.cost += static_cast<double>(bytes);
  }
  if (copies.empty()) return layer;

  layer.kernel = "copy";
  layer.write = [=](const Site& site, Source& source) {
    std::string text;
    for (const Copy& copy : copies) {
      const std::string inside = fmt::format("arena + {}", site.offset(whole) + copy.offset);
      const std::string part = copy.constant != nullptr ? source.constant(*copy.constant) : site.whole(copy.buffer);
      text += copy_statement(gathers ? inside : part, gathers ? part : inside, copy.bytes, source);
    }
    return text;
  };
  return layer;
}

}  // namespace sprat::c
