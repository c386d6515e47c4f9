#include "prune/removal.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/builder.h"
#include "ops/build.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "ops/reduction.h"
#include "passes/constants.h"
#include "passes/fuse/layer.h"
#include "quantize/layer_plan.h"

namespace sprat {
namespace {

int64_t kept_before(const Ints& kept, int64_t index) { return std::ranges::lower_bound(kept, index) - kept.begin(); }

// Each group of a convolution loses columns of its own.
Tensor without_group_columns(const Tensor& weights, int64_t groups, const Ints& kept, int64_t channels) {
  const int64_t rows = weights.type().size(0) / groups, width = std::ssize(kept) / groups;
  std::vector<Tensor> parts;
  for (int64_t group = 0; group < groups; ++group) {
    Ints columns(kept.begin() + group * width, kept.begin() + (group + 1) * width);
    for (int64_t& column : columns) column -= group * (channels / groups);
    parts.push_back(take_along(take_along(weights, 0, axis_range(group * rows, (group + 1) * rows)), 3, columns));
  }
  return stacked_rows(parts);
}

// Edits a copy of one node, whose inputs are already narrowed.
class NodeNarrower {
 public:
  NodeNarrower(const Node& source, Node& twin, const Cut& cut) : source_(source), twin_(twin), cut_(cut) {}

  void narrow() {
    for (size_t i = 0; i < source_.inputs().size(); ++i) {
      const Tensor* constant = constant_behind(source_.input(i));
      if (constant == nullptr) continue;
      Tensor rest = cut_.narrowed(*constant, source_, i);
      if (rest.type().shape != constant->type().shape) replace_constant(twin_, i, std::move(rest));
    }
    for (size_t i = 0; i < source_.results().size(); ++i) {
      const Value& result = *source_.result(i);
      twin_.result(i)->set_type(result.type().with_shape(narrowed_sizes(result.shape(), result)));
    }
    if (source_.is<Conv>()) narrow_groups<Conv>();
    if (source_.is<TransposedConv>()) narrow_groups<TransposedConv>();
    if (source_.is<Gather>()) renumber_picks();
    narrow_movement();
    if (source_.is<Normalize>() && source_.as<Normalize>().kind != NormKind::L2) keep_counting_zeros();
  }

 private:
  Channels read_along(int64_t axis) const { return cut_.map->of(source_, 0, axis); }

  // A size that the operator works out for itself stays unknown.
  Shape narrowed_sizes(Shape sizes, const Value& result) const {
    for (int64_t axis = 0; axis < result.rank(); ++axis) {
      const Channels channels = cut_.map->of(result, axis);
      if (!channels.empty() && sizes[axis].is_number()) sizes[axis] = std::ssize(cut_.kept(channels));
    }
    return sizes;
  }

  template <class Layer>
  void narrow_groups() {
    Layer layer = source_.as<Layer>();
    const Channels read = read_along(channel_axis(source_));
    if (layer.groups == 1 || !cut_.narrows(read)) return;
    const Ints kept = cut_.kept(read);
    if (layer.groups == std::ssize(read)) {
      layer.groups = std::ssize(kept);
      return twin_.set_attributes(layer);
    }
    replace_constant(twin_, 1,
                     without_group_columns(*constant_behind(twin_.input(1)), layer.groups, kept, std::ssize(read)));
  }

  void renumber_picks() {
    const Channels read = read_along(source_.as<Gather>().axis);
    if (!cut_.narrows(read)) return;
    const Ints kept = cut_.kept(read);
    const Tensor& old = *twin_.input(1)->constant();
    Ints picks = old.to_ints();
    for (int64_t& pick : picks) pick = kept_before(kept, pick);
    replace_constant(twin_, 1, Tensor::from_ints(old.type(), picks));
  }

  void narrow_movement() {
    if (const auto* reshape = source_.get_if<Reshape>()) {
      twin_.set_attributes(Reshape{narrowed_sizes(reshape->shape, *source_.result())});
    } else if (const auto* broadcast = source_.get_if<Broadcast>()) {
      twin_.set_attributes(Broadcast{narrowed_sizes(broadcast->shape, *source_.result())});
    } else if (source_.is<Split>()) {
      Split split = source_.as<Split>();
      for (size_t i = 0; i < split.sizes.size(); ++i) {
        if (split.sizes[i].is_number()) split.sizes[i] = twin_.result(i)->shape()[split.axis];
      }
      twin_.set_attributes(split);
    } else if (source_.is<Slice>()) {
      narrow_slice(source_.as<Slice>());
    } else if (source_.is<Pad>()) {
      narrow_pad(source_.as<Pad>());
    }
  }

