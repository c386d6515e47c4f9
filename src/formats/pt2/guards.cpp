#include "formats/pt2/guards.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "support/text.h"

namespace sprat::pt2 {
namespace {

constexpr double kNotUnderstood = std::numeric_limits<double>::quiet_NaN();

using InputShapes = std::map<std::string, Shape>;

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Writes each L['x'][0].size()[2] as x_0.shape[2], with the name that the input has in the graph.
std::string with_input_names(std::string_view guard) {
  constexpr std::string_view kSize = ".size()";
  std::string text;
  for (size_t start = guard.find("L["); start != std::string_view::npos; start = guard.find("L[")) {
    const size_t end = guard.find(kSize, start);
    if (end == std::string_view::npos) break;
    text += guard.substr(0, start);
    for (const char c : lowercase(guard.substr(start + 2, end - start - 2))) {
      if (c != '\'' && c != ']') text += is_name_character(c) ? c : '_';
    }
    text += ".shape";
    guard.remove_prefix(end + kSize.size());
  }
  return text += guard;
}

double apply_python_operator(std::string_view name, double x, double y) {
  if (std::isnan(x) || std::isnan(y)) return kNotUnderstood;
  if (name == "+") return x + y;
  if (name == "-") return x - y;
  if (name == "*") return x * y;
  if (name == "/") return x / y;
  if (name == "//") return std::floor(x / y);
  if (name == "%") return x - std::floor(x / y) * y;
  if (name == "**") return std::pow(x, y);
  if (name.ends_with("max") || name == "or") return std::max(x, y);
  if (name.ends_with("min") || name == "and") return std::min(x, y);
  if (name == "!=") return x != y ? 1 : 0;
  if (name.find_first_of("<=>") != 0) return kNotUnderstood;
  return (x == y ? name.ends_with('=') : name.starts_with(x < y ? '<' : '>')) ? 1 : 0;
}

double apply_python_function(std::string_view name, double x) {
  if (name.empty() || name.ends_with("float")) return x;
  if (name == "math.floor") return std::floor(x);
  if (name == "math.ceil") return std::ceil(x);
  return name == "math.trunc" ? std::trunc(x) : kNotUnderstood;
}

// Evaluates the arithmetic that guards are written in. Anything else gives NaN.
class GuardEvaluator {
 public:
  GuardEvaluator(std::string_view text, const InputShapes& shapes, const DimBindings& bindings)
      : text_(text), shapes_(shapes), bindings_(bindings) {}

  bool is_broken() { return expression(0) == 0 && text_.empty(); }

 private:
  bool skip(std::string_view token) {
    while (text_.starts_with(' ')) text_.remove_prefix(1);
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  double expression(int least_precedence) {
    // Longer spellings come before those that they begin with.
    static constexpr std::pair<std::string_view, int> kOperators[] = {
        {"or", 0}, {"and", 1}, {"==", 2}, {"!=", 2}, {"<=", 2}, {">=", 2}, {"<", 2}, {">", 2},
        {"+", 3},  {"-", 3},   {"**", 5}, {"*", 4},  {"//", 4}, {"/", 4},  {"%", 4}};
    double value = operand();
    while (true) {
      skip("");
      const auto* found =
          std::ranges::find_if(kOperators, [&](const auto& one) { return text_.starts_with(one.first); });
      if (found == std::end(kOperators) || found->second < least_precedence) return value;
      skip(found->first);
      value = apply_python_operator(found->first, value, expression(found->second + 1));
    }
  }

  double number() {
    double value = kNotUnderstood;
    text_.remove_prefix(std::from_chars(text_.data(), text_.data() + text_.size(), value).ptr - text_.data());
    return value;
  }

  double size_of_input(std::string_view name) {
    const auto found = shapes_.find(std::string(name));
    const double axis = number();
    if (!skip("]") || found == shapes_.end() || !(axis >= 0 && axis < static_cast<double>(found->second.size()))) {
      return kNotUnderstood;
    }
    const Dim size = found->second[static_cast<size_t>(axis)].substitute(bindings_);
    return size.is_number() ? static_cast<double>(size.number()) : kNotUnderstood;
  }

  double operand() {
    if (skip("-")) return -operand();
    if (!text_.empty() && std::isdigit(static_cast<unsigned char>(text_[0])) != 0) return number();
    const auto* stop = std::ranges::find_if(text_, [](char c) { return !is_name_character(c) && c != '.'; });
    const std::string_view name(text_.begin(), stop);
    text_.remove_prefix(name.size());
    if (name.ends_with(".shape") && skip("[")) return size_of_input(name.substr(0, name.rfind('.')));
    if (!skip("(")) return kNotUnderstood;
    const double first = expression(0);
    const double value =
        skip(",") ? apply_python_operator(name, first, expression(0)) : apply_python_function(name, first);
    return skip(")") ? value : kNotUnderstood;
  }

  std::string_view text_;
  const InputShapes& shapes_;
  const DimBindings& bindings_;
};

// Tries sizes above the examples only: most guards merely rule out tiny ones, which change strides and not answers.
bool some_size_breaks(const std::string& guard, const InputShapes& shapes, const DimBindings& examples) {
  for (size_t symbol = 0; symbol < examples.size(); ++symbol) {
    for (const int64_t more : {1, 2, 3, 4, 8, 16, 32, 1 << 20}) {
      DimBindings tried = examples;
      tried[symbol].second = (Dim(tried[symbol].second) + more).number();
      if (GuardEvaluator(guard, shapes, tried).is_broken()) return true;
    }
  }
  return false;
}

bool only_rules_out_size_one(const std::string& guard) {
  return guard.find('%') == std::string::npos && (guard.ends_with(" != 1") || guard.ends_with(" >= 2"));
}

}  // namespace

void warn_of_guards(const ExportedProgram& program, const Symbols& symbols, Notes& notes) {
  constexpr size_t kLongestGuard = 1000;
  constexpr size_t kMostWarnings = 5;
  InputShapes shapes;
  for (size_t i = 0; i < program.graph.inputs.size() && !program.guards.empty(); ++i) {
    const ExportedArgument& input = program.graph.inputs[i];
    if (program.input_roles[i].kind != PortRole::Kind::User || input.kind != ExportedArgument::Kind::Tensor) continue;
    shapes[input.text] = symbols.type_of(program.graph.tensor(input.text)).shape;
  }

  size_t warnings = 0;
  for (const std::string& source : program.guards) {
    if (source.size() > kLongestGuard || only_rules_out_size_one(source)) continue;
    const std::string guard = with_input_names(source);
    const bool is_broken = GuardEvaluator(guard, shapes, {}).is_broken();
    if (!is_broken && !some_size_breaks(guard, shapes, symbols.examples())) continue;
    notes.warn(
        fmt::format("PyTorch traced the module for sizes where {}; {}", printable(guard),
                    is_broken ? "these are not, so export it again with them" : "others may give wrong answers"));
    if (++warnings == kMostWarnings) return;
  }
}

}  // namespace sprat::pt2
