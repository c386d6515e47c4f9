// Operators on more axes than the target's kernel takes. Neighbouring axes that the operator treats alike become one,
// between reshapes, which later passes join with each other.

#include <algorithm>

#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "passes/legalize/remedy.h"
#include "passes/match.h"

namespace sprat::legalize {
namespace {

// Runs of neighbouring axes, each given by the end of it.
Shape merged_shape(const Shape& shape, const Ints& ends) {
  Shape merged;
  int64_t first = 0;
  for (const int64_t end : ends)
    merged.push_back(product(std::span(shape).first(end).subspan(std::exchange(first, end))));
  return merged;
}

Values with_result_shapes(const Site& site, Values results) {
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = build::reshape(site.b, results[i], site.node.result(i)->shape());
  return results;
}

// Axes merge where each operand broadcasts along both or along neither. If too many runs are left, the operands are
// broadcast first.
Values elementwise_on_merged_axes(const Site& site) {
  const Shape& shape = site.result().shape;
  const int64_t rank = site.result().rank();
  Ints ends;
  std::vector<bool> last_pattern;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) continue;
    std::vector<bool> pattern;
    for (const Value* input : site.node.inputs()) pattern.push_back(raised_to_rank(input->shape(), rank)[axis] == 1);
    if (!last_pattern.empty() && pattern != last_pattern) ends.push_back(axis);
    last_pattern = std::move(pattern);
  }
  ends.push_back(rank);
  const bool broadcasts_first = std::ssize(ends) > rank_limit(site.target, site.node);
  if (broadcasts_first) ends = {rank};
  Values inputs = site.node.inputs();
  for (Value*& input : inputs) {
    if (broadcasts_first && product(input->shape()) != 1) input = build::broadcast(site.b, input, shape);
    input = build::reshape(site.b, input, merged_shape(raised_to_rank(input->shape(), rank), ends));
  }
  return with_result_shapes(site, rebuilt(site, site.node.attributes(), inputs));
}

// Each step brings one run of axes forward, as a transpose of four.
Values transpose_in_steps(const Site& site) {
  const Shape& shape = site.x()->shape();
  const Ints wanted = without_unit_axes(site.node.as<Transpose>().order, shape);
  Ints order = wanted;
  std::ranges::sort(order);
  Value* x = site.x();
  for (int64_t done = 0; done < std::ssize(order);) {
    const int64_t first = std::ranges::find(order, wanted[done]) - order.begin();
    const int64_t end = std::mismatch(order.begin() + first, order.end(), wanted.begin() + done).first - order.begin();
    if (first > done) {
      const Shape blocks = merged_shape(permuted(shape, order), {done, first, end, std::ssize(order)});
      x = site.b.add(Transpose{{0, 2, 1, 3}}, {build::reshape(site.b, x, blocks)});
      std::rotate(order.begin() + done, order.begin() + first, order.begin() + end);
    }
    done += end - first;
  }
  return with_result_shapes(site, {x});
}

// [before, axis, after]
Value* around_axis(Builder& b, Value* x, const Shape& shape, int64_t axis) {
  return build::reshape(b, x, merged_shape(shape, {axis, axis + 1, std::ssize(shape)}));
}

// What the node does to one axis, for a value of rank 3 that has it in the middle. Empty if it leaves that axis alone.
std::optional<Attributes> step_along(const Node& node, int64_t axis, const Shape& around) {
  const Dim& wanted = node.result()->shape()[axis];
  if (const auto* slice = node.get_if<Slice>()) {
    if (wanted == around[1] && slice->steps[axis] == 1) return std::nullopt;
    return Slice{{0, slice->starts[axis], 0}, {around[0], wanted, around[2]}, {1, slice->steps[axis], 1}};
  }
  if (wanted == around[1]) return std::nullopt;
  if (const auto* pad = node.get_if<Pad>())
    return Pad{{0, pad->before[axis], 0}, {0, pad->after[axis], 0}, pad->mode, pad->value};
  if (const auto* tile = node.get_if<Tile>()) return Tile{{1, tile->repeats[axis], 1}};
  if (const auto* reduce = node.get_if<Reduce>()) return Reduce{reduce->kind, {1}};
  return Broadcast{{around[0], wanted, around[2]}};
}