  void narrow_slice(Slice slice) {
    slice.sizes = narrowed_sizes(slice.sizes, *source_.result());
    for (int64_t axis = 0; axis < std::ssize(slice.starts); ++axis) {
      const Channels read = read_along(axis);
      if (cut_.narrows(read)) slice.starts[axis] = kept_before(cut_.kept(read), slice.starts[axis].number());
    }
    twin_.set_attributes(slice);
  }

  void narrow_pad(Pad pad) {
    for (int64_t axis = 0; axis < std::ssize(pad.before); ++axis) {
      const Channels whole = cut_.map->of(*source_.result(), axis);
      if (!cut_.narrows(whole)) continue;
      const Ints kept = cut_.kept(whole);
      pad.before[axis] = kept_before(kept, pad.before[axis]);
      pad.after[axis] = std::ssize(kept) - kept_before(kept, std::ssize(whole) - pad.after[axis]);
    }
    twin_.set_attributes(pad);
  }

  // Zeros count in a norm's mean and variance, so those that went are put back for it alone. Other channels that went
  // are best guessed to be like those that stay.
  void keep_counting_zeros() {
    const Shape& shape = twin_.result()->shape();
    Pad pad = {Ints(shape.size()), Ints(shape.size())};
    for (const int64_t axis : source_.as<Normalize>().axes) {
      for (const Channel channel : read_along(axis)) pad.after[axis] += cut_.fates[channel] == Fate::GoesAsZero ? 1 : 0;
    }
    if (pad.after == pad.before) return;
    Builder builder(twin_.graph());
    builder.insert_before(&twin_);
    builder.set_origin(twin_.shared_origin());
    Value* result = builder.add_as(twin_.result()->type(), twin_.attributes(), {builder.add(pad, twin_.inputs())});
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (pad.after[axis] > 0) result = build::slice(builder, result, axis, 0, shape[axis]);
    }
    twin_.graph().replace_all_uses(*twin_.result(), *result);
  }

  const Node& source_;
  Node& twin_;
  const Cut& cut_;
};

}  // namespace

Ints Cut::kept(const Channels& channels) const {
  Ints indices;
  for (int64_t i = 0; i < std::ssize(channels); ++i) {
    if (fates[channels[i]] == Fate::Stays) indices.push_back(i);
  }
  return indices;
}

Tensor Cut::narrowed(Tensor tensor, const Value& value) const {
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    if (const Channels channels = map->of(value, axis); narrows(channels))
      tensor = take_along(tensor, axis, kept(channels));
  }
  return tensor;
}

Tensor Cut::narrowed(Tensor tensor, const Node& node, size_t input) const {
  for (int64_t axis = 0; axis < node.input(input)->rank(); ++axis) {
    if (const Channels channels = map->of(node, input, axis); narrows(channels))
      tensor = take_along(tensor, axis, kept(channels));
  }
  return tensor;
}

void replace_constant(Node& node, size_t input, Tensor tensor) {
  Builder builder(node.graph());
  builder.insert_before(&node);
  Values inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), input + 1));
  const Node* conversion = inputs[input] != nullptr ? inputs[input]->producer() : nullptr;
  const bool is_converted = conversion != nullptr && tensor.type().element != inputs[input]->type().element;
  inputs[input] =
      successor_of(builder, conversion != nullptr ? conversion->input(0) : inputs[input], std::move(tensor));
  if (is_converted) inputs[input] = builder.add(conversion->attributes(), {inputs[input]});
  node.set_inputs(std::move(inputs));
}

NarrowedGraph remove_channels(const Graph& graph, const Cut& cut) {
  const std::shared_ptr<Graph> copy = graph.clone();
  const std::vector<Node*> twins = copy->nodes();
  for (size_t state = 0; state < graph.states().size(); ++state) {
    const size_t input = graph.public_inputs().size() + state;
    Tensor initial = cut.narrowed(graph.states()[state].initial, *graph.inputs()[input]);
    copy->inputs()[input]->set_type(graph.inputs()[input]->type().with_shape(initial.type().shape));
    copy->set_state_initial(state, std::move(initial));
  }
  for (const Node* node : graph.nodes()) NodeNarrower(*node, *twins[node->id()], cut).narrow();
  // Nodes that are no longer needed stay, so that every twin does.
  copy->tidy();
  return {copy, twins};
}

}  // namespace sprat
