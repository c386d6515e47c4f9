// If and While. Each body is a routine with an arena of its own, which is the layer's scratch.

#include "formats/c/routine.h"
#include "ops/control.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// Where a value of the outer graph is.
struct Place {
  const Tensor* constant;
  plan::BufferId buffer;
  int64_t bytes;

  std::string text(const Site& site, Source& source) const {
    return constant != nullptr ? source.constant(*constant) : site.whole(buffer);
  }
};

using Places = std::vector<Place>;

Places places_of(const Values& values, Lowering& lowering) {
  Places places;
  for (const Value* value : values) {
    places.push_back({value->constant(), value->constant() ? 0 : lowering.buffer(value), value->type().byte_size()});
  }
  return places;
}

// Copies the arguments in, runs the body, and copies its outputs to `results`.
std::string call_body(const Routine& body, std::span<const Place> arguments, const Places& results, const Site& site,
                      const std::string& prefix, Source& source) {
  const std::string statements = body.write(source, nullptr);
  const std::string name = source.unique_name("body");
  source.add_function(fmt::format(
      "static int {}(int8_t *arena, const {}_context *context) {{\n  (void)arena, (void)context;\n{}  return 0;\n}}\n",
      name, prefix, indented(statements)));

  const auto inside = [&](int64_t offset) { return fmt::format("arena + {}", site.scratch() + offset); };
  std::string text;
  for (size_t i = 0; i < arguments.size(); ++i) {
    text += copy_statement(inside(body.input_offset(i)), arguments[i].text(site, source), arguments[i].bytes, source);
  }
  text += fmt::format("if ({}({}, context) != 0) return 1;\n", name, inside(0));
  for (size_t i = 0; i < results.size(); ++i) {
    text += copy_statement(results[i].text(site, source), inside(body.output_offset(i)), results[i].bytes, source);
  }
  return text;
}

}  // namespace

std::optional<Layer> control_layer(const Node& node, Lowering& lowering) {
  if (!node.is<If>() && !node.is<While>()) return std::nullopt;
  constexpr int64_t kStackOfBody = 96;
  const Places inputs = places_of(node.inputs(), lowering);
  const Places results = places_of(node.results(), lowering);

  Layer layer{.kernel = "control"};
  std::vector<std::shared_ptr<Routine>> bodies;
  for (const std::shared_ptr<Graph>& graph : node.bodies()) {
    Routine& body = *bodies.emplace_back(std::make_shared<Routine>(*graph, lowering.options, lowering.prefix));
    body.plan_memory(lowering.wants_least_ram() ? std::optional<int64_t>(0) : std::nullopt);
    layer.task.scratch = std::max(layer.task.scratch, body.arena_bytes());
    layer.extra_stack = std::max(layer.extra_stack, body.extra_stack() + kStackOfBody);
  }
  for (const Place& input : inputs) {
    if (input.constant == nullptr) layer.task.reads.push_back({input.buffer});
  }
  for (const Place& result : results) layer.task.writes.push_back(result.buffer);

  layer.write = [=, is_loop = node.is<While>(), prefix = lowering.prefix](const Site& site, Source& source) {
    if (!is_loop) {
      const std::span<const Place> arguments = std::span(inputs).subspan(1);
      const std::string then = call_body(*bodies[0], arguments, results, site, prefix, source);
      const std::string otherwise = call_body(*bodies[1], arguments, results, site, prefix, source);
      return fmt::format("if (*({}) != 0) {{\n{}}} else {{\n{}}}\n", inputs[0].text(site, source), indented(then),
                         indented(otherwise));
    }
    std::string start;
    for (size_t i = 0; i < inputs.size(); ++i) {
      start += copy_statement(results[i].text(site, source), inputs[i].text(site, source), inputs[i].bytes, source);
    }
    const std::string condition = call_body(*bodies[0], results, {}, site, prefix, source);
    const std::string step = call_body(*bodies[1], results, results, site, prefix, source);
    return fmt::format("{}for (;;) {{\n{}  if (arena[{}] == 0) break;\n{}}}\n", start, indented(condition),
                       site.scratch() + bodies[0]->output_offset(0), indented(step));
  };
  return layer;
}

}  // namespace sprat::c
