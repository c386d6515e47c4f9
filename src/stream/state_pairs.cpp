#include "stream/state_pairs.h"

#include <algorithm>

#include "ir/builder.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::stream {
namespace {

std::optional<std::string> match_port(std::string_view pattern, const Port& port) {
  const std::optional<std::string> part = match_name(pattern, port.name);
  return part || port.signature_name.empty() ? part : match_name(pattern, port.signature_name);
}

[[noreturn]] void refuse_port(std::string_view role, const std::string& name, const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  throw Error(ErrorKind::Usage, fmt::format("the model has no {} '{}'", role, printable(name)),
              suggestion(name, names));
}

bool starts_recurrent_layer(const Value* value) {
  return std::ranges::all_of(value->uses(), [](const Use& use) {
    if (use.user->is<Reshape>()) return starts_recurrent_layer(use.user->result());
    return use.index > 0 && (use.user->is<Lstm>() || use.user->is<Gru>());
  });
}

}  // namespace

std::optional<std::string> match_name(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name ? std::optional(std::string()) : std::nullopt;
  const bool fits = name.size() >= pattern.size() - 1 && name.starts_with(pattern.substr(0, star)) &&
                    name.ends_with(pattern.substr(star + 1));
  return fits ? std::optional(std::string(name.substr(star, name.size() + 1 - pattern.size()))) : std::nullopt;
}

std::vector<StatePair> pairs_named(const Graph& graph, std::string_view input, std::string_view output) {
  const std::vector<Port>& outputs = graph.output_ports();
  std::vector<StatePair> pairs;
  for (size_t i = 0; i < graph.input_ports().size(); ++i) {
    const std::optional<std::string> part = match_port(input, graph.input_ports()[i]);
    if (!part) continue;
    std::string wanted(output);
    if (const size_t star = wanted.find('*'); star != std::string::npos) wanted.replace(star, 1, *part);
    const auto found =
        std::ranges::find_if(outputs, [&](const Port& port) { return match_port(wanted, port).has_value(); });
    if (found == outputs.end()) refuse_port("output", wanted, outputs);
    const auto place = static_cast<size_t>(found - outputs.begin());
    if (std::ranges::count(pairs, place, &StatePair::output) > 0) {
      usage_error("the output '{}' cannot be the next value of two inputs", printable(wanted));
    }
    pairs.push_back({i, place});
  }
  if (pairs.empty()) refuse_port("input", std::string(input), graph.input_ports());
  return pairs;
}

std::vector<StatePair> recognized_pairs(const Graph& graph) {
  const std::span<Value* const> inputs = graph.public_inputs();
  std::vector<StatePair> pairs;
  for (size_t i = 0; i < graph.output_ports().size(); ++i) {
    const Node* node = graph.outputs()[i]->producer();
    if (node == nullptr) continue;
    const auto* concat = node->get_if<Concat>();
    const bool appends = concat != nullptr && !node->input(0)->shape()[concat->axis].is_number();
    if (!appends && !node->is<UpdateSlice>() && !node->is<ScatterNd>() && !node->is<ScatterElements>()) continue;
    const auto input = static_cast<size_t>(std::ranges::find(inputs, node->input(0)) - inputs.begin());
    if (input < inputs.size() && std::ranges::count(pairs, input, &StatePair::input) == 0) pairs.push_back({input, i});
  }
  return pairs;
}

void make_state(Graph& graph, const StatePair& pair, Tensor initial) {
  Value* before = graph.inputs()[pair.input];
  const Type& next = graph.outputs()[pair.output]->type();
  const Type type = before->type();
  if (type.element != next.element || !std::ranges::equal(type.shape, next.shape, may_be_equal)) {
    usage_error("the input '{}' is {}, and the output '{}' is {}", printable(before->name()), type.to_string(),
                printable(graph.output_ports()[pair.output].name), next.to_string());
  }
  graph.replace_all_uses(*before, *graph.add_state({before->name(), std::move(initial)}));
  Value* after = graph.outputs()[pair.output];
  if (!same_storage(type, after->type())) {
    const bool rescales = type.is_quantized() && after->type().is_quantized();
    after = Builder(graph).add_as(type, rescales ? Attributes(Quantize{}) : Attributes(Cast{type.element}), {after});
  }
  graph.set_next_state(graph.states().size() - 1, after);
  graph.remove_input(pair.input);
  graph.remove_output(pair.output);
}

void make_states(Graph& graph, std::vector<StatePair> pairs, double initial) {
  for (size_t i = 0; i < pairs.size(); ++i) {
    const StatePair pair = pairs[i];
    const Value& input = *graph.inputs()[pair.input];
    if (!input.type().is_static()) {
      throw Error(ErrorKind::Usage,
                  fmt::format("a state has a fixed size, and '{}' is {}", input.name(), to_string(input.shape())),
                  "give a cache that grows a `capacity`, and fix other sizes with --input-shape");
    }
    make_state(graph, pair, Tensor::filled(input.type(), initial));
    for (StatePair& later : pairs) {
      later.input -= later.input > pair.input ? 1 : 0;
      later.output -= later.output > pair.output ? 1 : 0;
    }
  }
  graph.tidy();
}

void forget_recurrent_states(Graph& graph) {
  const size_t inputs = graph.input_ports().size(), outputs = graph.output_ports().size();
  if (!std::ranges::all_of(std::span(graph.inputs()).subspan(inputs), starts_recurrent_layer)) return;
  const std::vector<State> states = graph.states();
  graph.expose_states();
  for (const State& state : states) {
    graph.replace_all_uses(*graph.inputs()[inputs], *graph.add_constant(state.initial));
    graph.remove_input(inputs);
    graph.remove_output(outputs);
  }
  graph.remove_dead_nodes();
}

}  // namespace sprat::stream
