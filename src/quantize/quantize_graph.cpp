#include "quantize/quantize_graph.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/reduction.h"
#include "ops/spatial.h"
#include "quantize/bodies.h"
#include "quantize/compensate.h"
#include "quantize/equalize.h"
#include "quantize/layer_fit.h"
#include "quantize/observers.h"
#include "support/text.h"

namespace sprat {
namespace {

// A pool must keep its input's scale, while a mean has a finer one of its own.
bool turn_global_pool_into_mean(Node& node, Rewriter& rewriter) {
  const auto* pool = node.get_if<Pool>();
  if (pool == nullptr || pool->kind != PoolKind::Average || !is_real(node.result())) return false;
  const ImageShape result = ImageShape::of(node.result()->shape(), pool->layout);
  const bool is_plain = !pool->window.is_padded() && pool->activation.is_none() && pool->window.dilation == Pair{1, 1};
  if (!is_plain || result.height != Dim(1) || result.width != Dim(1)) return false;
  const Ints axes = pool->layout == Layout::ChannelsLast ? Ints{1, 2} : Ints{2, 3};
  Value* covered = node.input(0);
  for (const size_t i : {0, 1}) covered = build::slice(rewriter, covered, axes[i], 0, pool->kernel[i]);
  rewriter.replace(node, Reduce{ReduceKind::Mean, axes}, {covered});
  return true;
}

// Runtimes lack an integer negation.
bool turn_negation_into_product(Node& node, Rewriter& rewriter) {
  if (node.op_name() != "neg" || !is_real(node.result())) return false;
  rewriter.replace(node, Binary{BinaryKind::Mul}, {node.input(0), build::scalar(rewriter, node.input(0), -1)});
  return true;
}

void take_histograms(const Graph& graph, const LayerPlan& layers, const QuantizeJob& job, const Samples& samples,
                     Statistics& statistics, Notes& notes) {
  // The widened extremes stand for the tails, which are all that more samples would add.
  constexpr size_t kMostSamples = 512;
  Observation wanted = {job.target->layout, false, std::vector<bool>(graph.value_limit())};
  bool is_wanted = false;
  const auto consider = [&](const Values& values) {
    for (const Value* value : values) {
      if (!is_real(value) || !needs_histogram(observer_of(settings_for(*value, layers), job.effort))) continue;
      is_wanted = wanted.histograms[value->id()] = true;
      statistics[value->id()].histogram = {};
    }
  };
  consider(graph.inputs());
  for (const Node* node : graph.nodes()) consider(node->results());
  if (!is_wanted) return;
  take_input_examples(graph, samples, statistics);
  const bool takes_all = !graph.states().empty() || samples.size() <= kMostSamples * job.tuning.thoroughness;
  observe(graph, takes_all ? samples : *scattered_part(samples, kMostSamples * job.tuning.thoroughness), wanted,
          statistics, notes);
}

void tell_of_float_layers(const Graph& graph, const LayerPlan& layers, const QuantizeJob& job, Notes& notes) {
  constexpr size_t kMostNamed = 20;
  std::vector<std::string> refused;
  bool has_integers = false, has_refused_weights = false;
  for (const Node* node : graph.nodes()) {
    const LayerChoice& choice = layers[node->id()];
    if (choice.is_refused) refused.push_back(printable(node->describe()));
    if (!has_constant_weights(*node)) continue;
    has_integers = has_integers || choice.scheme->is_integer();
    has_refused_weights = has_refused_weights || choice.is_refused;
  }
  if (has_refused_weights && !has_integers) {
    throw Error(
        ErrorKind::Unsupported,
        fmt::format("the target {} has no {} kernels for this model's layers", job.target->name, job.scheme->name),
        "choose another scheme, such as int8");
  }
  if (refused.empty()) return;
  const size_t named = std::min(refused.size(), kMostNamed);
  notes.warn(fmt::format("left in float, for lack of {} kernels on {}: {}{}", job.scheme->name, job.target->name,
                         join(std::span(refused).first(named)),
                         named < refused.size() ? fmt::format(" and {} more", refused.size() - named) : ""));
}

}  // namespace

std::shared_ptr<Graph> prepared_for_quantizing(const Graph& graph) {
  const std::shared_ptr<Graph> copy = graph.clone();
  RewriteCount count;
  for (const auto rule : {turn_global_pool_into_mean, turn_negation_into_product}) Rewriter(*copy, count).apply(rule);
  for (Node* node : copy->nodes()) {
    if (!node->name().empty()) continue;
    Origin origin = node->origin();
    origin.name = fmt::format("{}_{}", node->op_name(), node->id());
    node->set_origin(std::make_shared<const Origin>(std::move(origin)));
  }
  // A clone numbers its values as its own clones will, so they can share statistics.
  return copy->clone();
}

bool needs_calibration(const QuantizeJob& job) {
  const auto is_integer = [](const LayerOverride& layers) {
    return !layers.scheme.empty() && find_scheme(layers.scheme).is_integer();
  };
  return job.scheme->is_integer() || std::ranges::any_of(job.overrides, is_integer);
}

bool has_unquantized_layers(const Graph& prepared, const QuantizeJob& job) {
  const LayerPlan layers = plan_layers(prepared, job);
  return std::ranges::any_of(prepared.nodes(), [&](const Node* node) {
    return (layers[node->id()].build != nullptr && !node->is<Quantize>()) || has_layers_in_bodies(*node);
  });
}

Calibration calibrate(const Graph& prepared, const Samples& samples, Layout layout, Notes& notes) {
  Calibration calibration = {{}, &samples};
  observe(prepared, samples, {layout}, calibration.statistics, notes);
  return calibration;
}

std::shared_ptr<Graph> quantize_graph(const Graph& prepared, const Calibration& calibration, const QuantizeJob& job,
                                      Notes& notes) {
  const std::shared_ptr<Graph> source = prepared.clone();
  const LayerPlan layers = plan_layers(*source, job);
  tell_of_float_layers(*source, layers, job, notes);
  Statistics statistics = calibration.statistics;
  // Equalizing spoils histograms, and without samples they cannot be taken again.
  const std::string_view observer = job.settings.text("observer");
  if (calibration.samples != nullptr || (observer != "percentile" && observer != "kl"))
    equalize(*source, layers, job, statistics);
  statistics.resize(source->value_limit());
  if (calibration.samples != nullptr && needs_calibration(job))
    take_histograms(*source, layers, job, *calibration.samples, statistics, notes);

  const ScalePlan scales(*source, layers, statistics, job, notes);
  auto twin = std::make_shared<Graph>();
  Converter converter(*twin, layers, scales, statistics, job, calibration.samples != nullptr);
  converter.convert(*source);
  if (calibration.samples != nullptr)
    fit_layers(*source, *twin, converter.fittable_layers(), *calibration.samples, job.tuning, notes);
  if (calibration.samples != nullptr)
    compensate_compact_layers(*source, layers, converter, *calibration.samples, notes);
  twin->remove_dead_nodes();
  quantize_bodies(*twin, calibration.samples, job, notes);
  return twin;
}

}  // namespace sprat
