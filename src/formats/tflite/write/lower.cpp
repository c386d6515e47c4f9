#include "formats/tflite/write/lower.h"

#include <algorithm>

#include "compose/metadata.h"
#include "formats/tflite/conventions.h"
#include "formats/tflite/write/example_sizes.h"
#include "formats/tflite/write/pieces.h"

namespace sprat::tflite {
namespace {

std::vector<std::pair<std::string, int64_t>> signature_ports(const std::vector<Port>& ports, const Ints& tensors) {
  std::vector<std::pair<std::string, int64_t>> named;
  for (size_t i = 0; i < ports.size(); ++i) {
    named.emplace_back(ports[i].signature_name.empty() ? ports[i].name : ports[i].signature_name, tensors[i]);
  }
  return named;
}

}  // namespace

File lower(const Model& model, const Target& target, Notes& notes) {
  FileWriting writing{target, notes};
  writing.keeps_sparse = std::ranges::count(model.metadata, kSparseEntry, &Metadata::name) != 0;
  File& file = writing.file;
  file.format = target.format;
  file.description = model.description.empty() ? "Converted by Sprat" : model.description;
  for (const Metadata& entry : model.metadata) {
    if (is_kept_in(target.format, entry, model) && !entry.name.starts_with("sprat/")) file.metadata.push_back(entry);
  }

  // Signatures come first, and bodies after them all.
  file.subgraphs.resize(model.graphs.size());
  for (const std::shared_ptr<Graph>& graph : model.graphs) {
    const int64_t index = std::ssize(file.signatures);
    writing.examples = example_sizes(*graph, model.metadata);
    Subgraph subgraph = SubgraphWriter(writing).write(*graph, true);
    const bool is_named = model.graphs.size() > 1 || model.source == Format::Tflite || model.source == Format::Circle;
    file.signatures.push_back({is_named && !graph->name.empty() ? graph->name : "serving_default", index,
                               signature_ports(graph->input_ports(), subgraph.inputs),
                               signature_ports(graph->output_ports(), subgraph.outputs)});
    file.subgraphs[index] = std::move(subgraph);
  }
  add_initializer(writing);
  writing.refused.throw_if_any(fmt::format(" for target {}", target.name),
                               "cut the model before them with `sprat extract`, or fix open sizes with --input-shape");
  return std::move(file);
}

}  // namespace sprat::tflite
