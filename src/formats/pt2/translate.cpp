#include "formats/pt2/translate.h"

#include <algorithm>

#include "formats/pt2/aten/operators.h"
#include "ops/build.h"
#include "ops/control.h"

namespace sprat::pt2 {
namespace {

// How a node's operation stands to the one in the table.
enum class Flavour : uint8_t { Plain, InPlace, CopyOfView };

bool involves_complex(const ExportedGraph& graph, const ExportedArgument& argument) {
  if (argument.kind == ExportedArgument::Kind::Tensor) return graph.tensor(argument.text).is_complex();
  return std::ranges::any_of(argument.items, [&](const auto& item) { return involves_complex(graph, item); });
}

std::pair<const Translation*, Flavour> look_up(const ExportedGraph& graph, const ExportedNode& node) {
  const bool is_complex =
      std::ranges::any_of(node.arguments, [&](const auto& one) { return involves_complex(graph, one.second); }) ||
      std::ranges::any_of(node.results, [&](const auto& one) { return involves_complex(graph, one); });
  const auto find = is_complex ? find_complex_translation : find_translation;

  const std::string& name = node.origin.operation;
  if (const Translation* found = find(name)) return {found, Flavour::Plain};
  const Translation* found = nullptr;
  if (name.ends_with("_copy")) {
    found = find(name.substr(0, name.rfind('_')));
    if (found != nullptr && found->gives_views()) return {found, Flavour::CopyOfView};
  } else if (name.starts_with("aten.") && name.ends_with('_')) {
    found = find(name.starts_with("aten.__i") ? "aten.__" + name.substr(8) : name.substr(0, name.size() - 1));
    if (found != nullptr) return {found, Flavour::InPlace};
  }
  unsupported("{}", is_complex ? "on complex numbers" : reason_against(name));
}

std::vector<Variable*> hold_views(Call& call, std::vector<View> views, Flavour flavour) {
  Scope& scope = call.scope();
  const ExportedArgument& first = call.argument(0);
  std::vector<Variable*> results;
  for (View& view : views) {
    Variable& base = scope.variable(view.source < first.items.size() ? first.items[view.source] : first);
    if (view.is_copy || flavour == Flavour::CopyOfView) {
      results.push_back(scope.session.hold(view.read(call.b, base.read(call.b))));
    } else {
      results.push_back(&scope.session.variables.emplace_back(call.b, base, std::move(view)));
    }
  }
  return results;
}

Variable* overwrite(Call& call, Key key, Value* value) {
  Variable& target = call.scope().variable(call.argument(key));
  const Type& type = target.read(call.b)->type();
  if (!std::ranges::equal(type.shape, value->shape(), may_be_equal)) {
    unsupported("it changes a tensor's shape from {} to {}", to_string(type.shape), to_string(value->shape()));
  }
  target.write(call.b, build::cast(call.b, value, type.element));
  return &target;
}

std::vector<Variable*> run_translation(Call& call, const Translation& translation, Flavour flavour) {
  if (translation.variables != nullptr) return translation.variables(call);
  // In-place forms of views, such as squeeze_, change no element, and later nodes name their results.
  if (translation.view != nullptr) return hold_views(call, {translation.view(call)}, flavour);
  if (translation.views != nullptr) return hold_views(call, translation.views(call), flavour);

  const Values values = translation.value != nullptr ? Values{translation.value(call)} : translation.values(call);
  if (values.size() == 1 && flavour == Flavour::InPlace) return {overwrite(call, 0, values[0])};
  if (flavour == Flavour::InPlace) unsupported("in place");
  if (values.size() == 1 && call.has("out")) return {overwrite(call, "out", values[0])};
  std::vector<Variable*> results;
  for (Value* value : values) results.push_back(value != nullptr ? call.scope().session.hold(value) : nullptr);
  return results;
}

// PyTorch worked out every type too, which is a free check of ours.
void expect_recorded_type(const Session& session, const Type& ours, const Type& recorded) {
  const Symbols& symbols = session.symbols;
  const auto agree = [&](const Dim& x, const Dim& y) {
    if (x.is_number() || y.is_number() || x == y) return may_be_equal(x, y);
    const auto x_example = symbols.example_of(x);
    const auto y_example = symbols.example_of(y);
    return !x_example || !y_example || x_example == y_example;
  };
  const bool shapes_agree = session.has_misrecorded_shapes ? agree(product(ours.shape), product(recorded.shape))
                                                           : std::ranges::equal(ours.shape, recorded.shape, agree);
  if (ours.element != recorded.element || !shapes_agree) {
    unsupported("Sprat computes {} where PyTorch recorded {}", ours.to_string(), recorded.to_string());
  }
}

void translate_node(Scope& scope, const ExportedNode& node) {
  const auto [translation, flavour] = look_up(scope.graph, node);
  Call call(scope, node);
  const std::vector<Variable*> results = run_translation(call, *translation, flavour);
  call.expect_all_read();

  for (size_t i = 0; i < node.results.size(); ++i) {
    const ExportedArgument& result = node.results[i];
    if (!call.is_result_used(i)) continue;
    if (i >= results.size() || results[i] == nullptr) unsupported("its result {} is used", i);
    Value* value = results[i]->read(scope.b);
    if (result.kind == ExportedArgument::Kind::Tensor) {
      expect_recorded_type(scope.session, value->type(), call.result_type(i));
    }
    if (value->name().empty()) value->set_name(result.text);
    scope.names[result.text] = results[i];
  }
}

void stand_in_for(Scope& scope, const ExportedNode& node) {
  for (const ExportedArgument& result : node.results) {
    if (!result.is_named()) continue;
    Type type = {result.element};
    if (result.kind == ExportedArgument::Kind::Tensor) {
      type = scope.session.symbols.type_of(scope.graph.tensor(result.text));
    }
    type.validate();
    Node* stand_in = scope.b.graph().add_node(Opaque{.results = {type}}, {}, {type});
    stand_in->set_origin(scope.b.origin());
    stand_in->result()->set_name(result.text);
    scope.names[result.text] = scope.session.hold(stand_in->result());
  }
}

std::string described(const Origin& origin) {
  const std::string place = origin.location.empty() ? "" : " (" + origin.location + ")";
  return fmt::format("{} '{}'{}", origin.operation, origin.name, place);
}

}  // namespace

std::vector<Variable*> translate(Session& session, Builder& b, const ExportedGraph& graph,
                                 const std::vector<Variable*>& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    malformed("a subgraph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  }
  Scope scope(session, b, graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.inputs[i].is_named()) scope.names[graph.inputs[i].text] = inputs[i];
  }

  for (const ExportedNode& node : graph.nodes) {
    b.set_origin(node.origin);
    try {
      translate_node(scope, node);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.within(described(node.origin));
      session.unsupported_nodes.add(node.origin, error.what());
      if (session.hint.empty()) session.hint = error.hint();
      stand_in_for(scope, node);
    }
  }

  std::vector<Variable*> outputs;
  for (const ExportedArgument& output : graph.outputs) {
    using Kind = ExportedArgument::Kind;
    const bool is_void = output.kind == Kind::None || output.kind == Kind::Text || output.kind == Kind::Other;
    outputs.push_back(is_void ? nullptr : &scope.variable(output));
  }
  return outputs;
}

}  // namespace sprat::pt2