Values one_axis_at_a_time(const Site& site) {
  Shape shape = raised_to_rank(site.x()->shape(), site.result().rank());
  Value* x = site.x();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const std::optional<Attributes> step =
        step_along(site.node, axis, merged_shape(shape, {axis, axis + 1, std::ssize(shape)}));
    if (!step) continue;
    x = rebuilt(site, *step, {around_axis(site.b, x, shape, axis)})[0];
    shape[axis] = site.result().shape[axis];
  }
  if (!same_storage(x->type(), site.result())) x = site.b.add_as(site.result(), Quantize{}, {x});
  return with_result_shapes(site, {x});
}

int64_t* axis_field(const Attributes& attributes) {
  for (const Field& field : attributes.fields()) {
    if (field.name == "axis") return std::get<int64_t*>(field.pointer);
  }
  return nullptr;
}

// For operators with one axis. Those that work along the last keep it last.
Values around_the_one_axis(const Site& site) {
  const Attributes attributes = site.node.attributes().copy();
  const int64_t axis = std::exchange(*axis_field(attributes), 1);
  Values inputs = site.node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i]->shape();
    const Ints ends = axis + 1 == std::ssize(shape) ? Ints{axis, axis + 1} : Ints{axis, axis + 1, std::ssize(shape)};
    inputs[i] = build::reshape(site.b, inputs[i],
                               merged_shape(shape, holds_positions(site.node, i) ? Ints{std::ssize(shape)} : ends));
  }
  return with_result_shapes(site, rebuilt(site, attributes, inputs));
}

Values product_with_one_batch_axis(const Site& site) {
  const int64_t rank = site.result().rank();
  Values inputs = site.node.inputs();
  for (size_t i = 0; i < (site.node.is<MatMul>() ? 2 : 1); ++i) {
    Shape shape = raised_to_rank(inputs[i]->shape(), rank);
    if (product(std::span(shape).first(rank - 2)) != 1) {
      std::copy_n(site.result().shape.begin(), rank - 2, shape.begin());
      inputs[i] = build::broadcast(site.b, inputs[i], shape);
    }
    inputs[i] = build::reshape(site.b, inputs[i], merged_shape(shape, {rank - 2, rank - 1, rank}));
  }
  return with_result_shapes(site, rebuilt(site, site.node.attributes(), inputs));
}

Remedy diagnose_rank(const Node& node, const Target& target) {
  if (node.inputs().empty() || node.input(0) == nullptr || node.results().empty()) return nullptr;
  if (std::max(node.input(0)->rank(), node.result()->rank()) <= rank_limit(target, node)) return nullptr;
  // Reshapes can follow neither unknown sizes nor a scale for each index.
  const auto is_stuck = [](const Value* value) {
    return value != nullptr && (any_unknown(value->shape()) || has_scale_for_each_index(value));
  };
  if (is_stuck(node.input(0)) || std::ranges::any_of(node.results(), is_stuck)) return nullptr;
  if (node.is<FullyConnected>()) return product_with_one_batch_axis;
  if (std::ranges::any_of(node.inputs(), is_stuck)) return nullptr;

  if (node.is<MatMul>()) return product_with_one_batch_axis;
  if (node.is<Transpose>()) return transpose_in_steps;
  if (node.traits().elementwise) return elementwise_on_merged_axes;
  if (node.is<Slice>() || node.is<Pad>() || node.is<Tile>() || node.is<Broadcast>() || node.is<Reduce>())
    return one_axis_at_a_time;
  const bool has_one_axis = node.is<Concat>() || node.is<Split>() || node.is<Softmax>() || node.is<ArgReduce>() ||
                            node.is<CumSum>() || node.is<TopK>() ||
                            (node.is<Gather>() && node.as<Gather>().batch_axes == 0);
  return has_one_axis ? around_the_one_axis : nullptr;
}

}  // namespace

extern const LegalizingPass kLowerRanks = legalizing_pass<diagnose_rank>(
    "lower-ranks", "Merges axes until each operator has no more than the target's kernel takes.");

}  // namespace sprat::legalize
