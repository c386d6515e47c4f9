#include "description.h"

#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/operator.h"
#include "support/error.h"
#include "trainable.h"

namespace nb = nanobind;

namespace sprat {
namespace {

// Names in files need not be UTF-8.
nb::object python_text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

template <class Items, class Convert>
nb::list python_list(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::bytes python_bytes(const Tensor& tensor) { return nb::bytes(tensor.bytes().data(), tensor.bytes().size()); }

// A number, None, or a tuple of terms. A term is a coefficient and a list of factors: names, or pairs to divide.
nb::object python_size(const Dim& size) {
  if (size.is_number()) return nb::int_(size.number());
  if (size.is_unknown()) return nb::none();
  const auto factor_of = [](const DimFactor& factor) -> nb::object {
    if (!factor.symbol.empty()) return python_text(factor.symbol);
    return nb::make_tuple(python_size(factor.numerator), python_size(factor.denominator));
  };
  return nb::tuple(python_list(size.terms(), [&](const DimTerm& term) {
    return nb::make_tuple(term.coefficient, python_list(term.factors, factor_of));
  }));
}

struct PythonField {
  template <class Number>
  nb::object operator()(Number* number) const {
    return nb::cast(*number);
  }
  nb::object operator()(std::string* text) const { return python_text(*text); }
  nb::object operator()(Ints* numbers) const { return python_list(*numbers, python_size); }
  nb::object operator()(Pair* numbers) const { return python_list(*numbers, python_size); }
  nb::object operator()(Dim* size) const { return python_size(*size); }
  nb::object operator()(Shape* shape) const { return python_list(*shape, python_size); }
  nb::object operator()(Activation* range) const {
    return python_list(std::array{range->low, range->high}, std::identity());
  }
  nb::object operator()(Layout* layout) const { return python_text(enum_names(*layout)[static_cast<size_t>(*layout)]); }
  nb::object operator()(EnumField field) const { return python_text(field.names[*field.value]); }
  nb::object operator()(std::vector<Type>* /*types*/) const { return nb::none(); }
};

nb::object describe_value(const Value* value) {
  const Type& type = value->type();
  nb::object grid = nb::none();
  if (const auto& given = type.quantization) {
    grid = nb::make_tuple(python_bytes(Tensor::of(given->scales)), python_bytes(Tensor::of(given->zero_points)),
                          given->axis, given->block_size, type.lowest(), type.highest());
  }
  return nb::make_tuple(python_text(value->name()), python_text(to_string(type.element)),
                        python_list(type.shape, python_size), grid,
                        value->constant() != nullptr ? nb::object(python_bytes(*value->constant())) : nb::none());
}

// Takes the operands that are present, in order. Null if there is no decomposition for these types.
std::shared_ptr<Graph> decomposition_of(const Node& node) {
  if (!node.op().decompose) return nullptr;
  auto graph = std::make_shared<Graph>();
  Values operands;
  for (const Value* input : node.inputs()) {
    operands.push_back(input != nullptr ? graph->add_input({}, input->type()) : nullptr);
  }
  std::vector<Type> types;
  for (const Value* result : node.results()) types.push_back(result->type());
  Node* whole = graph->add_node(node.attributes(), operands, types);
  Builder builder(*graph);
  builder.set_origin(node.shared_origin());
  try {
    for (Value* result : node.op().decompose(node.attributes(), *whole, builder)) graph->add_output({}, result);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
    return nullptr;
  }
  graph->erase(*whole);
  graph->remove_dead_nodes();
  return graph;
}

class Describer {
 public:
  Describer(const Graph& graph, const std::vector<std::string>& known) : known_(&known) { places_of(values_of(graph)); }

  nb::object describe(const Graph& graph) {
    const auto name_of = [](const Port& port) { return python_text(port.name); };
    const auto initial_of = [](const State& state) { return python_bytes(state.initial); };
    return nb::make_tuple(places_of(graph.inputs()), places_of(graph.outputs()),
                          python_list(graph.nodes(), [&](const Node* node) { return describe(*node); }),
                          python_list(graph.input_ports(), name_of), python_list(graph.states(), initial_of));
  }

  const nb::list& values() const { return values_; }

 private:
  nb::list places_of(const Values& values) {
    return python_list(values, [&](const Value* value) -> nb::object {
      if (value == nullptr) return nb::none();
      const auto [entry, is_new] = places_.emplace(value, places_.size());
      if (is_new) values_.append(describe_value(value));
      return nb::int_(entry->second);
    });
  }

  nb::object describe(const Node& node) {
    const nb::dict attributes;
    for (const Field& field : node.attributes().fields()) {
      attributes[python_text(field.name)] = std::visit(PythonField{}, field.pointer);
    }
    const bool is_known = std::ranges::count(*known_, node.op_name()) > 0;
    const std::shared_ptr<Graph> parts = is_known ? nullptr : decompositions_.emplace_back(decomposition_of(node));
    return nb::make_tuple(python_text(node.op_name()), python_text(node.name()), attributes, places_of(node.inputs()),
                          places_of(node.results()),
                          python_list(node.bodies(), [&](const auto& body) { return describe(*body); }),
                          parts ? describe(*parts) : nb::none(), node.traits().moves_data);
  }

  const std::vector<std::string>* known_;
  std::map<const Value*, size_t> places_;
  nb::list values_;
  // Kept, so that no other value takes the address of one of theirs.
  Bodies decompositions_;
};

}  // namespace

nb::tuple describe_graph(const Graph& graph, const std::vector<std::string>& known_operators) {
  Describer describer(graph, known_operators);
  const nb::object described = describer.describe(graph);
  return nb::make_tuple(described, describer.values());
}

}  // namespace sprat
