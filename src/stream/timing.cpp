#include "stream/timing.h"

#include <algorithm>
#include <sstream>

#include "ir/text.h"
#include "ops/folding.h"
#include "ops/movement.h"
#include "stream/state_pairs.h"
#include "support/checked_math.h"

// The record is lines of text. The first has the version and the numbers of inputs, outputs and states. Each input and
// output has a line with its axis, length, delay and shape. Each state has one with the stored value that it starts
// filled with, as a scalar in the text form.

namespace sprat::stream {
namespace {

constexpr std::string_view kTimingEntry = "sprat.stream";
constexpr int kTimingVersion = 1;

struct TimingRecord {
  std::vector<PortTiming> ports;
  std::vector<std::string> shapes;
  size_t inputs = 0;
  size_t outputs = 0;
  std::vector<std::string> starts;
};

std::optional<TimingRecord> record_in(const Model& model) {
  const auto entry = std::ranges::find(model.metadata, kTimingEntry, &Metadata::name);
  if (entry == model.metadata.end()) return std::nullopt;
  std::istringstream text{std::string(entry->content.text())};
  if (int version = 0; !(text >> version) || version != kTimingVersion) {
    unsupported("its record of streaming is not of version {}", kTimingVersion);
  }
  TimingRecord record;
  size_t states = 0;
  text >> record.inputs >> record.outputs >> states;
  for (const size_t count : {record.inputs, record.outputs}) {
    for (size_t i = 0; text && i < count; ++i) {
      PortTiming& port = record.ports.emplace_back();
      text >> port.axis >> port.length >> port.delay >> record.shapes.emplace_back();
    }
  }
  for (size_t i = 0; text && i < states; ++i) std::getline(text >> std::ws, record.starts.emplace_back());
  if (!text) malformed("its record of streaming is cut short");
  return record;
}

bool suits(const PortTiming& port, const Type& type) {
  return port.axis >= kNoAxis && port.axis < type.rank() && port.length > 0 && port.delay >= 0 &&
         std::max(port.length, port.delay) <= kMaxElements && type.is_static() && type.element_count() > 0;
}

}  // namespace

size_t Timing::leading_input() const {
  return std::ranges::find_if(inputs, [](const PortTiming& port) { return port.axis != kNoAxis; }) - inputs.begin();
}

int64_t Timing::items(const Graph& graph, const Value& value, const PortTiming& port, int64_t length) const {
  const int64_t step = inputs[leading_input()].items_in_run(*graph.inputs()[leading_input()]);
  return port.length + checked_multiply(length - window(), port.items_in_run(value)) / step;
}

int64_t Timing::runs(const Graph& graph, int64_t length) const {
  int64_t most = 1;
  const auto cover = [&](const Value& value, const PortTiming& port) {
    most = std::max(most, ceil_divide(port.delay + items(graph, value, port, length), port.items_in_run(value)));
  };
  for (size_t i = 0; i < inputs.size(); ++i) cover(*graph.inputs()[i], inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) cover(*graph.outputs()[i], outputs[i]);
  return most;
}

std::string start_of(const State& state) {
  const Type& type = state.initial.type();
  if (is_float(type.element)) return fmt::format("{}", state.initial.real_at(0));
  return fmt::format("{}", state.initial.to_ints().at(0));
}

void record_timing(Model& model, const Timing& timing) {
  const Graph& graph = model.main();
  std::string text =
      fmt::format("{} {} {} {}\n", kTimingVersion, timing.inputs.size(), timing.outputs.size(), graph.states().size());
  const auto add_ports = [&](const std::vector<PortTiming>& ports, const Values& values) {
    for (size_t i = 0; i < ports.size(); ++i) {
      text +=
          fmt::format("{} {} {} {}\n", ports[i].axis, ports[i].length, ports[i].delay, to_string(values[i]->shape()));
    }
  };
  add_ports(timing.inputs, graph.inputs());
  add_ports(timing.outputs, graph.outputs());
  for (const State& state : graph.states()) {
    text += fmt::format("{}[] {{{}}}\n", to_string(state.initial.type().element), start_of(state));
  }
  std::erase_if(model.metadata, [](const Metadata& entry) { return entry.name == kTimingEntry; });
  model.metadata.push_back({std::string(kTimingEntry), Bytes(text)});
}

std::optional<Timing> recorded_timing(const Model& model) {
  const std::optional<TimingRecord> record = record_in(model);
  const Graph& graph = model.main();
  if (!record || record->inputs != graph.input_ports().size() || record->outputs != graph.output_ports().size()) {
    return std::nullopt;
  }
  Timing timing;
  for (size_t i = 0; i < record->ports.size(); ++i) {
    const bool is_input = i < record->inputs;
    const Type& type = (is_input ? graph.inputs()[i] : graph.outputs()[i - record->inputs])->type();
    if (to_string(type.shape) != record->shapes[i]) return std::nullopt;
    if (!suits(record->ports[i], type)) malformed("its record of streaming does not suit {}", type.to_string());
    (is_input ? timing.inputs : timing.outputs).push_back(record->ports[i]);
  }
  if (timing.leading_input() == timing.inputs.size()) malformed("its record of streaming names no input");
  return timing;
}

void refresh_record(Model& model) {
  if (const std::optional<Timing> timing = recorded_timing(model)) record_timing(model, *timing);
}

void restore_states(Model& model) {
  const std::optional<TimingRecord> record = record_in(model);
  Graph& graph = model.main();
  if (!record || graph.input_ports().size() != record->inputs + record->starts.size() ||
      graph.output_ports().size() != record->outputs + record->starts.size()) {
    return;
  }
  for (const std::string& text : record->starts) {
    const Type type = graph.inputs()[record->inputs]->type();
    const Tensor start = parse_tensor(text);
    if (start.type() != Type{type.element} || !type.is_static())
      malformed("its record of streaming does not suit {}", type.to_string());
    const Tensor initial = compute(Broadcast{type.shape}, {start});
    make_state(graph, {record->inputs, record->outputs}, initial.reinterpreted(type));
  }
  graph.tidy();
}

}  // namespace sprat::stream
