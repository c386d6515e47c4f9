#include "quantize/bodies.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "execute/noise.h"
#include "execute/runnable.h"
#include "ir/operator.h"
#include "ir/result_types.h"
#include "ops/recurrent.h"
#include "quantize/layer_plan.h"
#include "quantize/lockstep.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr int64_t kMostCallBytes = 256 << 20;

// An even choice from all the calls of a body, in bounded memory.
class BodyCalls {
 public:
  void add(const std::vector<Tensor>& arguments) {
    constexpr size_t kMostCalls = 1024;
    const int64_t place = random_.below(++seen_);
    if (kept_.size() < kMostCalls && bytes_ < kMostCallBytes) {
      kept_.push_back(arguments);
      for (const Tensor& argument : arguments) bytes_ += argument.type().byte_size();
    } else if (place < std::ssize(kept_)) {
      kept_[place] = arguments;
    }
  }
  // Null if there were none.
  std::unique_ptr<Samples> samples() const { return kept_.empty() ? nullptr : samples_of(kept_); }

 private:
  std::vector<std::vector<Tensor>> kept_;
  int64_t seen_ = 0;
  int64_t bytes_ = 0;
  SplitMix random_{0};
};

std::map<const Graph*, BodyCalls> record_calls(const Graph& graph, const Samples& samples) {
  constexpr size_t kMostSamples = 1024;
  std::map<const Graph*, BodyCalls> calls;
  const Schedule schedule(graph, kAroundOpaque);
  for (const std::vector<Tensor>& sample : samples_for_lockstep(graph, samples, kMostSamples, 2 * kMostCallBytes)) {
    RunContext context;
    context.on_call = [&](const Graph& body, const std::vector<Tensor>& arguments) { calls[&body].add(arguments); };
    for (size_t i = 0; i < sample.size(); ++i) context.learn_sizes(graph.inputs()[i]->shape(), sample[i].type().shape);
    schedule.run(sample, context);
  }
  return calls;
}

bool is_float_layer(const Node& node) {
  return has_constant_weights(node) || ((node.is<Lstm>() || node.is<Gru>()) && is_real(node.input(0)));
}

bool has_float_layers(const Graph& body) {
  return std::ranges::any_of(body.nodes(),
                             [](const Node* node) { return is_float_layer(*node) || has_layers_in_bodies(*node); });
}

// Only layers and what follows from them are rounded: a counter in float must count exactly. What only goes round
// again, such as a sum or a stack of results, would be rounded once more in each step.
void keep_bookkeeping_in_float(const Graph& body, QuantizeJob& job) {
  const std::vector<Node*> nodes = body.nodes();
  std::vector<bool> follows_layer(body.value_limit()), leads_to_layer(body.node_limit());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!is_float_layer(**node) && !leads_to_layer[(*node)->id()]) continue;
    for (const Value* input : (*node)->inputs()) {
      if (input != nullptr && input->producer() != nullptr) leads_to_layer[input->producer()->id()] = true;
    }
  }
  const auto is_after_layer = [&](const Value* input) { return input != nullptr && follows_layer[input->id()]; };
  const auto is_carried = [&](const Value* input) {
    return is_real(input) && constant_behind(input) == nullptr && !follows_layer[input->id()];
  };
  for (const Node* node : nodes) {
    const bool is_rounded = is_float_layer(*node) || has_layers_in_bodies(*node) ||
                            (std::ranges::any_of(node->inputs(), is_after_layer) &&
                             (leads_to_layer[node->id()] || std::ranges::none_of(node->inputs(), is_carried)));
    for (const Value* result : node->results()) follows_layer[result->id()] = is_rounded;
    if (!is_rounded) job.exact_nodes.insert(node->id());
  }
}

std::shared_ptr<Graph> quantized_body(const Graph& body, const Samples* calls, QuantizeJob job, Notes& notes) {
  const std::shared_ptr<Graph> prepared = prepared_for_quantizing(body);
  if (calls == nullptr) return quantize_graph(*prepared, {}, job, notes);
  keep_bookkeeping_in_float(*prepared, job);
  return quantize_graph(*prepared, calibrate(*prepared, *calls, job.target->layout, notes), job, notes);
}

void replace_bodies(Node& node, Bodies bodies) {
  Graph& graph = node.graph();
  Node* twin = graph.add_node(node.attributes(), node.inputs(), result_types(node), std::move(bodies), &node);
  twin->set_origin(node.shared_origin());
  for (size_t i = 0; i < node.results().size(); ++i) {
    twin->result(i)->set_name(node.result(i)->name());
    graph.replace_all_uses(*node.result(i), *twin->result(i));
  }
  graph.erase(node);
}

}  // namespace

bool has_layers_in_bodies(const Node& node) {
  return std::ranges::any_of(node.bodies(), [](const auto& body) { return has_float_layers(*body); });
}

void quantize_bodies(Graph& graph, const Samples* samples, const QuantizeJob& job, Notes& notes) {
  std::vector<Node*> nodes = graph.nodes();
  std::erase_if(nodes, [](const Node* node) { return node->bodies().empty(); });
  if (nodes.empty()) return;
  std::map<const Graph*, BodyCalls> calls;
  const bool has_layers = std::ranges::any_of(nodes, [](const Node* node) { return has_layers_in_bodies(*node); });
  if (samples != nullptr && has_layers && needs_calibration(job)) calls = record_calls(graph, *samples);
  for (Node* node : nodes) {
    const QuantizeJob inner = job_inside(*node, job);
    Bodies bodies;
    for (const auto& body : node->bodies()) {
      const bool needs_calls = needs_calibration(inner);
      const std::unique_ptr<Samples> seen = needs_calls ? calls[body.get()].samples() : nullptr;
      const bool is_quantized = !needs_calls || (seen && has_float_layers(*body));
      bodies.push_back(is_quantized ? quantized_body(*body, seen.get(), inner, notes) : body->clone());
      if (is_quantized || !has_float_layers(*body)) continue;
      notes.warn(fmt::format(
          "a body of {} is left in float, since {}", node->describe(),
          samples != nullptr ? "no calibration sample runs it" : "bodies are calibrated only on real samples"));
    }
    replace_bodies(*node, std::move(bodies));
  }
}

}  // namespace sprat
