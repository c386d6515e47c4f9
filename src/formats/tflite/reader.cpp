#include "formats/tflite/reader.h"

#include <algorithm>
#include <set>

#include "formats/tflite/conventions.h"
#include "formats/tflite/file/attachments.h"
#include "formats/tflite/read/subgraph_reader.h"
#include "formats/tflite/tensors.h"
#include "ops/folding.h"
#include "support/text.h"

namespace sprat::tflite {
namespace {

// These count tensors or operators, and would be wrong in any file but their own.
constexpr std::string_view kPositionalMetadata[] = {"OfflineMemoryAllocation", "model_control_dependencies",
                                                    "debug_metadata",          "buffer_location",
                                                    "ONE_source_table",        "ONE_op_table",
                                                    "ONE_execution_plan_table"};

std::vector<Metadata> lasting_metadata(const File& file, const Bytes& bytes) {
  std::vector<Metadata> kept;
  for (const Metadata& entry : file.metadata) {
    if (entry.name == "COMPRESSION_METADATA") unsupported("its weights are compressed for TFLite Micro");
    if (std::ranges::count(kPositionalMetadata, entry.name) == 0 && !entry.name.starts_with("sprat/"))
      kept.push_back(entry);
  }
  if (const Bytes archive = detach_archive(bytes); !archive.empty())
    kept.push_back({std::string(kAttachmentsEntry), archive});
  const auto has_sparse_weights = [](const Subgraph& graph) {
    return std::ranges::any_of(graph.tensors, [](const FileTensor& tensor) { return tensor.sparsity.has_value(); });
  };
  if (std::ranges::any_of(file.subgraphs, has_sparse_weights)) kept.push_back({std::string(kSparseEntry), {}});
  return kept;
}

// The first subgraph is the one that runtimes call, whether it has a signature or not.
std::vector<Signature> chosen_signatures(const File& file, const std::string& wanted) {
  std::vector<Signature> all = file.signatures;
  std::ranges::stable_sort(all, {}, &Signature::subgraph);
  if (all.empty() || all[0].subgraph != 0) all.insert(all.begin(), Signature{all.empty() ? "" : "main"});
  if (wanted.empty()) return all;
  std::vector<std::string> names;
  for (const Signature& signature : all) {
    names.push_back(signature.name.empty() ? "serving_default" : signature.name);
    if (names.back() == wanted) return {signature};
  }
  throw Error(ErrorKind::Usage, fmt::format("there is no signature '{}'", wanted), suggestion(wanted, names));
}

std::vector<Port> ports_of(const Subgraph& graph, const Ints& tensors,
                           const std::vector<std::pair<std::string, int64_t>>& signature, std::string_view stem) {
  std::vector<Port> ports;
  std::set<std::string> taken;
  for (const int64_t tensor : tensors) {
    Port port{graph.tensors[tensor].name};
    if (port.name.empty()) port.name = fmt::format("{}{}", stem, ports.size());
    while (!taken.insert(port.name).second) port.name += fmt::format("_{}", ports.size());
    // A tensor that is listed twice has two names in the signature.
    auto earlier = std::count(tensors.begin(), tensors.begin() + std::ssize(ports), tensor);
    for (const auto& [name, index] : signature) {
      if (index == tensor && earlier-- == 0) port.signature_name = name;
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

// The file does not say which open sizes are equal, so each gets a symbol of its own.
Type input_type(const Subgraph& graph, size_t input, Model& model) {
  const FileTensor& tensor = graph.tensors[graph.inputs[input]];
  if (tensor.type == TensorType::Complex64) unsupported("input '{}' holds complex numbers", tensor.name);
  Type type = type_of(tensor, graph);
  if (tensor.signature.size() != tensor.shape.size()) return type;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.signature[axis] >= 0) continue;
    std::string symbol = axis == 0 ? "batch" : fmt::format("size{}", axis);
    if (input > 0) symbol += fmt::format("_{}", input);
    type.shape[axis] = Dim::symbol(symbol);
    model.metadata.push_back({std::string(kExampleSizeEntry) + symbol, Bytes(std::to_string(tensor.shape[axis]))});
  }
  return type;
}

void read_signature(FileReading& reading, const Signature& signature, const ReadOptions& options, Model& model) {
  const Subgraph& subgraph = reading.file.subgraphs[signature.subgraph];
  if (subgraph.outputs.empty() && subgraph.operators.empty()) malformed("the graph is empty");
  Graph& graph = *model.graphs.emplace_back(std::make_shared<Graph>());
  graph.name = signature.name;

  std::vector<DeclaredInput> declared;
  for (Port& port : ports_of(subgraph, subgraph.inputs, signature.inputs, "input")) {
    declared.push_back({std::move(port), input_type(subgraph, declared.size(), model)});
  }
  FoldingBuilder builder(graph);
  SubgraphReader reader(reading, signature.subgraph, builder, SubgraphReader::Role::Signature);
  const Values outputs = reader.read(declare_inputs(graph, declared, options, reading.notes).values);
  const std::vector<Port> ports = ports_of(subgraph, subgraph.outputs, signature.outputs, "output");
  for (size_t i = 0; i < outputs.size(); ++i) graph.add_output(ports[i], outputs[i]);
  graph.remove_dead_nodes();
}

}  // namespace

Model read(const Bytes& file, const ReadOptions& options, Notes& notes) {
  const File parsed = parse(file);
  Model model{.source = parsed.format, .description = parsed.description, .metadata = lasting_metadata(parsed, file)};
  FileReading reading{parsed, notes};
  for (const Subgraph& graph : parsed.subgraphs) reading.operators_left += 256 * (std::ssize(graph.operators) + 1);
  for (const Signature& signature : chosen_signatures(parsed, options.signature)) {
    read_signature(reading, signature, options, model);
  }
  return model;
}

}  // namespace sprat::tflite
