#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/prefetch.h"
#include "ops/folding.h"
#include "passes/constants.h"
#include "passes/fuse/channel_web.h"
#include "passes/fuse/layer.h"
#include "passes/match.h"
#include "passes/pass.h"

// A channel goes if each layer that would read it has only zeros for it, or if it holds one value that the layer's
// bias can stand in for. Which value is found by running the operators, so rounding and padded borders are exact.
// Limits: weights must be exactly zero. Constant channels need every size but the batch to be fixed.

namespace sprat {
namespace {

// With one channel, a depthwise layer or its scales would be taken for another kind.
constexpr int64_t kFewestChannels = 2;

using ChannelSet = std::vector<bool>;

bool has_any(const ChannelSet& channels) { return std::ranges::find(channels, true) != channels.end(); }

// For each channel of each member that does not depend on the model's input, its one value, if it has only one.
// Quantized values are stored ones less the zero point.
class ConstantChannels {
 public:
  explicit ConstantChannels(const ChannelWeb& web) {
    for (const auto& member : web.members) find_independent(member, web.channels);
    const auto reads_one = [&](const Node* reader) { return has_any(independent_.at(reader->input(0))); };
    if (std::ranges::none_of(web.readers, reads_one) || !bind_batch(web)) return;
    for (const auto& member : web.members) run(member);
  }

  std::optional<double> value_of(const Value* value, int64_t channel) const {
    const auto found = tensors_.find(value);
    if (found == tensors_.end() || !independent_.at(value)[channel]) return std::nullopt;
    const Tensor plane = take_along(found->second.first, found->second.second, {channel});
    if (!is_uniform(plane) || !std::isfinite(plane.real_at(0))) return std::nullopt;
    if (!value->type().is_quantized()) return plane.real_at(0);
    return static_cast<double>(plane.to_ints()[0] - value->type().zero_point());
  }

 private:
  void find_independent(const ChannelWeb::Member& member, int64_t channels) {
    const Node& node = *member.value->producer();
    ChannelSet independent(channels, !mixes_channels(&node));
    for (const Value* input : node.inputs()) {
      if (mixes_channels(&node) || input == nullptr || input->constant() != nullptr) continue;
      for (int64_t i = 0; i < channels; ++i) independent[i] = independent[i] && independent_.at(input)[i];
    }
    if (node.traits().has_weights) {
      const ChannelSet zero = zero_rows(*node.input(1)->constant());
      for (int64_t i = 0; i < channels; ++i) independent[i] = independent[i] || zero[i];
    }
    independent_.emplace(member.value, std::move(independent));
  }

  // Images of a batch do not see each other, if each value has the batch in front and nowhere else.
  bool bind_batch(const ChannelWeb& web) {
    const Dim batch = web.members[0].value->shape()[0];
    const auto is_runnable = [&](const Value* value) {
      const Shape& shape = value->shape();
      return all_numbers(std::span(shape).subspan(1)) && (batch.is_number() ? shape[0].is_number() : shape[0] == batch);
    };
    for (const auto& member : web.members) {
      const Node& node = *member.value->producer();
      if (!is_runnable(member.value) || (mixes_channels(&node) && !is_runnable(node.input(0)))) return false;
      if (!batch.is_number() && node.op().axes && contains(node.op().axes.acts_along(node.attributes(), node), 0))
        return false;
    }
    if (!batch.symbol_name().empty()) bindings_.emplace_back(batch.symbol_name(), 1);
    return batch.is_number() || !bindings_.empty();
  }

  Type bound(const Type& type) const {
    Shape shape = type.shape;
    for (Dim& size : shape) size = size.substitute(bindings_);
    return type.with_shape(std::move(shape));
  }

  void run(const ChannelWeb::Member& member) {
    const Node& node = *member.value->producer();
    Tensor any_input;
    std::vector<const Tensor*> inputs;
    for (const Value* input : node.inputs()) {
      if (input == nullptr || input->constant() != nullptr) {
        inputs.push_back(input != nullptr ? input->constant() : nullptr);
      } else if (mixes_channels(&node)) {
        any_input = Tensor::filled(bound(input->type()), 0);
        inputs.push_back(&any_input);
      } else {
        inputs.push_back(&tensors_.at(input).first);
      }
    }
    const Type type = bound(member.value->type());
    tensors_.try_emplace(member.value, evaluate(node.attributes().substitute(bindings_), inputs, {&type, 1}).at(0),
                         member.axis);
  }

  DimBindings bindings_;
  std::unordered_map<const Value*, ChannelSet> independent_;
  std::unordered_map<const Value*, std::pair<Tensor, int64_t>> tensors_;
};

// Compact float weights have scales that response_to leaves out.
bool can_absorb_constant(const Node& reader) {
  const bool counts_alike = reader.input(0)->type().is_quantized() == reader.input(1)->type().is_quantized();
  return counts_alike && reads_only_its_input(reader);
}

Tensor bias_or_zeros(const Node& layer) {
  if (layer.input(2) != nullptr) return *layer.input(2)->constant();
  const Type& input = layer.input(0)->type();
  const Type& weights = layer.input(1)->type();
  const Type bias = input.with_shape({weights.shape[0]});
  if (!input.is_quantized()) return Tensor::zeros(bias);
  Quantization scales = {.scales = weights.quantization->scales, .axis = weights.quantization->axis};
  for (float& scale : scales.scales) scale *= input.scale();
  scales.zero_points.resize(scales.scales.size());
  return Tensor::zeros(
      bias.with_quantization(input.element == ElementType::I16 ? ElementType::I64 : ElementType::I32, scales));
}

// The reader's inputs with `values` of the removed channels added to its bias. Empty if an integer bias overflows.
std::optional<Values> with_absorbed(Builder& builder, const Node& reader, const std::vector<double>& values) {
  Values inputs = reader.inputs();
  if (std::ranges::count(values, 0) == std::ssize(values)) return inputs;
  const std::vector<double> response = response_to(*inputs[1]->constant(), 1, values);
  inputs.resize(3);
  const Tensor bias = bias_or_zeros(reader);
  if (is_float(bias.type().element)) {
    std::vector<float> sums = bias.to_reals();
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = static_cast<float>(sums[i] + response[i]);
    inputs[2] = successor_of(builder, inputs[2], Tensor::from_reals(bias.type(), sums));
    return inputs;
  }
  Ints sums = bias.to_ints();
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] += std::llround(response[i]);
    if (sums[i] < bias.type().lowest() || sums[i] > bias.type().highest()) return std::nullopt;
  }
  inputs[2] = successor_of(builder, inputs[2], Tensor::from_ints(bias.type(), sums));
  return inputs;
}

