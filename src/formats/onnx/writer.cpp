#include "formats/onnx/writer.h"

#include <filesystem>
#include <utility>

#include "compose/metadata.h"
#include "formats/onnx/write/node_writers.h"
#include "support/checked_math.h"
#include "support/text.h"

namespace sprat::onnx {
namespace {

// The oldest that can hold the opset, since runtimes refuse newer ones than they know.
int64_t ir_version_for(int64_t opset) { return opset <= 18 ? 8 : opset <= 20 ? 9 : 10; }

std::string port_name(const Port& port, std::string_view kind, size_t index) {
  if (!port.name.empty()) return port.name;
  return !port.signature_name.empty() ? port.signature_name : fmt::format("{}{}", kind, index);
}

void expose_states_with_note(Graph& graph, Notes& notes) {
  for (const State& state : graph.states()) {
    const std::vector<float> start = state.initial.to_reals();
    notes.note(
        fmt::format("ONNX has no state, so '{0}' is now an input: feed it '{0}_next' from the run before, and "
                    "at first {1}",
                    state.name,
                    start == std::vector<float>(start.size()) ? "the value that stands for 0"
                                                              : "the source model's initial value, which is not 0"));
  }
  graph.expose_states();
}

GraphProto write_main_graph(Writing& writing, const Graph& graph) {
  GraphProto proto = {graph.name.empty() ? "main" : printable(graph.name)};
  Names inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    inputs.push_back(writing.names.fresh({}));
    writing.names.fix(inputs[i], port_name(graph.input_ports()[i], "input", i));
    proto.inputs.push_back(value_info(inputs[i], graph.inputs()[i]->type()));
  }
  Emitter e(writing, proto, graph, inputs);
  writing.main = &e;
  Names outputs = e.write_nodes();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string wanted = port_name(graph.output_ports()[i], "output", i);
    const std::string* has = writing.names.fixed(outputs[i]);
    if (has == nullptr || *has != wanted) {
      outputs[i] = as_output(e, outputs[i]);
      writing.names.fix(outputs[i], wanted);
    }
    proto.outputs.push_back(value_info(outputs[i], graph.outputs()[i]->type()));
  }
  writing.main = nullptr;
  writing.refused.throw_if_any(" in ONNX");
  writing.names.apply(proto);
  return proto;
}

// Small tensors stay, since runtimes read them to infer shapes. The others start on a page, so that they can be mapped.
void move_weights_out(GraphProto& graph, OutputFile& data, int64_t& size) {
  constexpr int64_t kPageBytes = 4096;
  for (TensorProto& tensor : graph.initializers) {
    const int64_t length = std::ssize(tensor.raw), start = round_up(size, kPageBytes);
    if (length < kPageBytes) continue;
    tensor.external = {{"location", std::filesystem::path(data.path).filename().string()},
                       {"offset", std::to_string(start)},
                       {"length", std::to_string(length)}};
    data.pieces.push_back(Bytes::allocate(start - size));
    data.pieces.push_back(std::exchange(tensor.raw, {}));
    size = start + length;
  }
  for (const NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph != nullptr) move_weights_out(*attribute.graph, data, size);
    }
  }
}

}  // namespace

std::vector<OutputFile> write(const Model& model, const std::string& path, Notes& notes) {
  if (model.graphs.size() > 1) {
    throw Error(ErrorKind::Unsupported, fmt::format("an ONNX file holds one signature, not {}", model.graphs.size()),
                fmt::format("choose one, as in --signature {}", model.main().name));
  }
  const std::shared_ptr<Graph> graph = model.main().clone();
  expose_states_with_note(*graph, notes);

  Writing writing = {notes};
  ModelProto proto = {.producer = "sprat", .graph = write_main_graph(writing, *graph)};
  proto.opsets = {{"", writing.opset}};
  proto.ir_version = ir_version_for(writing.opset);
  if (model.source == Format::Onnx) proto.description = model.description;
  for (const Metadata& entry : model.metadata) {
    if (is_kept_in(Format::Onnx, entry, model)) proto.metadata.emplace_back(entry.name, entry.content.text());
  }
  OutputFile file = {path, serialize_model(proto)};
  if (file.size() < INT32_MAX) return {file};

  OutputFile data = {path + ".data"};
  int64_t data_size = 0;
  move_weights_out(*proto.graph, data, data_size);
  file.pieces = serialize_model(proto);
  if (file.size() >= INT32_MAX) unsupported("even without its weights, the model is larger than ONNX's 2 GB");
  notes.note(fmt::format("an ONNX file holds 2 GB, so the weights are in {}, which must stay beside it", data.path));
  return {file, data};
}

}  // namespace sprat::onnx
