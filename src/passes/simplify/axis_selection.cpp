#include "passes/simplify/axis_selection.h"

#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace sprat {
namespace {

std::optional<int64_t> only_sliced_axis(const Node& node) {
  const auto* slice = node.get_if<Slice>();
  if (slice == nullptr) return std::nullopt;
  const Shape& shape = node.input(0)->shape();
  std::optional<int64_t> cut;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (slice->starts[axis] == 0 && slice->sizes[axis] == shape[axis] && slice->steps[axis] == 1) continue;
    if (cut || !shape[axis].is_number() || !slice->starts[axis].is_number() || !slice->sizes[axis].is_number()) {
      return std::nullopt;
    }
    cut = axis;
  }
  return cut;
}

}  // namespace

std::optional<AxisSelection> as_axis_selection(const Node& node) {
  if (const std::optional<int64_t> axis = only_sliced_axis(node)) {
    const auto& slice = node.as<Slice>();
    Ints indices(slice.sizes[*axis].number());
    for (int64_t i = 0; i < std::ssize(indices); ++i)
      indices[i] = slice.starts[*axis].number() + i * slice.steps[*axis];
    return AxisSelection{*axis, std::move(indices)};
  }
  const auto* gather = node.get_if<Gather>();
  if (gather == nullptr || gather->batch_axes != 0 || node.input(1)->constant() == nullptr) return std::nullopt;
  const Dim& size = node.input(0)->shape()[gather->axis];
  if (node.input(1)->rank() != 1 || !size.is_number()) return std::nullopt;
  Ints indices = node.input(1)->constant()->to_ints();
  for (int64_t& index : indices) {
    if (index < 0 && gather->wraps) index += size.number();
    if (index < 0 || index >= size.number()) return std::nullopt;
  }
  return AxisSelection{gather->axis, std::move(indices)};
}

bool is_progression(const Ints& indices) {
  for (size_t i = 1; i < indices.size(); ++i) {
    if (indices[i] <= indices[i - 1] || indices[i] - indices[i - 1] != indices[1] - indices[0]) return false;
  }
  return !indices.empty();
}

Value* add_selection(Builder& builder, Value* x, const AxisSelection& selection) {
  const Ints& indices = selection.indices;
  if (is_progression(indices)) {
    return build::slice(builder, x, selection.axis, indices[0], std::ssize(indices),
                        indices.size() > 1 ? indices[1] - indices[0] : 1);
  }
  return builder.add(Gather{.axis = selection.axis}, {x, build::ints(builder, indices, ElementType::I32)});
}

std::optional<AxisRun> as_axis_run(const Node& node) {
  const std::optional<int64_t> axis = only_sliced_axis(node);
  if (!axis || node.as<Slice>().steps[*axis] != 1) return std::nullopt;
  return AxisRun{*axis, node.as<Slice>().starts[*axis].number(), node.as<Slice>().sizes[*axis].number()};
}

}  // namespace sprat
