#include "trainable.h"

#include <algorithm>
#include <set>

#include "driver/commands/commands.h"
#include "driver/integer_stage.h"
#include "driver/quantization.h"
#include "driver/source.h"
#include "execute/executor.h"
#include "ir/operator.h"
#include "ir/verifier.h"
#include "ops/recurrent.h"
#include "passes/order.h"
#include "quantize/dequantize.h"
#include "support/text.h"

namespace sprat {
namespace {

void expect_only_signature(const Model& model) {
  if (model.graphs.size() == 1) return;
  std::vector<std::string> names;
  for (const auto& graph : model.graphs) names.push_back(graph->name);
  throw Error(ErrorKind::Unsupported, "a module holds only one signature", "pick one with signature=: " + join(names));
}

// A model that is not quantized here stays fit for any target.
void simplify_and_fuse(Model& model, const Target& target, Notes& notes) {
  std::vector<const Pass*> passes = all_passes();
  std::erase_if(passes, [](const Pass* pass) { return answers_to(*pass, "legalize") || answers_to(*pass, "layout"); });
  Optimizer({.will_quantize = true}, target, notes, passes).optimize(model);
}

// Constants that are all one number are equal by chance, and an integer bias takes its scale from its layer.
bool needs_own_copy(const Value& value) {
  if (value.constant() == nullptr || value.uses().size() < 2 || value.constant()->element_count() == 0) return false;
  const size_t width = size_of(value.type().element);
  const std::string_view bytes = value.constant()->bytes().text();
  return (value.type().is_quantized() && width >= 4) || bytes.starts_with(bytes.substr(width));
}

void separate_constants(Graph& graph) {
  for (Node* node : graph.nodes()) {
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const Value* input = node->input(i);
      if (input != nullptr && needs_own_copy(*input))
        node->set_input(i, graph.add_constant(*input->constant(), input->name()));
    }
  }
  graph.tidy();
}

// The report of prune knows a layer by the name of its first weights.
void name_weights(const Graph& graph) {
  std::map<std::string, const Value*> owners;
  for (const Node* node : graph.nodes()) {
    const bool is_layer = node->traits().has_weights || node->is<Lstm>() || node->is<Gru>();
    Value* weights = is_layer ? node->input(node->op().data_inputs) : nullptr;
    if (weights == nullptr || weights->constant() == nullptr) continue;
    const std::string stem = weights->name().empty() ? node->name() + ".weight" : weights->name();
    std::string name = stem;
    for (int number = 1; owners.emplace(name, weights).first->second != weights; ++number)
      name = fmt::format("{}_{}", stem, number);
    weights->set_name(name);
  }
}

Type with_scales(const Type& type, const std::vector<float>& scales) {
  if (scales.empty()) return type;
  Quantization grid = *type.quantization;
  if (scales != grid.scales) grid.observed_min = grid.observed_max = {};
  grid.scales = scales;
  return type.with_quantization(type.element, std::move(grid));
}

void apply_learned(Value& value, const LearnedValue& learned) {
  const Type type = with_scales(value.type(), learned.scales);
  type.validate();
  if (value.constant() == nullptr) return value.set_type(type);
  Graph& graph = value.uses().front().user->graph();
  const Tensor tensor(type, learned.stored.size() > 0 ? learned.stored : value.constant()->bytes());
  graph.replace_all_uses(value, *graph.add_constant(tensor, value.name()));
}

}  // namespace

Command to_module_command() {
  const CommandOptions own = {
      kModelOperand, {.name = "target"}, {.name = "dequantize", .kind = CommandOption::Kind::Flag}};
  return {.name = "to_module", .options = own + source_options() + quantization_options()};
}

Model model_to_train(const Arguments& arguments, Notes& notes) {
  const CommandOptions options = to_module_command().options;
  const Target& target = target_named(arguments);
  Quantizer quantizer(arguments, options, target);
  ReadOptions reading = read_options_from(arguments);
  reading.open_batch_is_one = target.format == Format::C;

  const std::string path = arguments.text("model");
  Model model = load_source(path, arguments, reading, notes);
  about_file(path, [&] {
    expect_only_signature(model);
    Optimizer optimizer({}, target, notes);
    use_integer_operators(model, target, optimizer, false, notes);
    if (arguments.has("dequantize")) {
      model.graphs[0] = dequantized(model.main());
      model.metadata.clear();
    }
    if (quantizer.has_work()) {
      optimizer.expect_quantizing(quantizer.makes_integers());
      optimizer.optimize(model);
      quantizer.quantize(model, notes);
      optimizer.expect_quantizing(false);
      optimizer.optimize(model);
    } else {
      simplify_and_fuse(model, target, notes);
    }
    for (Graph* graph : with_bodies(model.main())) separate_constants(*graph);
    name_weights(model.main());
    verify(model);
  });
  return model;
}

Values values_of(const Graph& graph) {
  Values values;
  std::set<const Value*> seen = {nullptr};
  const auto add = [&](const Values& more) {
    for (Value* value : more) {
      if (seen.insert(value).second) values.push_back(value);
    }
  };
  for (const Graph* part : with_bodies(graph)) {
    add(part->inputs());
    for (const Node* node : part->nodes()) {
      add(node->inputs());
      add(node->results());
    }
    add(part->outputs());
  }
  return values;
}

Model with_learned_values(const Model& model, const std::map<size_t, LearnedValue>& learned) {
  Model result = model.clone();
  Graph& graph = result.main();
  const Values values = values_of(graph);
  for (const auto& [place, change] : learned) apply_learned(*values.at(place), change);
  for (size_t i = 0; i < graph.states().size(); ++i) {
    const Type& type = graph.inputs()[graph.input_ports().size() + i]->type();
    const Tensor& initial = graph.states()[i].initial;
    graph.set_state_initial(i, initial.reinterpreted(initial.type().with_storage_of(type)));
  }
  for (Graph* part : with_bodies(graph)) part->tidy();
  verify(result);
  return result;
}

std::vector<TensorStack> run_node(const Node& node, const std::vector<TensorStack>& stacks, int64_t count,
                                  const DimBindings& bindings) {
  Graph graph;
  Values operands;
  for (const Value* input : node.inputs()) {
    if (input == nullptr || input->constant() != nullptr) {
      operands.push_back(input != nullptr ? graph.add_constant(*input->constant()) : nullptr);
    } else {
      const Shape shape = to_shape(stacks.at(graph.inputs().size()).sizes);
      operands.push_back(graph.add_input({input->name()}, input->type().with_shape(shape)));
    }
  }
  std::vector<Type> storages;
  for (const Value* result : node.results()) storages.push_back(result->type());
  Builder builder(graph);
  builder.set_origin(node.shared_origin());
  for (Value* result : builder.add_many_as(storages, node.attributes().substitute(bindings), operands))
    graph.add_output({}, result);

  Executor executor(graph);
  std::vector<std::string> stored(storages.size());
  std::vector<TensorStack> results(storages.size());
  for (int64_t sample = 0; sample < count; ++sample) {
    std::vector<Tensor> inputs;
    for (const Value* input : graph.inputs()) {
      const int64_t size = input->type().byte_size();
      inputs.push_back(Tensor(input->type(), stacks[inputs.size()].stored.slice(sample * size, size)));
    }
    const std::vector<Tensor> outputs = executor.run(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      stored[i] += outputs[i].bytes().text();
      results[i].sizes = outputs[i].type().sizes();
    }
  }
  for (size_t i = 0; i < results.size(); ++i) results[i].stored = Bytes(std::move(stored[i]));
  return results;
}

}  // namespace sprat
