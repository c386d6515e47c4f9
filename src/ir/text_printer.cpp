#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "ir/operator.h"
#include "ir/text.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

std::string in_quotes(std::string text) { return to_string(Field{{}, &text}); }

std::string spell_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  return std::ranges::all_of(name, is_plain) ? name : in_quotes(name);
}

std::string tensor_text(const Tensor& tensor, int64_t most_elements) {
  const Type& type = tensor.type();
  if (tensor.element_count() > most_elements) {
    // A scale for each channel would fill the screen.
    if (type.is_quantized() && !type.quantization->per_tensor()) {
      const uint64_t hash = tensor.hash() ^ std::hash<std::string>()(type.to_string());
      return fmt::format("{}<axis {}> #{:016x}", type.with_element(type.element).to_string(), type.quantization->axis,
                         hash);
    }
    return fmt::format("{} #{:016x}", type.to_string(), tensor.hash());
  }
  std::vector<std::string> elements;
  if (type.element == ElementType::F64) {
    for (const double real : tensor.values<double>()) elements.push_back(fmt::format("{}", real));
  } else if (is_float(type.element)) {
    for (const float real : tensor.to_reals()) elements.push_back(fmt::format("{}", real));
  } else {
    for (const int64_t stored : tensor.to_ints()) elements.push_back(std::to_string(stored));
  }
  return fmt::format("{} {{{}}}", type.to_string(), join(elements));
}

class GraphPrinter {
 public:
  GraphPrinter(const Graph& graph, const PrintOptions& options, std::string indent)
      : graph_(graph), options_(options), indent_(std::move(indent)), names_(graph.value_limit()) {}

  std::string print() {
    text_ = fmt::format("graph{}({}) {{\n", graph_.name.empty() ? "" : " " + in_quotes(graph_.name), inputs());
    for (const Node* node : graph_.nodes()) print_node(*node);
    std::vector<std::string> outputs = operands(graph_.outputs());
    for (size_t i = 0; i < graph_.output_ports().size(); ++i) {
      const std::string& port = graph_.output_ports()[i].name;
      if (outputs[i] != "%" + spell_name(port)) outputs[i] += " as " + in_quotes(port);
    }
    return fmt::format("{}{}  return {}\n{}}}", text_, indent_, join(outputs), indent_);
  }

 private:
  std::string inputs() {
    std::vector<std::string> parts;
    for (const Port& port : graph_.input_ports()) {
      const Value& input = *graph_.inputs()[parts.size()];
      parts.push_back(fmt::format("{}: {}", declare(input, port.name), input.type().to_string()));
    }
    for (const State& state : graph_.states()) {
      const std::string name = declare(*graph_.inputs()[parts.size()], state.name);
      parts.push_back(fmt::format("state {} = {}", name, tensor_text(state.initial, options_.most_elements)));
    }
    return join(parts);
  }

  // Names do not follow ids, so that an edit in one place leaves the other lines as they were.
  std::string declare(const Value& value, const std::string& wanted) {
    const std::string stem = wanted.empty() ? "v" : wanted;
    std::string name = stem;
    while (!repeats_.try_emplace(name, 0).second) name = fmt::format("{}.{}", stem, ++repeats_[stem]);
    return names_[value.id()] = "%" + spell_name(name);
  }

  std::vector<std::string> operands(const Values& values) {
    std::vector<std::string> parts;
    for (const Value* value : values) parts.push_back(value != nullptr ? operand(*value) : "_");
    return parts;
  }

  std::string operand(const Value& value) {
    if (!names_[value.id()].empty()) return names_[value.id()];
    if (value.constant() == nullptr) return "%<undefined>";
    std::string literal = tensor_text(*value.constant(), options_.most_elements);
    if (value.name().empty()) return literal;
    text_ += fmt::format("{}  {} = {}\n", indent_, declare(value, value.name()), literal);
    return names_[value.id()];
  }

  void print_node(const Node& node) {
    const std::string arguments = join(operands(node.inputs()));
    const std::string& source = node.origin().name;
    const std::string fallback = (source.empty() ? "" : source + ".") + std::string(node.op_name());
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const Value* result : node.results()) {
      names.push_back(declare(*result, result->name().empty() ? fallback : result->name()));
      types.push_back(result->type().to_string());
    }
    text_ += fmt::format("{}  {} = {}({})", indent_, join(names), node.op_name(), arguments);
    if (const std::string fields = fields_to_text(node.attributes()); !fields.empty()) text_ += " " + fields;
    for (const auto& body : node.bodies()) text_ += " " + GraphPrinter(*body, options_, indent_ + "  ").print();
    text_ += fmt::format(" : {}\n", join(types));
  }

  const Graph& graph_;
  const PrintOptions& options_;
  std::string indent_;
  std::string text_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, int64_t> repeats_;
};

}  // namespace

std::string fields_to_text(const Attributes& attributes) {
  const Attributes untouched(attributes.op());
  const std::vector<Field> defaults = untouched.fields();
  const std::vector<Field> fields = attributes.fields();
  std::vector<std::string> parts;
  for (size_t i = attributes.op().is_family ? 1 : 0; i < fields.size(); ++i) {
    const std::string value = to_string(fields[i]);
    if (value != to_string(defaults[i])) parts.push_back(fmt::format("{} = {}", fields[i].name, value));
  }
  return parts.empty() ? "" : "{" + join(parts) + "}";
}

std::string to_text(const Graph& graph, const PrintOptions& options) {
  return GraphPrinter(graph, options, "").print() + "\n";
}

std::string to_text(const Model& model, const PrintOptions& options) {
  std::string text;
  for (const auto& graph : model.graphs) text += to_text(*graph, options);
  return text;
}

}  // namespace sprat
