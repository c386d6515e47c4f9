#include "formats/onnx/write/emitter.h"

#include <algorithm>

#include "formats/onnx/data_types.h"
#include "formats/onnx/write/node_writers.h"
#include "ops/control.h"
#include "support/streamed.h"

namespace sprat::onnx {
namespace {

Bytes packed_nibbles(const Tensor& tensor) {
  std::string packed((tensor.element_count() + 1) / 2, '\0');
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    packed[i / 2] = static_cast<char>(packed[i / 2] | (tensor.bytes().data()[i] & 15) << (i % 2 * 4));
  }
  return Bytes(std::move(packed));
}

}  // namespace

ValueInfoProto value_info(const Name& name, const Type& type) {
  std::vector<DimensionProto> shape;
  for (const Dim& size : type.shape) {
    shape.push_back(size.is_number() ? DimensionProto{size.number()}
                                     : DimensionProto{-1, size.is_unknown() ? "" : size.to_string()});
  }
  return {name, encode_data_type({type.element}), shape};
}

Emitter::Emitter(Writing& writing, GraphProto& out, const Graph& graph, const Names& inputs)
    : writing_(writing), out_(out), graph_(graph.clone()), b(*graph_) {
  graph_->remove_dead_nodes();
  for (size_t i = 0; i < inputs.size(); ++i) names_[graph_->inputs()[i]] = inputs[i];
}

Names Emitter::write_nodes() {
  for (const Node* node : graph_->nodes()) {
    // Widened weights wait until they are asked for, since their users may want them in another order.
    if (node->inputs().size() == 1 && node->input(0)->constant() != nullptr) continue;
    b.set_origin(node->shared_origin());
    try {
      write_node(*node);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw error.within(node->describe());
      Origin origin = node->origin();
      origin.name = node->name();
      if (!node->is<Opaque>()) origin.operation = node->op_name();
      writing_.refused.add(origin, error.what());
      for (const Value* result : node->results()) names_[result] = writing_.names.fresh("refused");
    }
  }
  return names(graph_->outputs());
}

void Emitter::write_node(const Node& node) {
  const Names results = write_operator(*this, node);
  for (size_t i = 0; i < node.results().size(); ++i) {
    names_[node.result(i)] = results.at(i);
    writing_.names.suggest(results[i], node.result(i)->name());
  }
}

Name Emitter::name(Value* value) {
  if (value == nullptr) return {};
  if (const auto found = names_.find(value); found != names_.end()) return found->second;
  if (value->constant() == nullptr) {
    write_node(*value->producer());
    return names_.at(value);
  }
  const Name tensor = constant(*value->constant());
  writing_.names.suggest(tensor, value->name());
  return names_[value] = tensor;
}

Names Emitter::names(const Values& values) {
  Names all;
  for (Value* value : values) all.push_back(name(value));
  return all;
}

Name Emitter::op(std::string_view type, Names inputs, const Settings& settings) {
  return op(type, std::move(inputs), settings, 1)[0];
}

Names Emitter::op(std::string_view type, Names inputs, const Settings& settings, size_t outputs) {
  while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
  NodeProto& node = out_.nodes.emplace_back();
  node.op_type = type;
  node.inputs = std::move(inputs);
  node.attributes.assign(settings.begin(), settings.end());
  for (size_t i = 0; i < outputs; ++i) node.outputs.push_back(writing_.names.fresh(type));
  return node.outputs;
}

Name Emitter::constant(const Tensor& tensor, bool narrow) {
  const ElementType element = tensor.type().element;
  const Tensor plain = tensor.reinterpreted(tensor.type().with_element(element));
  const uint64_t key = ContentHash()(plain.bytes()) + (narrow ? 1 : 0);
  for (auto [twin, end] = constants_.equal_range(key); twin != end; ++twin) {
    if (twin->second.first == plain) return twin->second.second;
  }
  Name name = writing_.names.fresh("constant");
  out_.initializers.push_back({name, plain.type().sizes(), encode_data_type({element, narrow ? 4 : 0}),
                               narrow ? packed_nibbles(plain) : plain.bytes()});
  constants_.emplace(key, std::pair(plain, name));
  return name;
}

Name Emitter::cast(const Name& x, ElementType from, ElementType to) {
  return from == to ? x : op("Cast", {x}, {{"to", encode_data_type({to})}});
}

Name Emitter::sizes(const Shape& shape) {
  if (all_numbers(shape)) return ints(to_ints(shape));
  Names parts;
  for (const Dim& dim : shape) parts.push_back(writing_.main->size(dim));
  return parts.size() == 1 ? parts[0] : op("Concat", parts, {{"axis", 0}});
}

Name Emitter::size(const Dim& dim) {
  if (dim.is_number()) return ints({dim.number()});
  if (dim.is_unknown()) unsupported("it needs a size that is only known at run time");
  if (const auto found = writing_.sizes.find(dim.to_string()); found != writing_.sizes.end()) return found->second;
  if (!dim.symbol_name().empty()) return writing_.sizes[dim.to_string()] = symbol(std::string(dim.symbol_name()));

  Name sum;
  for (const DimTerm& term : dim.terms()) {
    Name product = term.coefficient != 1 || term.factors.empty() ? ints({term.coefficient}) : Name();
    for (const DimFactor& factor : term.factors) {
      const Name next = factor.symbol.empty()
                            ? floor_quotient(*this, {size(factor.numerator), size(factor.denominator)})
                            : size(Dim::symbol(factor.symbol));
      product = product.empty() ? next : op("Mul", {product, next});
    }
    sum = sum.empty() ? product : op("Add", {sum, product});
  }
  return writing_.sizes[dim.to_string()] = sum;
}

Name Emitter::symbol(const std::string& symbol_name) {
  for (Value* input : graph_->inputs()) {
    for (int64_t axis = 0; axis < input->rank(); ++axis) {
      // The input's size may be a multiple of the symbol, plus a number.
      const Dim& dim = input->shape()[axis];
      const Dim offset = dim.substitute({{symbol_name, 0}});
      const Dim factor = dim.substitute({{symbol_name, 1}}) - offset;
      if (dim.is_number() || !offset.is_number() || dim != factor * Dim::symbol(symbol_name) + offset) continue;
      if (!factor.is_number()) continue;
      Name found = op("Shape", {name(input)}, {{"start", axis}, {"end", axis + 1}});
      if (offset != 0) found = op("Sub", {found, size(offset)});
      return factor == 1 ? found : op("Div", {found, size(factor)});
    }
  }
  unsupported("no input gives the size '{}'", symbol_name);
}

}  // namespace sprat::onnx
