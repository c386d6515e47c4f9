#include "driver/model_report.h"

#include <algorithm>
#include <cmath>

#include "driver/facts.h"
#include "ir/text.h"
#include "ops/queries.h"
#include "report/html.h"
#include "support/text.h"

namespace sprat {
namespace {

// A node or a port, as both the page and Graphviz draw it.
struct Box {
  std::string name;
  std::string operation;
  const Node* node = nullptr;
  // Null for a node with no result.
  const Value* value = nullptr;
  std::vector<size_t> inputs;

  std::string shape() const {
    return value != nullptr ? value->type().with_element(value->type().element).to_string() : "";
  }
};

std::vector<Box> boxes_of(const Graph& graph) {
  std::vector<Box> boxes;
  std::vector<size_t> makers(graph.value_limit());
  const auto add = [&](Box box, const Values& inputs, const Values& results) {
    for (const Value* input : inputs) {
      if (input != nullptr && input->constant() == nullptr) box.inputs.push_back(makers[input->id()]);
    }
    for (const Value* result : results) makers[result->id()] = boxes.size();
    boxes.push_back(std::move(box));
  };
  const auto port_box = [&](const std::vector<Port>& ports, size_t index, const char* role, const Value* value) {
    const bool is_state = index >= ports.size();
    return Box{is_state ? graph.states()[index - ports.size()].name : ports[index].name, is_state ? "state" : role,
               nullptr, value};
  };
  for (size_t i = 0; Value * input : graph.inputs())
    add(port_box(graph.input_ports(), i++, "input", input), {}, {input});
  for (const Node* node : graph.nodes()) {
    const Value* result = node->results().empty() ? nullptr : node->result();
    add({node->name(), is_depthwise(*node) ? "depthwise conv" : std::string(node->op_name()), node, result},
        node->inputs(), node->results());
  }
  for (size_t i = 0; Value * output : graph.outputs())
    add(port_box(graph.output_ports(), i++, "output", output), {output}, {});
  return boxes;
}

Json box_json(const Box& box) {
  Json json = Json::object().set("name", box.name).set("operator", box.operation).set("inputs", box.inputs);
  json.set("shape", box.shape()).set("type", box.value != nullptr ? short_type_text(box.value->type()) : "");
  if (box.node == nullptr) return json.set("is_port", true).set("fields", "").set("origin", "");

  int64_t weight_bytes = 0, result_bytes = 0;
  for (const Value* input : box.node->inputs())
    weight_bytes += input && input->constant() ? nominal_bytes(input->type()) : 0;
  for (const Value* result : box.node->results()) result_bytes += nominal_bytes(result->type());
  constexpr size_t kLongestFields = 400;
  const Origin& origin = box.node->origin();
  json.set("fields", fields_to_text(box.node->attributes()).substr(0, kLongestFields));
  json.set("origin", fmt::format("{} {} {}", origin.operation, origin.module, origin.location));
  return json.set("macs", count_macs(*box.node)).set("weight_bytes", weight_bytes).set("result_bytes", result_bytes);
}

// With no plan there are no offsets, so each step is one block.
std::vector<ArenaBlock> live_blocks(const Graph& graph) {
  std::vector<ArenaBlock> blocks;
  const Ints live = live_bytes_at_each_node(graph);
  for (int64_t step = 0; const Node* node : graph.nodes()) {
    blocks.push_back({node->name(), 0, live[step], step, step});
    ++step;
  }
  return blocks;
}

Json error_json(const LayerError& error, const Graph& graph) {
  // JSON has no infinity.
  const auto decibels = [](const Noise& noise) {
    return std::isnan(noise.signal_to_noise_db()) ? -999 : std::clamp(noise.signal_to_noise_db(), -999.0, 999.0);
  };
  const Node* node = error.match.candidate->producer();
  const bool is_output = error.match.output >= 0;
  Json json = Json::object().set("name", is_output ? graph.output_ports()[error.match.output].name : node->name());
  json.set("operator", is_output ? "output" : node->op_name());
  json.set("alone", decibels(error.alone)).set("accumulated", decibels(error.accumulated));
  json.set("saturated",
           static_cast<double>(error.saturated) / static_cast<double>(std::max<int64_t>(error.accumulated.count, 1)));
  const PairedHistogram& values = error.values;
  return json.set("histogram", Json::object()
                                   .set("low", values.low)
                                   .set("high", values.high)
                                   .set("wanted", values.wanted)
                                   .set("got", values.got));
}

std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

OutputFile ModelReport::as_page(std::string path) const {
  Json nodes = Json::array(), blocks = Json::array(), error_rows = Json::array(), pass_rows = Json::array();
  for (const Box& box : boxes_of(*graph)) nodes.push(box_json(box));
  for (const ArenaBlock& block : arena.empty() ? live_blocks(*graph) : arena) {
    Json json = Json::object().set("name", block.name).set("offset", block.offset).set("bytes", block.bytes);
    blocks.push(json.set("first", block.first_step).set("last", block.last_step));
  }
  for (const LayerError& error : errors) error_rows.push(error_json(error, *graph));
  for (const auto& [pass, rewrites] : passes) {
    pass_rows.push(Json::object().set("name", pass->name).set("summary", pass->summary).set("rewrites", rewrites));
  }
  Json content = Json::object().set("title", title).set("summary", summary).set("nodes", nodes).set("blocks", blocks);
  content.set("is_planned", !arena.empty()).set("errors", error_rows).set("passes", pass_rows);
  return {std::move(path), {Bytes(report_page(content))}};
}

OutputFile dot_file(std::string path, const Graph& graph) {
  std::string text = "digraph model {\n  node [shape=box, fontname=sans];\n";
  for (size_t index = 0; const Box& box : boxes_of(graph)) {
    text += fmt::format("  n{} [label=\"{}\\n{}\\n{}\"{}];\n", index, box.operation, dot_escaped(box.name),
                        dot_escaped(box.shape()), box.node == nullptr ? ", style=dashed" : "");
    for (const size_t input : box.inputs) text += fmt::format("  n{} -> n{};\n", input, index);
    ++index;
  }
  return {std::move(path), {Bytes(text + "}\n")}};
}

}  // namespace sprat
