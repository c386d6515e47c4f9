// The public handles on the graph, which keep the IR free to change.

#include <algorithm>

#include "api/job.h"
#include "ir/text_scanner.h"
#include "ops/registry.h"

namespace sprat::api {

struct Handles {
  static Value wrap(sprat::Value* inner) {
    Value value;
    value.value_ = inner;
    return value;
  }
  static Node wrap(sprat::Node* inner) {
    Node node;
    node.node_ = inner;
    return node;
  }
  static Editor wrap(Rewriter* inner) {
    Editor editor;
    editor.rewriter_ = inner;
    return editor;
  }

  template <class Inner>
  static Inner& checked(void* inner) {
    if (inner == nullptr) usage_error("a pass uses an empty handle");
    return *static_cast<Inner*>(inner);
  }
  static sprat::Value& of(Value value) { return checked<sprat::Value>(value.value_); }
  static sprat::Node& of(Node node) { return checked<sprat::Node>(node.node_); }
  static Rewriter& of(Editor editor) { return checked<Rewriter>(editor.rewriter_); }
  static Values of(const std::vector<Value>& values) {
    Values inner;
    for (const Value value : values) inner.push_back(&of(value));
    return inner;
  }
};

std::string Value::name() const { return Handles::of(*this).name(); }

std::string Value::element_type() const { return std::string(to_string(Handles::of(*this).type().element)); }

std::vector<int64_t> Value::shape() const {
  Ints sizes;
  for (const Dim& size : Handles::of(*this).shape()) sizes.push_back(size.is_number() ? size.number() : -1);
  return sizes;
}

std::optional<std::vector<float>> Value::constant() const {
  const Tensor* tensor = Handles::of(*this).constant();
  return tensor != nullptr ? std::optional(tensor->to_reals()) : std::nullopt;
}

std::optional<Node> Value::producer() const {
  sprat::Node* node = Handles::of(*this).producer();
  return node != nullptr ? std::optional(Handles::wrap(node)) : std::nullopt;
}

size_t Value::use_count() const { return Handles::of(*this).uses().size(); }

std::string Node::op() const { return std::string(Handles::of(*this).op_name()); }

std::optional<std::string> Node::attribute(std::string_view name) const {
  for (const Field& field : Handles::of(*this).attributes().fields()) {
    if (field.name == name) return to_string(field);
  }
  return std::nullopt;
}

std::optional<Value> Node::input(size_t index) const {
  sprat::Value* value = Handles::of(*this).input(index);
  return value != nullptr ? std::optional(Handles::wrap(value)) : std::nullopt;
}

std::vector<Value> Node::results() const {
  std::vector<Value> values;
  for (sprat::Value* value : Handles::of(*this).results()) values.push_back(Handles::wrap(value));
  return values;
}

Value Editor::add(std::string_view op, const std::vector<Value>& inputs,
                  const std::map<std::string, std::string>& attributes) {
  const std::optional<Attributes> settings = find_operator(op);
  if (!settings) usage_error("'{}' is not an operator", op);
  const std::vector<Field> fields = settings->fields();
  for (const auto& [name, text] : attributes) {
    const auto field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) usage_error("{} has no field '{}'", op, name);
    TextScanner scanner(text);
    scanner.read_into(*field);
    if (!scanner.at_end()) usage_error("'{}' is not a value for {}", text, name);
  }
  return Handles::wrap(Handles::of(*this).add(*settings, Handles::of(inputs)));
}

Value Editor::constant(const std::vector<int64_t>& shape, const std::vector<float>& values) {
  return Handles::wrap(Handles::of(*this).constant(Tensor::of(to_shape(shape), values)));
}

void Editor::replace(Node node, const std::vector<Value>& results) {
  const auto types_of = [](const sprat::Value* value) { return value->type(); };
  if (!std::ranges::equal(Handles::of(node).results(), Handles::of(results), {}, types_of, types_of)) {
    usage_error("a pass replaces {} by values of other types", Handles::of(node).describe());
  }
  Handles::of(*this).replace(Handles::of(node), Handles::of(results));
}

Rewriter::Rule rule_of(const Pass& pass) {
  return [&pass](sprat::Node& node, Rewriter& rewriter) {
    Editor editor = Handles::wrap(&rewriter);
    return pass.rule(Handles::wrap(&node), editor);
  };
}

}  // namespace sprat::api