struct Removal {
  Ints kept;
  // For each reader, the values of removed channels that its bias must stand in for.
  std::vector<std::vector<double>> absorbed;
};

Removal plan_removal(const ChannelWeb& web) {
  const ConstantChannels constants(web);
  ChannelSet needed(web.channels);
  Removal removal;
  for (const Node* reader : web.readers) {
    const ChannelSet unread = zero_columns(*reader->input(1)->constant());
    std::vector<double>& absorbed = removal.absorbed.emplace_back(web.channels);
    for (int64_t channel = 0; channel < web.channels; ++channel) {
      const std::optional<double> value = unread[channel] ? 0 : constants.value_of(reader->input(0), channel);
      if (value && (*value == 0 || can_absorb_constant(*reader))) {
        absorbed[channel] = *value;
      } else {
        needed[channel] = true;
      }
    }
  }
  int64_t missing = kFewestChannels - std::ranges::count(needed, true);
  for (int64_t channel = 0; channel < web.channels; ++channel) {
    if (!needed[channel] && missing-- <= 0) continue;
    removal.kept.push_back(channel);
    for (std::vector<double>& absorbed : removal.absorbed) absorbed[channel] = 0;
  }
  return removal;
}

Values with_narrowed_constants(Builder& builder, const Node& node, int64_t result_axis, const Ints& kept) {
  if (node.traits().has_weights) return with_rows(builder, node.inputs(), kept);
  Values inputs = node.inputs();
  for (Value*& input : inputs) {
    const int64_t axis = result_axis + input->rank() - node.result()->rank();
    if (input->constant() == nullptr || axis < 0 || input->shape()[axis] == 1) continue;
    input = successor_of(builder, input, take_along(*input->constant(), axis, kept));
  }
  return inputs;
}

// Builds the narrower web beside the old one, and moves the readers over.
bool narrow(Rewriter& rewriter, const ChannelWeb& web, const Removal& removal) {
  std::vector<Values> reader_inputs;
  for (size_t i = 0; i < web.readers.size(); ++i) {
    const std::optional<Values> inputs = with_absorbed(rewriter, *web.readers[i], removal.absorbed[i]);
    if (!inputs) return false;
    reader_inputs.push_back(with_columns(rewriter, *inputs, removal.kept));
  }

  std::unordered_map<const Value*, Value*> twins;
  for (const auto& [value, axis] : web.members) {
    Node& node = *value->producer();
    Values inputs = with_narrowed_constants(rewriter, node, axis, removal.kept);
    for (Value*& input : inputs) {
      if (twins.contains(input)) input = twins.at(input);
    }
    rewriter.move_to(node);
    const Attributes attributes =
        mixes_channels(&node) ? node.attributes() : with_channel_count(node, axis, std::ssize(removal.kept));
    twins[value] = rewriter.add_as(value->type(), attributes, inputs);
    twins[value]->set_name(value->name());
  }

  for (size_t i = 0; i < web.readers.size(); ++i) {
    Values& inputs = reader_inputs[i];
    inputs[0] = twins.at(inputs[0]);
    for (size_t index = 0; index < inputs.size(); ++index) rewriter.set_input(*web.readers[i], index, inputs[index]);
  }
  return true;
}

void sweep_webs(Rewriter& rewriter, const std::vector<Node*>& order) {
  std::vector<bool> seen(rewriter.graph().value_limit());
  for (size_t place = 0; Node * node : order) {
    prefetch_after(order, place++);
    if (node->is_erased() || !mixes_channels(node) || seen[node->result()->id()]) continue;
    const std::optional<ChannelWeb> web = channel_web_of(*node, seen);
    if (!web || web->readers.empty() || web->channels <= kFewestChannels) continue;
    const Removal removal = plan_removal(*web);
    if (std::ssize(removal.kept) < web->channels)
      rewriter.rewrite(*node, [&] { return narrow(rewriter, *web, removal); });
  }
}

// Constant channels spread forwards, and unread ones backwards.
void remove_dead_channels(Rewriter& rewriter, const PassContext& /*context*/) {
  Graph& graph = rewriter.graph();
  sweep_webs(rewriter, graph.nodes());
  const bool changed = graph.node_limit() > graph.node_count();
  if (!changed) return;
  graph.tidy();
  std::vector<Node*> backwards = graph.nodes();
  std::ranges::reverse(backwards);
  sweep_webs(rewriter, backwards);
}

}  // namespace

extern const Pass kRemoveDeadChannels = {
    .name = "remove-dead-channels",
    .summary = "Removes channels that are constant or that nothing reads, without changing any answer.",
    .groups = {Group::Fuse},
    .after = {"fuse-activations", "fold-windows", "fold-shuffles"},
    .run = remove_dead_channels,
};

}  // namespace sprat
