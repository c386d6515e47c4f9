#include "prune/refit.h"

#include <algorithm>
#include <iterator>

#include "ir/operator.h"
#include "ops/recurrent.h"
#include "passes/constants.h"
#include "passes/fuse/layer.h"
#include "prune/linear_fit.h"
#include "quantize/layer_examples.h"
#include "quantize/layer_plan.h"
#include "quantize/lockstep.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

// Keeps the covariance of inputs that never vary from being singular.
constexpr float kFloatStep = 1e-6F;

int64_t examples_for(int64_t rows, int64_t depth) {
  constexpr int64_t kMostNumbers = 32 << 20;
  return std::min(std::clamp<int64_t>(32 * depth, 4096, 16384), std::max<int64_t>(256, kMostNumbers / rows));
}

float step_of(const Type& type) { return type.is_quantized() ? type.scale() : kFloatStep; }

// A column for each of some of the vectors along the last axis.
Matrix vectors_of(const std::vector<Tensor>& tensors) {
  constexpr int64_t kMostVectors = 8192;
  const int64_t size = tensors[0].type().shape.back().number();
  std::vector<float> all;
  for (const Tensor& tensor : tensors) {
    const std::vector<float> reals = tensor.to_reals();
    const int64_t vectors = std::ssize(reals) / size;
    const int64_t count = std::min(vectors, ceil_divide(kMostVectors, std::ssize(tensors)));
    for (int64_t i = 0; i < count; ++i) std::copy_n(&reals[vectors * i / count * size], size, std::back_inserter(all));
  }
  const Matrix rows(std::ssize(all) / size, size);
  for (int64_t i = 0; i < rows.rows(); ++i) std::copy_n(&all[i * size], size, rows[i]);
  return rows.transposed();
}

std::vector<LinearPart> linear_parts_of(const Node& node) {
  if (node.is<Gru>()) {
    return {{Gru::kX, Gru::kInputWeights, Gru::kInputBias},
            {Gru::kHidden, Gru::kRecurrentWeights, Gru::kRecurrentBias}};
  }
  std::vector<LinearPart> parts;
  for (size_t gate = 0; node.is<Lstm>() && gate < Lstm::kGates; ++gate) {
    const size_t weights = Lstm::kInputWeights + gate, bias = Lstm::kBias + gate;
    parts.push_back({Lstm::kX, weights, bias});
    parts.push_back({Lstm::kHidden, Lstm::kRecurrentWeights + gate, bias, Lstm::kX, weights});
  }
  if (node.traits().has_weights) parts.emplace_back();
  return parts;
}

class Refitter {
 public:
  Refitter(const Graph& source, const NarrowedGraph& narrowed, const Cut& cut, std::vector<std::vector<Tensor>> samples)
      : cut_(cut), wanted_(source, samples), got_(*narrowed.graph, with_narrowed_states(source, std::move(samples))) {}

  void refit(const Node& source, Node& twin) {
    wanted_.advance_to(source);
    got_.advance_to(twin);
    const std::vector<Tensor> wanted_inputs = wanted_.tensors_of(*source.input(0)),
                              inputs = got_.tensors_of(*twin.input(0));
    wanted_.advance_to(*source.next());
    if (inputs.empty() || wanted_inputs.empty()) return;
    const Values before = twin.inputs();
    if (source.traits().has_weights) {
      refit_layer(source, twin, inputs);
    } else {
      refit_recurrent(source, twin, wanted_inputs, inputs);
    }
    // The run knows nothing of new conversions, so it goes on with their results as constants.
    for (size_t i = 0; i < before.size(); ++i) {
      Value* input = twin.input(i);
      if (input == before[i] || input->constant() != nullptr) continue;
      postponed_.emplace_back(Use{&twin, i}, input);
      twin.set_input(i, twin.graph().add_constant(Tensor::of(input->shape(), constant_behind(input)->to_reals())));
    }
  }

  void finish() {
    for (const auto& [use, value] : postponed_) use.user->set_input(use.index, value);
  }

 private:
  std::vector<std::vector<Tensor>> with_narrowed_states(const Graph& source, std::vector<std::vector<Tensor>> samples) {
    for (std::vector<Tensor>& sample : samples) {
      for (size_t i = 0; i < sample.size(); ++i) sample[i] = cut_.narrowed(sample[i], *source.inputs()[i]);
    }
    return samples;
  }

  // What the twin of this value should hold.
  std::vector<Tensor> wanted_of(const Value& value) const {
    std::vector<Tensor> tensors = wanted_.tensors_of(value);
    for (Tensor& tensor : tensors) tensor = cut_.narrowed(tensor, value);
    return tensors;
  }

