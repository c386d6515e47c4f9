#include "driver/lent_model.h"

#include <map>
#include <mutex>

#include "ir/verifier.h"

namespace sprat {
namespace {

struct Loans {
  std::mutex mutex;
  std::map<std::string, Model> models;
};

Loans& loans() {
  static Loans all;
  return all;
}

void bind_open_sizes(Graph& graph, const DimBindings& bindings) {
  const auto bind = [&](const Values& values) {
    for (Value* value : values) {
      Shape shape = value->shape();
      for (Dim& size : shape) size = size.substitute(bindings);
      value->set_type(value->type().with_shape(std::move(shape)));
    }
  };
  for (Graph* part : with_bodies(graph)) {
    bind(part->inputs());
    for (Node* node : part->nodes()) {
      node->set_attributes(node->attributes().substitute(bindings));
      bind(node->results());
    }
  }
}

std::shared_ptr<Graph> with_inputs_changed(Graph& source, const ReadOptions& options, Notes& notes) {
  std::vector<DeclaredInput> declared;
  for (const Port& port : source.input_ports()) declared.push_back({port, source.inputs()[declared.size()]->type()});
  auto graph = std::make_shared<Graph>();
  graph->name = source.name;
  BoundInputs inputs = declare_inputs(*graph, declared, options, notes);
  for (const State& state : source.states()) inputs.values.push_back(graph->add_state(state));
  bind_open_sizes(source, inputs.bindings);
  const Values outputs = Builder(*graph).inline_graph(source, inputs.values);
  const size_t ports = source.output_ports().size();
  for (size_t i = 0; i < ports; ++i) graph->add_output(source.output_ports()[i], outputs[i]);
  for (size_t i = ports; i < outputs.size(); ++i) graph->set_next_state(i - ports, outputs[i]);
  graph->tidy();
  return graph;
}

}  // namespace

LentModel::LentModel(std::string path, Model model) : path_(std::move(path)) {
  const std::lock_guard lock(loans().mutex);
  loans().models.emplace(path_, std::move(model));
}

LentModel::~LentModel() {
  const std::lock_guard lock(loans().mutex);
  loans().models.erase(path_);
}

std::optional<Model> borrow_model(const std::string& path, const ReadOptions& options, Notes& notes) {
  std::unique_lock lock(loans().mutex);
  const auto found = loans().models.find(path);
  if (found == loans().models.end()) return std::nullopt;
  Model model = found->second.clone();
  lock.unlock();
  for (std::shared_ptr<Graph>& graph : model.graphs) graph = with_inputs_changed(*graph, options, notes);
  verify(model);
  return model;
}

}  // namespace sprat
