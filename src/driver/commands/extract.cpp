#include "passes/extract.h"

#include <algorithm>
#include <set>

#include "driver/commands/commands.h"
#include "driver/output.h"
#include "driver/source.h"
#include "ir/verifier.h"
#include "ops/control.h"
#include "support/text.h"

namespace sprat {
namespace {

bool holds_refused_operator(const Node* node) {
  const auto holds_one = [](const auto& body) { return std::ranges::any_of(body->nodes(), holds_refused_operator); };
  return (node->is<Opaque>() && node->as<Opaque>().format.empty()) || std::ranges::any_of(node->bodies(), holds_one);
}

bool ends_before_refused_operators(const Graph& part, const Graph& whole) {
  const std::vector<Node*> nodes = whole.nodes();
  std::set<const Origin*> doubtful;
  for (auto node = std::ranges::find_if(nodes, holds_refused_operator); node != nodes.end(); ++node) {
    doubtful.insert((*node)->shared_origin().get());
  }
  return std::ranges::none_of(part.nodes(),
                              [&](const Node* node) { return doubtful.contains(node->shared_origin().get()); });
}

Model load_part(const Arguments& arguments, const std::string& path, ReadOptions options, Notes& notes) {
  const auto cut = [&](const Graph& whole) {
    return about_file(path, [&] { return extract_subgraph(whole, arguments.all("from"), arguments.all("to")); });
  };
  Model readable;
  if (arguments.has("to")) options.readable_part = &readable;
  Model model;
  try {
    model = load_model(path, options, notes);
  } catch (const Error& refusal) {
    if (readable.graphs.empty()) throw;
    try {
      model = {.graphs = {cut(readable.main())}, .source = readable.source};
    } catch (const Error& error) {
      throw Error(refusal.kind(), refusal.what(), fmt::format("among what comes before them, {}", error.what()));
    }
    if (!ends_before_refused_operators(model.main(), readable.main())) throw;
    verify(model);
    return model;
  }
  if (model.graphs.size() > 1) {
    notes.note(fmt::format("cutting the signature '{}'; --signature picks another", printable(model.main().name)));
  }
  // Metadata speaks of the whole model's inputs and outputs.
  return {.graphs = {cut(model.main())}, .source = model.source};
}

Outcome extract_part(const Arguments& arguments, Notes& notes) {
  if (!arguments.has("from") && !arguments.has("to")) usage_error("say where to cut, with --from or --to");
  const auto load = [&](const std::string& path, const ReadOptions& options, Notes&) {
    return load_part(arguments, path, options, notes);
  };
  return convert_loaded(load, arguments, notes);
}

}  // namespace

Command extract_command() {
  const CommandOptions cuts = {
      {"from", "VALUE", "Values that become inputs", CommandOption::Kind::Several},
      {"to", "VALUE", "Values that become the outputs; the default is the model's own", CommandOption::Kind::Several},
  };
  return {
      .name = "extract",
      .summary = "Cut out the part of a model between named values, and convert it",
      .example = "sprat extract model.onnx -o backbone.tflite --to features",
      .options = CommandOptions{kModelOperand} + output_options() + cuts + source_options(),
      .run = extract_part,
  };
}

}  // namespace sprat
