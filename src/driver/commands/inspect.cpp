#include "driver/commands/commands.h"
#include "driver/facts.h"
#include "driver/model_report.h"
#include "driver/source.h"
#include "ops/queries.h"
#include "report/table.h"
#include "support/text.h"

namespace sprat {
namespace {

Json describe_ports(std::string_view role, const std::vector<Port>& ports, const Values& values, Table& table) {
  Json list = Json::array();
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    const bool has_alias = !port.signature_name.empty() && port.signature_name != port.name;
    table.add({std::string(role), port.name + (has_alias ? " (" + port.signature_name + ")" : ""),
               short_type_text(values[i]->type())});
    Json entry = Json::object().set("name", port.name);
    if (!port.signature_name.empty()) entry.set("signature_name", port.signature_name);
    list.push(with_type_members(entry, values[i]->type()));
  }
  return list;
}

Json describe_nodes(const Graph& graph, std::string& text) {
  Table table("llrl", "  ");
  table.add({"operator", "result", "MACs", "value"});
  Json list = Json::array();
  for (const Node* node : graph.nodes()) {
    const int64_t macs = count_macs(*node);
    std::vector<std::string> types, names;
    Json results = Json::array();
    for (const Value* result : node->results()) {
      types.push_back(result->type().with_element(result->type().element).to_string());
      names.push_back(result->name());
      results.push(with_type_members(Json::object().set("name", result->name()), result->type()));
    }
    table.add({std::string(node->op_name()), join(types), macs > 0 ? with_commas(macs) : "", join(names)});
    list.push(Json::object()
                  .set("name", node->name())
                  .set("operator", node->op_name())
                  .set("macs", macs)
                  .set("results", results));
  }
  text += table.text();
  return list;
}

Json describe_signature(const Graph& graph, std::string& text) {
  Table table("", "  ");
  Json json = Json::object().set("name", graph.name), states = Json::array();
  json.set("inputs", describe_ports("input", graph.input_ports(), graph.inputs(), table));
  json.set("outputs", describe_ports("output", graph.output_ports(), graph.outputs(), table));
  for (const State& state : graph.states()) {
    table.add({"state", state.name, short_type_text(state.initial.type())});
    states.push(with_type_members(Json::object().set("name", state.name), state.initial.type()));
  }
  text += (graph.name.empty() ? "" : printable(graph.name) + "\n") + table.text() + "\n";
  return json.set("states", states).set("nodes", describe_nodes(graph, text));
}

Outcome inspect_model(const Arguments& arguments, Notes& notes) {
  const std::string path = arguments.text("model");
  const Model model = load_source(path, arguments, read_options_from(arguments), notes);
  const ModelFacts facts = about_file(path, [&] { return ModelFacts::of(model); });
  std::string text;
  Json signatures = Json::array();
  for (const auto& graph : model.graphs) {
    signatures.push(describe_signature(*graph, text));
    text += "\n";
  }
  const std::string open_sizes = facts.has_open_sizes ? ", with open sizes counted as 1" : "";
  Table totals("", "  ");
  totals.add({"operators", facts.operators_text()});
  totals.add({"MACs", with_commas(facts.macs) + open_sizes});
  totals.add({"constants", bytes_text(facts.constant_bytes)});
  totals.add({"RAM", bytes_text(facts.activation_bytes) + " of live tensors at the peak" + open_sizes});
  std::vector<OutputFile> files;
  if (arguments.has("dot")) files.push_back(dot_file(arguments.text("dot"), model.main()));
  if (arguments.has("report"))
    files.push_back(ModelReport{path, totals.text(), &model.main()}.as_page(arguments.text("report")));
  write_files(files);
  Json json = Json::object().set("format", to_string(model.source)).set("operators", facts.operators_json());
  json.set("macs", facts.macs).set("constant_bytes", facts.constant_bytes).set("ram_bytes", facts.activation_bytes);
  return {fmt::format("{}{} ({})\n{}", text, printable(path), to_string(model.source), totals.text()),
          json.set("signatures", signatures)};
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "Show a model's inputs, outputs, layers and costs",
      .example = "sprat inspect model.onnx",
      .options =
          CommandOptions{kModelOperand, kReportOption, {"dot", "FILE.dot", "Also write the graph for Graphviz"}} +
          source_options(),
      .run = inspect_model,
  };
}

}  // namespace sprat
