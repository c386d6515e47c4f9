#include <algorithm>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/operator.h"
#include "ir/text.h"
#include "ir/text_scanner.h"
#include "support/error.h"

namespace sprat {
namespace {

class GraphParser {
 public:
  GraphParser(TextScanner& scanner, const OperatorLookup& lookup) : in_(scanner), lookup_(lookup) {}

  std::shared_ptr<Graph> parse() {
    in_.expect("graph");
    if (!in_.sees("(")) graph_->name = in_.name();
    in_.expect("(");
    in_.list_until(")", [&] { parse_input(); });
    in_.expect("{");
    while (!in_.take_word("return")) parse_statement();
    parse_outputs();
    return graph_;
  }

 private:
  std::string value_name() {
    in_.expect("%");
    return in_.name();
  }

  void define(const std::string& name, Value* value) {
    if (!values_.emplace(name, value).second) malformed("%{} is defined twice", name);
    if (value->name().empty()) value->set_name(name);
  }

  void parse_input() {
    const bool is_state = in_.take_word("state");
    const std::string name = value_name();
    in_.expect(is_state ? "=" : ":");
    define(name, is_state ? graph_->add_state({name, in_.tensor()}) : graph_->add_input({name}, in_.type()));
  }

  void parse_statement() {
    std::vector<std::string> names;
    in_.list_until("=", [&] { names.push_back(value_name()); });
    const Values results = names.size() == 1 ? Values{parse_value()} : parse_call();
    if (results.size() != names.size() || results[0] == nullptr) malformed("the names do not match the results");
    for (size_t i = 0; i < names.size(); ++i) define(names[i], results[i]);
  }

  void parse_outputs() {
    Values values;
    std::vector<std::string> names;
    in_.list_until("}", [&] {
      values.push_back(parse_value());
      if (values.back() == nullptr) malformed("an output cannot be absent");
      names.push_back(in_.take_word("as") ? in_.name() : values.back()->name());
      if (names.back().empty()) names.back() = fmt::format("output{}", values.size() - 1);
    });
    if (values.size() < graph_->states().size()) malformed("each state needs a next value");
    const size_t ports = values.size() - graph_->states().size();
    for (size_t i = 0; i < ports; ++i) graph_->add_output({names[i]}, values[i]);
    for (size_t i = ports; i < values.size(); ++i) graph_->set_next_state(i - ports, values[i]);
  }

  Value* parse_value() {
    if (in_.take_word("_")) return nullptr;
    if (in_.sees_type()) return builder_.constant(in_.tensor());
    if (in_.sees("%")) {
      const std::string name = value_name();
      const auto found = values_.find(name);
      if (found == values_.end()) malformed("%{} is not defined", name);
      return found->second;
    }
    const Values results = parse_call();
    if (results.size() != 1) malformed("an operator with {} results needs a name for each", results.size());
    return results[0];
  }

  Attributes parse_operator() {
    const std::string name = in_.name();
    const bool is_relu = name == "relu" || name == "relu6";
    const std::optional<Attributes> found = lookup_(is_relu ? "clamp" : name);
    if (!found) malformed("'{}' is not an operator", name);
    return is_relu ? found->with(Activation{0, name == "relu" ? kInfinity : 6}) : found->copy();
  }

  void parse_field(const Attributes& attributes) {
    const std::string name = in_.name();
    const std::vector<Field> fields = attributes.fields();
    const auto field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) malformed("{} has no field '{}'", attributes.name(), name);
    in_.expect("=");
    in_.read_into(*field);
  }

  Values parse_call() {
    return in_.nested([&] { return parse_operator_and_operands(); });
  }

  Values parse_operator_and_operands() {
    const Attributes attributes = parse_operator();
    Values inputs;
    in_.expect("(");
    in_.list_until(")", [&] { inputs.push_back(parse_value()); });
    if (in_.take("{")) in_.list_until("}", [&] { parse_field(attributes); });
    Bodies bodies;
    while (in_.next_word() == "graph") bodies.push_back(GraphParser(in_, lookup_).parse());
    if (!in_.take(":")) return builder_.add_many(attributes, inputs, bodies);

    // Only inference knows how many types follow, and a comma may also start the caller's next operand.
    Operands operands = {.bodies = bodies};
    for (const Value* input : inputs) operands.types.push_back(input != nullptr ? &input->type() : nullptr);
    std::vector<Type> types = infer_types(attributes, operands);
    for (size_t i = 0; i < types.size(); ++i) {
      if (i > 0) in_.expect(",");
      bool has_shape = false;
      const Type declared = in_.type(&has_shape);
      types[i] = has_shape ? declared : types[i].with_storage_of(declared);
    }
    Values results = builder_.add_many_as(types, attributes, inputs, bodies);
    for (size_t i = 0; i < types.size(); ++i) results[i]->set_type(types[i]);
    return results;
  }

  TextScanner& in_;
  const OperatorLookup& lookup_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Builder builder_{*graph_};
  std::unordered_map<std::string, Value*> values_;
};

template <class Read>
auto parse_whole(std::string_view text, const Read& read) {
  TextScanner scanner(text);
  try {
    auto result = read(scanner);
    if (!scanner.at_end()) malformed("there is more text after the end");
    return result;
  } catch (const Error& error) {
    throw error.within(fmt::format("line {}", scanner.line()));
  }
}

}  // namespace

std::shared_ptr<Graph> parse_graph(std::string_view text, const OperatorLookup& lookup) {
  return parse_whole(text, [&](TextScanner& scanner) { return GraphParser(scanner, lookup).parse(); });
}

Type parse_type(std::string_view text) {
  return parse_whole(text, [](TextScanner& scanner) { return scanner.type(); });
}

Tensor parse_tensor(std::string_view text) {
  return parse_whole(text, [](TextScanner& scanner) { return scanner.tensor(); });
}

}  // namespace sprat
