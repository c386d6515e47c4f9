#include "quantize/lockstep.h"

#include <algorithm>

#include "execute/runnable.h"
#include "support/threads.h"

namespace sprat {
namespace {

int64_t peak_bytes(const Graph& graph, const std::vector<Tensor>& sample) {
  Ints sizes(graph.value_limit());
  bool is_static = true;
  const auto measure = [&](const Values& values) {
    for (const Value* value : values) {
      is_static = is_static && value->type().is_static();
      sizes[value->id()] = is_static ? value->type().byte_size() : 0;
    }
  };
  measure(graph.inputs());
  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : nodes) measure(node->results());
  if (!is_static) {
    Executor(graph, kAroundOpaque).run(sample, [&](const Value& value, const Tensor& tensor) {
      sizes[value.id()] = tensor.type().byte_size();
    });
  }
  int64_t live = 1, peak = 1;
  for (const Value* input : graph.inputs()) live += 2 * sizes[input->id()];
  const std::vector<std::vector<size_t>> ends = last_uses(graph);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* result : nodes[i]->results()) live += sizes[result->id()];
    peak = std::max(peak, live);
    for (const size_t id : ends[i]) live -= sizes[id];
  }
  return peak;
}

}  // namespace

Lockstep::Lockstep(const Graph& graph, const std::vector<std::vector<Tensor>>& samples)
    : nodes_(graph.nodes()),
      last_uses_(last_uses(graph)),
      behind_opaque_(behind_opaque(graph)),
      contexts_(samples.size()) {
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    values_.emplace_back(graph.value_limit());
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const Tensor& given = samples[sample][i];
      const Value& input = *graph.inputs()[i];
      const Type type = input.type().with_shape(given.type().shape);
      values_[sample][input.id()] = type == given.type() ? given : Tensor::from_reals(type, given.to_reals());
      contexts_[sample].learn_sizes(input.shape(), type.shape);
    }
  }
}

void Lockstep::advance_to(const Node& node) {
  // Each sample goes through all the steps at once, while its values are in the cache.
  std::vector<std::unique_ptr<Step>> steps;
  const size_t first = next_;
  for (; next_ < nodes_.size() && nodes_[next_] != &node; ++next_) {
    const Values& results = nodes_[next_]->results();
    steps.push_back(results.empty() || behind_opaque_[results[0]->id()] ? nullptr
                                                                        : std::make_unique<Step>(*nodes_[next_]));
  }
  parallel_for(values_.size(), [&](size_t sample) {
    std::vector<Tensor>& values = values_[sample];
    for (size_t i = 0; i < steps.size(); ++i) {
      std::vector<Tensor> results = steps[i] ? steps[i]->run(values, contexts_[sample]) : std::vector<Tensor>();
      for (size_t k = 0; k < results.size(); ++k) values[steps[i]->node().result(k)->id()] = std::move(results[k]);
      for (const size_t id : last_uses_[first + i]) values[id] = {};
    }
  });
}

std::vector<Tensor> Lockstep::tensors_of(const Value& value) const {
  std::vector<Tensor> tensors;
  for (const std::vector<Tensor>& values : values_) {
    if (value.constant() != nullptr || values[value.id()].element_count() == 0) return {};
    tensors.push_back(values[value.id()]);
  }
  return tensors;
}

std::vector<std::vector<Tensor>> samples_for_lockstep(const Graph& graph, const Samples& samples, size_t most,
                                                      int64_t bytes) {
  constexpr int64_t kFewest = 2;
  const auto affordable = static_cast<size_t>(std::max(kFewest, bytes / peak_bytes(graph, samples.at(0))));
  std::vector<std::vector<Tensor>> chosen(std::min({most, samples.size(), affordable}));
  if (graph.states().empty()) {
    const std::unique_ptr<Samples> some = scattered_part(samples, chosen.size());
    parallel_for(chosen.size(), [&](size_t i) { chosen[i] = some->at(i); });
    return chosen;
  }
  Executor executor(graph, kAroundOpaque);
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (samples.starts_sequence(i)) executor.reset_state();
    executor.run(samples.at(i), [&](const Value& value, const Tensor& tensor) {
      if (value.is_graph_input()) chosen[i].push_back(tensor);
    });
  }
  return chosen;
}

}  // namespace sprat
