#include "quantize/compensate.h"

#include <algorithm>
#include <set>

#include "quantize/input_moments.h"
#include "quantize/narrow_weights.h"

namespace sprat {
namespace {

// Empty unless the node's weights are to be rounded with compensation.
std::optional<NarrowFormat> compensated_format(const Node& node, const LayerChoice& choice, Effort effort) {
  const Scheme& scheme = *choice.scheme;
  if (choice.build == nullptr || scheme.is_integer() || scheme.weights != ElementType::I8 ||
      !has_constant_weights(node))
    return std::nullopt;
  const NarrowFormat bytes = {8, 0, choice.settings.is_on("per-channel", true), false};
  const NarrowFormat format = NarrowFormat::of(scheme, choice.settings, effort).value_or(bytes);
  const bool is_wanted = choice.settings.choice("rounding", format.searches ? "compensated" : "nearest") != "nearest";
  if (!is_wanted || format.is_met_by(constant_behind(node.input(1))->type())) return std::nullopt;
  return format;
}

// Scales are fixed beforehand, so that blocks stay runs of neighbours though their weights are rounded in another
// order.
Tensor compensated_weights(const RealLayer& layer, const NarrowFormat& format, std::span<const InputMoments> groups) {
  const std::vector<float> importance = groups.size() == 1 ? groups[0].importance() : std::vector<float>();
  Tensor rounded = Tensor::zeros(narrow_type(layer, format, importance));
  const Quantization& grid = *rounded.type().quantization;
  const int64_t depth = layer.depth(), width = layer.channels() / std::ssize(groups);
  const int64_t block = grid.block_size > 0 ? grid.block_size : depth, blocks = depth / block;
  RoundingGrids grids = {format.range(), Matrix(width, blocks)};
  for (int64_t k = 0; k < depth; ++k) grids.blocks.push_back(k / block);

  int8_t* stored = rounded.mutable_values<int8_t>().data();
  for (int64_t first = 0; first < layer.channels(); first += width) {
    for (int64_t c = 0; c < width; ++c)
      std::copy_n(&grid.scales[(first + c) * blocks % grid.scales.size()], blocks, grids.scales[c]);
    const Matrix steps = groups[first / width].round(layer, first, grids).steps;
    for (int64_t c = 0; c < width; ++c) stored = std::copy_n(steps[c], depth, stored);
  }
  return rounded;
}

void replace_equal_constants(Graph& graph, const Tensor& before, const Tensor& after) {
  for (const Node* node : graph.nodes()) {
    for (Value* input : Values(node->inputs())) {
      if (input != nullptr && input->constant() != nullptr && *input->constant() == before)
        graph.replace_all_uses(*input, *graph.add_constant(after, input->name()));
    }
  }
}

}  // namespace

bool compensates_compact_layers(const Graph& prepared, const QuantizeJob& job) {
  const LayerPlan layers = plan_layers(prepared, job);
  return std::ranges::any_of(prepared.nodes(), [&](const Node* node) {
    return compensated_format(*node, layers[node->id()], job.effort).has_value();
  });
}

void compensate_compact_layers(Graph& source, const LayerPlan& layers, Converter& converter, const Samples& samples,
                               Notes& notes) {
  std::vector<std::pair<const Node*, NarrowFormat>> wanted;
  for (const Node* node : source.nodes()) {
    if (const auto format = compensated_format(*node, layers[node->id()], converter.job().effort))
      wanted.emplace_back(node, *format);
  }
  if (wanted.empty()) return;
  Lockstep run = lockstep_for_moments(source, samples);
  std::set<const Value*> rounded;
  int64_t done = 0;
  for (const auto& [layer, format] : wanted) {
    notes.progress("rounding weights", ++done, std::ssize(wanted));
    if (rounded.contains(layer->input(1))) continue;
    const std::vector<InputMoments> groups = measure_moments(*layer, run, false);
    if (groups.empty()) continue;
    const Tensor after = compensated_weights(RealLayer::of(*constant_behind(layer->input(1)), nullptr), format, groups);
    const Tensor before = *converter.twin_of(*layer->result())->producer()->input(1)->constant();
    replace_equal_constants(converter.graph(), before, after);
    Value* reals = source.add_constant(Tensor::of(after.type().shape, after.to_reals()));
    source.replace_all_uses(*layer->input(1), *reals);
    rounded.insert(reals);
  }
}

}  // namespace sprat
