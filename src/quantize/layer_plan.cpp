#include "quantize/layer_plan.h"

#include <fnmatch.h>

#include <algorithm>

#include "execute/runnable.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/movement.h"
#include "ops/recurrent.h"

namespace sprat {
namespace {

struct LayerRequest {
  const Scheme* scheme;
  Settings settings;
  bool is_named = false;
};

LayerRequest request_for(const Node& node, const QuantizeJob& job) {
  LayerRequest request = {job.scheme, job.settings};
  for (const LayerOverride& layers : job.overrides) {
    if (!selects(layers, node)) continue;
    if (!layers.scheme.empty()) request.scheme = &find_scheme(layers.scheme);
    request.settings.set_all(layers.settings);
    request.is_named = request.is_named || !layers.scheme.empty() || layers.settings.number("bits");
  }
  const std::optional<double> bits = request.settings.number("bits");
  if (bits && request.scheme->is_integer() && *bits != static_cast<double>(8 * size_of(request.scheme->activations))) {
    request.scheme = &find_scheme(request.scheme->other_width);
  }
  return request;
}

LayerChoice choose(const Node& node, const Scheme& scheme, const Settings& settings, const Target& target) {
  const std::vector<const Handler*> handlers = find_handlers(node.attributes(), scheme);
  LayerChoice choice = {&scheme};
  bool is_accepted = false;
  for (auto handler = handlers.rbegin(); handler != handlers.rend(); ++handler) {
    for (const OptionDeclaration& option : (*handler)->options) choice.settings.set(option.name, option.fallback);
    if ((*handler)->accepts != nullptr) is_accepted = (*handler)->accepts(node, scheme, target);
    if ((*handler)->build != nullptr) choice.build = (*handler)->build;
  }
  choice.settings.set_all(settings);
  if (is_accepted) return choice;
  const bool computes = !node.is<Dequantize>() && !node.is<Cast>() && std::ranges::any_of(node.results(), is_real);
  return {.settings = choice.settings, .is_refused = scheme.is_integer() && computes};
}

// Arithmetic on sizes must stay exact, so only what depends on the inputs' contents is quantized, as far as
// calibration can see it.
std::vector<bool> depends_on_data(const Graph& graph) {
  std::vector<bool> depends(graph.node_limit());
  const std::vector<bool> is_unseen = behind_opaque(graph);
  for (const Node* node : graph.nodes()) {
    if (node->results().empty() || is_unseen[node->result()->id()]) continue;
    for (const Value* input : node->inputs()) {
      if (input == nullptr || node->is<ShapeOf>()) continue;
      if (input->is_graph_input() || (input->producer() && depends[input->producer()->id()]))
        depends[node->id()] = true;
    }
  }
  return depends;
}

size_t activation_bytes(const Scheme& scheme) { return size_of(scheme.activations); }

// The widest scheme that produces one of the node's inputs, or null if they are all given or constant.
const Scheme* scheme_upstream(const Node& node, const LayerPlan& plan) {
  const Scheme* widest = nullptr;
  for (const Value* input : node.inputs()) {
    if (!is_real(input) || input->producer() == nullptr || input->producer()->is<Dequantize>()) continue;
    // An LSTM's cell has a width of its own, so what moves it must not round it.
    const bool is_cell = input->producer()->is<Lstm>() && input->result_index() == Lstm::kCell;
    const Scheme* scheme = is_cell ? &float_scheme() : plan[input->producer()->id()].scheme;
    if (widest == nullptr || activation_bytes(*scheme) > activation_bytes(*widest)) widest = scheme;
  }
  return widest;
}

// The scheme that all the node's users have, or null.
const Scheme* scheme_downstream(const Node& node, const LayerPlan& plan) {
  const Scheme* shared = nullptr;
  for (const Value* result : node.results()) {
    for (const Use& use : result->uses()) {
      if (use.user->is<Return>()) return nullptr;
      const Scheme* scheme =
          use.user->is<Lstm>() && use.index == Lstm::kCell ? &float_scheme() : plan[use.user->id()].scheme;
      if (shared != nullptr && shared != scheme) return nullptr;
      shared = scheme;
    }
  }
  return shared;
}

}  // namespace

bool is_real(const Value* value) { return value != nullptr && value->type().element == ElementType::F32; }

const Tensor* constant_behind(const Value* value) {
  if (value == nullptr) return nullptr;
  const Node* producer = value->producer();
  if (producer == nullptr) return value->constant();
  const bool widens = producer->is<Cast>() && is_float(producer->input(0)->type().element) && is_real(value);
  return widens || producer->is<Dequantize>() ? producer->input(0)->constant() : nullptr;
}

bool selects(const LayerOverride& layers, const Node& node) {
  const std::string& module = node.origin().module;
  return (layers.name.empty() || layers.name == node.name()) &&
         (layers.pattern.empty() || fnmatch(layers.pattern.c_str(), node.name().c_str(), 0) == 0) &&
         (layers.module.empty() || module == layers.module || module.starts_with(layers.module + ".")) &&
         (layers.operator_name.empty() || layers.operator_name == node.op_name() ||
          layers.operator_name == node.op().name);
}

QuantizeJob job_inside(const Node& node, const QuantizeJob& job) {
  LayerRequest request = request_for(node, job);
  QuantizeJob inside = {job.target, request.scheme, job.effort, std::move(request.settings), job.overrides};
  std::erase_if(inside.overrides, [&](const LayerOverride& layers) { return selects(layers, node); });
  return inside;
}

LayerPlan plan_layers(const Graph& graph, const QuantizeJob& job) {
  const std::vector<bool> is_data = depends_on_data(graph);
  LayerPlan plan(graph.node_limit());
  std::vector<const Node*> followers;
  std::vector<bool> is_follower(graph.node_limit());
  for (const Node* node : graph.nodes()) {
    LayerRequest request = request_for(*node, job);
    if (request.scheme->is_integer() && (!is_data[node->id()] || job.exact_nodes.contains(node->id()))) continue;
    if (!node->bodies().empty()) continue;
    const bool follows = (node->traits().moves_data || node->is<Pad>()) && !request.is_named &&
                         constant_behind(node->input(0)) == nullptr;
    if (const Scheme* upstream = follows ? scheme_upstream(*node, plan) : nullptr) {
      request.scheme = upstream->is_integer() || job.scheme->is_integer() ? upstream : job.scheme;
    }
    plan[node->id()] = choose(*node, *request.scheme, request.settings, *job.target);
    if (follows) followers.push_back(node);
    is_follower[node->id()] = follows;
  }
  std::reverse(followers.begin(), followers.end());
  for (const Node* node : followers) {
    LayerChoice& choice = plan[node->id()];
    const Scheme* downstream = scheme_downstream(*node, plan);
    const bool is_free = std::ranges::none_of(node->inputs(), [&](const Value* input) {
      return is_real(input) && input->producer() && !is_follower[input->producer()->id()];
    });
    if (downstream == nullptr || downstream == choice.scheme) continue;
    // Narrowing early saves copying. Widening helps only if nothing before has rounded yet.
    if (is_free || (downstream->is_integer() && activation_bytes(*downstream) < activation_bytes(*choice.scheme))) {
      choice = choose(*node, *downstream, request_for(*node, job).settings, *job.target);
    }
  }
  return plan;
}

}  // namespace sprat
