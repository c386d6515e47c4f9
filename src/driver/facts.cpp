#include "driver/facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "execute/step.h"
#include "ops/define.h"
#include "ops/queries.h"
#include "support/streamed.h"
#include "support/text.h"

namespace sprat {
namespace {

int64_t peak_activation_bytes(const Graph& graph) {
  int64_t peak = 0;
  for (const Value* input : graph.inputs()) peak += nominal_bytes(input->type());
  for (const int64_t live : live_bytes_at_each_node(graph)) peak = std::max(peak, live);
  return peak;
}

std::vector<const Node*> every_node(const Model& model) {
  std::vector<const Node*> nodes;
  for (const auto& signature : model.graphs) {
    for (const Graph* graph : with_bodies(*signature)) std::ranges::copy(graph->nodes(), std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace

int64_t nominal_bytes(const Type& type) {
  return nominal_count(type.shape) * static_cast<int64_t>(size_of(type.element));
}

Ints live_bytes_at_each_node(const Graph& graph) {
  Ints bytes(graph.value_limit()), steps;
  int64_t live = 0;
  const auto make_live = [&](const Values& values) {
    for (const Value* value : values) live += bytes[value->id()] = nominal_bytes(value->type());
  };
  make_live(graph.inputs());
  const std::vector<std::vector<size_t>> ends = last_uses(graph);
  for (const Node* node : graph.nodes()) {
    make_live(node->results());
    int64_t inside = 0;
    for (const auto& body : node->bodies()) inside = std::max(inside, peak_activation_bytes(*body));
    steps.push_back(live + inside);
    for (const size_t id : ends[steps.size() - 1]) live -= bytes[id];
  }
  return steps;
}

ModelFacts ModelFacts::of(const Model& model) {
  ModelFacts facts = {.macs = count_macs(model.main()), .activation_bytes = peak_activation_bytes(model.main())};
  std::map<std::string, int64_t> counts;
  std::set<std::pair<const void*, size_t>> constants;
  for (const Node* node : every_node(model)) {
    ++counts[is_depthwise(*node) ? "depthwise conv" : std::string(node->op_name())];
    ++facts.operator_count;
    for (const Value* input : node->inputs()) {
      if (input == nullptr) continue;
      facts.has_open_sizes = facts.has_open_sizes || !input->type().is_static();
      if (const Tensor* constant = input->constant())
        constants.emplace(identity_of(constant->bytes()), constant->bytes().size());
    }
  }
  for (const auto& [data, size] : constants) facts.constant_bytes += static_cast<int64_t>(size);
  facts.operators.assign(counts.begin(), counts.end());
  std::ranges::stable_sort(facts.operators, std::greater{}, &std::pair<std::string, int64_t>::second);
  return facts;
}

std::string ModelFacts::operators_text() const {
  constexpr size_t kShown = 6;
  std::vector<std::string> parts;
  for (const auto& [name, count] : operators) parts.push_back(fmt::format("{} {}", count, name));
  if (parts.size() > kShown + 1) {
    parts.resize(kShown);
    parts.push_back(fmt::format("{} other kinds", operators.size() - kShown));
  }
  return with_commas(operator_count) + (parts.empty() ? "" : ": " + join(parts));
}

Json ModelFacts::operators_json() const {
  Json json = Json::object();
  for (auto [name, count] : operators) {
    std::ranges::replace(name, ' ', '_');
    json.set(name, count);
  }
  return json;
}

bool has_quantized_arithmetic(const Model& model) {
  return std::ranges::any_of(every_node(model), [](const Node* node) {
    return std::ranges::any_of(node->inputs(),
                               [](const Value* input) { return input && input->type().is_quantized(); });
  });
}

std::string short_type_text(const Type& type) {
  std::string plain = type.with_element(type.element).to_string();
  if (!type.is_quantized()) return plain;
  if (!type.quantization->per_tensor())
    return fmt::format("{} with {} scales", plain, type.quantization->scales.size());
  return fmt::format("{} scale {:.6g}, zero point {}", plain, type.scale(), type.zero_point());
}

Json with_type_members(Json object, const Type& type) {
  Json shape = Json::array();
  for (const Dim& size : type.shape) {
    shape.push(size.is_number() ? Json(size.number()) : size.is_unknown() ? Json() : Json(size.to_string()));
  }
  object.set("type", to_string(type.element)).set("shape", shape);
  if (type.is_quantized() && type.quantization->per_tensor()) {
    object.set("scale", type.scale()).set("zero_point", type.zero_point());
  }
  return object;
}

}  // namespace sprat