  void refit_layer(const Node& source, Node& twin, const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> results = wanted_of(*source.result());
    // Where sizes depend on the data, the two graphs need not have the same positions.
    if (results.empty() || any_unknown(source.result()->shape())) return;
    const Type& weights = twin.input(1)->type();
    const int64_t groups = groups_of(twin), depth = weights.element_count() / weights.size(0);
    const LayerPositions positions(twin, inputs, examples_for(groups * depth + weights.size(0), depth));
    const Activation& clamp = *twin.attributes().find<Activation>();
    Examples examples = {
        positions.windows(inputs), positions.pixels(results), {clamp.low, clamp.high}, step_of(twin.input(0)->type())};
    if (const Type& result = twin.result()->type(); result.is_quantized()) {
      const Interval held = interval_of(result);
      examples.limits = {std::max(held.low, clamp.low), std::min(held.high, clamp.high)};
    }
    if (clamp.is_none()) add_error_of_skip(source, twin, positions, examples.targets);
    refit_part(twin, {}, examples, groups);
  }

  // A layer whose result is added to an earlier value can make up for what that one lacks.
  void add_error_of_skip(const Node& source, const Node& twin, const LayerPositions& positions,
                         const Matrix& targets) const {
    const Node *sum = source.result()->only_user(), *twin_sum = twin.result()->only_user();
    if (sum == nullptr || twin_sum == nullptr || sum->op_name() != "add") return;
    const size_t other = 1 - source.result()->uses()[0].index;
    if (sum->input(other)->shape() != source.result()->shape()) return;
    const std::vector<Tensor> wanted = wanted_of(*sum->input(other)), got = got_.tensors_of(*twin_sum->input(other));
    if (wanted.empty() || got.empty()) return;
    add_scaled(targets, 1, positions.pixels(wanted));
    add_scaled(targets, -1, positions.pixels(got));
  }

  // Each product is fitted apart. Those of the hidden state see the source's, so that no fit depends on itself.
  void refit_recurrent(const Node& source, Node& twin, const std::vector<Tensor>& wanted_inputs,
                       const std::vector<Tensor>& inputs) {
    // The last hidden state stands in for all of them, if nothing else reads those.
    const Value& holder = *source.result(source.result(0)->uses().empty() ? 1 : 0);
    const std::vector<Tensor> hidden = wanted_.tensors_of(holder);
    if (hidden.empty() || any_unknown(source.input(0)->shape())) return;
    const Matrix whole[] = {vectors_of(wanted_inputs), vectors_of(hidden)};
    const Matrix rest[] = {vectors_of(inputs), vectors_of(wanted_of(holder))};
    for (const LinearPart& part : linear_parts_of(source)) {
      Tensor weights = *constant_behind(source.input(part.weights));
      if (const Channels rows = cut_.map->of(source, part.weights, 0); !rows.empty())
        weights = take_along(weights, 0, cut_.kept(rows));
      const Matrix targets =
          outputs_of(RealLayer::of(weights, constant_behind(twin.input(part.bias))), whole[part.data]);
      refit_part(twin, part,
                 {rest[part.data], targets, {-kInfinity, kInfinity}, step_of(twin.input(part.data)->type())});
    }
  }

  const Cut& cut_;
  Lockstep wanted_;
  Lockstep got_;
  std::vector<std::pair<Use, Value*>> postponed_;
};

}  // namespace

void refit_layers(const Graph& source, const NarrowedGraph& narrowed, const Cut& cut, const Samples& samples,
                  Notes& notes) {
  constexpr int64_t kMostSamples = 2048, kMostBytes = 512 << 20;
  std::vector<const Node*> layers;
  // By value id: whether channels have gone from it, or from anything that it depends on.
  std::vector<bool> is_disturbed(source.value_limit());
  for (const Node* node : source.nodes()) {
    bool reads_a_change = false;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const Value* input = node->input(i);
      if (input == nullptr) continue;
      reads_a_change = reads_a_change || is_disturbed[input->id()];
      for (int64_t axis = 0; axis < input->rank(); ++axis)
        reads_a_change = reads_a_change || cut.narrows(cut.map->of(*node, i, axis));
    }
    for (const Value* result : node->results()) is_disturbed[result->id()] = reads_a_change;
    const std::vector<LinearPart> parts = linear_parts_of(*node);
    const auto is_fit = [&](const LinearPart& part) { return can_refit(*node, part); };
    if (reads_a_change && !parts.empty() && std::ranges::all_of(parts, is_fit)) layers.push_back(node);
  }
  if (layers.empty()) return;
  Refitter refitter(source, narrowed, cut, samples_for_lockstep(source, samples, kMostSamples, kMostBytes));
  int64_t done = 0;
  for (const Node* layer : layers) {
    refitter.refit(*layer, *narrowed.twins[layer->id()]);
    notes.progress("refitting layers", ++done, std::ssize(layers));
  }
  refitter.finish();
}

}  // namespace sprat
