#include "formats/onnx/reader.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "formats/onnx/data_types.h"
#include "formats/onnx/read/scope.h"
#include "ops/conversion.h"
#include "ops/folding.h"

namespace sprat::onnx {
namespace {

constexpr int64_t kNewestOpset = 29;

// Exporters put anything in a size's name. This gives each name a symbol that is an identifier, and its own.
class SymbolNames {
 public:
  Dim of(const ValueInfoProto& input, size_t axis, const DimensionProto& dimension) {
    if (dimension.value >= 0) return dimension.value;
    const std::string& given = dimension.parameter;
    if (given.empty() || given == "?" || given == "None" || given == "-1") {
      return fresh(fmt::format("{}_{}", input.name, axis));
    }
    if (!named_.contains(given)) named_[given] = fresh(given);
    return named_[given];
  }

 private:
  Dim fresh(std::string name) {
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (std::isdigit(static_cast<unsigned char>(name[0])) != 0) name.insert(0, "_");
    while (!taken_.insert(name).second) name += '_';
    return Dim::symbol(name);
  }

  std::map<std::string, Dim> named_;
  std::set<std::string> taken_;
};

Type declared_type(const ValueInfoProto& input, const ReadOptions& options, SymbolNames& symbols) try {
  if (input.element_type == 0) unsupported("it is not a tensor");
  Type type = {decode_element_type(input.element_type)};
  if (input.shape) {
    for (const DimensionProto& size : *input.shape) type.shape.push_back(symbols.of(input, type.shape.size(), size));
  } else if (const auto given = options.input_shapes.find(input.name); given != options.input_shapes.end()) {
    type.shape = to_shape(given->second);
  } else {
    throw Error(ErrorKind::Unsupported, "the model does not give its rank",
                fmt::format("give its shape, as in --input-shape {}=1x3x224x224", input.name));
  }
  type.validate();
  return type;
} catch (const Error& error) {
  throw error.within(fmt::format("input '{}'", input.name));
}

std::vector<DeclaredInput> declared_inputs(const GraphProto& graph, const ReadOptions& options) {
  // Older files list their weights as inputs too.
  std::set<std::string_view> weights;
  for (const TensorProto& tensor : graph.initializers) weights.insert(tensor.name);
  std::set<std::string_view> seen;
  std::vector<DeclaredInput> inputs;
  SymbolNames symbols;
  for (const ValueInfoProto& input : graph.inputs) {
    if (input.name.empty() || !seen.insert(input.name).second) malformed("two inputs are named '{}'", input.name);
    if (!weights.contains(input.name)) inputs.push_back({{input.name}, declared_type(input, options, symbols)});
  }
  return inputs;
}

// An integer input that is only ever given one scale is a quantized input.
void adopt_input_scale(Graph& graph, Value& input) {
  const std::vector<Use> uses = input.uses();
  const auto gives_the_scale = [&](const Use& use) {
    if (!use.user->is<Cast>()) return false;
    const Type& type = use.user->result()->type();
    return type.is_quantized() && type.quantization->per_tensor() && type == uses[0].user->result()->type();
  };
  if (uses.empty() || !std::ranges::all_of(uses, gives_the_scale)) return;
  input.set_type(uses[0].user->result()->type());
  for (const Use& use : uses) graph.replace_all_uses(*use.user->result(), input);
}

void read_main_graph(const ModelProto& model, const GraphProto& proto, Graph& graph, const ReadOptions& options,
                     Notes& notes) {
  Reading reading = {model, notes, TensorLoader(options.folder)};
  FoldingBuilder builder(graph);
  Scope scope(reading, builder);
  if (scope.opset() > kNewestOpset) {
    notes.warn(
        fmt::format("the model uses opset {}; its operators are read as in opset {}, the newest that Sprat knows",
                    scope.opset(), kNewestOpset));
  }
  const std::vector<DeclaredInput> inputs = declared_inputs(proto, options);
  const Values values = declare_inputs(graph, inputs, options, notes).values;
  for (size_t i = 0; i < inputs.size(); ++i) scope.define(inputs[i].port.name, {values[i]});

  const Items outputs = scope.read_graph(proto);
  if (options.readable_part != nullptr && !reading.refused.empty()) {
    *options.readable_part = {.graphs = {graph.clone()}, .source = Format::Onnx};
    // A refused operator may have left its first nodes, which must not pass for it.
    for (Node* node : options.readable_part->main().nodes()) node->set_origin(nullptr);
  }
  reading.refused.throw_if_any(
      {}, reading.hint.empty() ? "cut the model before them with `sprat extract --to VALUE`" : reading.hint);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueInfoProto& output = proto.outputs[i];
    if (outputs[i].value == nullptr) unsupported("the output '{}' is a sequence, not a tensor", output.name);
    if (output.element_type != 0 && decode_element_type(output.element_type) != outputs[i].value->type().element) {
      malformed("the output '{}' is computed as {}, but declared otherwise", output.name,
                outputs[i].value->type().to_string());
    }
    graph.add_output({output.name}, outputs[i].value);
  }
  graph.remove_dead_nodes();
  for (Value* input : graph.inputs()) adopt_input_scale(graph, *input);
  graph.remove_dead_nodes();
}

}  // namespace

bool looks_like_onnx(const Bytes& file) {
  // Field 1, the IR version, comes first.
  return file.size() >= 4 && file.data()[0] == 8 && file.data()[1] >= 1 && file.data()[1] < 128;
}

Model read(const Bytes& file, const ReadOptions& options, Notes& notes) {
  const ModelProto proto = parse_model(file);
  if (!proto.graph) malformed("it holds no graph");
  if (proto.graph->outputs.empty()) malformed("its graph has no outputs");
  Model model = {.graphs = {std::make_shared<Graph>()}, .source = Format::Onnx, .description = proto.description};
  for (const auto& [key, value] : proto.metadata) model.metadata.push_back({key, Bytes(value)});
  read_main_graph(proto, *proto.graph, model.main(), options, notes);
  return model;
}

}  // namespace sprat::onnx
