#include "formats/onnx/read/scope.h"

#include <algorithm>

#include "formats/onnx/loops.h"
#include "formats/onnx/read/node_order.h"
#include "formats/onnx/read/operators.h"

namespace sprat::onnx {
namespace {

constexpr int kDeepestScope = 64;

int64_t standard_opset(const std::vector<OpsetProto>& opsets, int64_t otherwise) {
  const auto found = std::ranges::find(opsets, "", &OpsetProto::domain);
  return found != opsets.end() ? found->version : otherwise;
}

const FunctionProto* find_function(const ModelProto& model, const NodeProto& node) {
  for (const FunctionProto& function : model.functions) {
    if (function.body.name == node.op_type && function.domain == node.domain && function.overload == node.overload) {
      return &function;
    }
  }
  return nullptr;
}

Origin origin_of(const NodeProto& node) {
  return {.name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name,
          .operation = node.domain.empty() ? node.op_type : node.domain + "." + node.op_type};
}

}  // namespace

Scope::Scope(Reading& reading, Builder& builder)
    : reading_(reading), builder_(builder), opset_(standard_opset(reading.model.opsets, 0)) {}

Scope::Scope(Scope& outer, Builder& builder)
    : reading_(outer.reading_),
      builder_(builder),
      outer_(&outer),
      opset_(outer.opset_),
      depth_(outer.depth_ + 1),
      arguments_(outer.arguments_),
      omitted_(outer.omitted_) {
  if (depth_ > kDeepestScope) malformed("functions or subgraphs are nested more than {} deep", kDeepestScope);
}

const Item& Scope::lookup(const std::string& name) {
  if (const auto found = items_.find(name); found != items_.end()) return found->second;
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    return items_[name] = {builder_.constant(reading_.tensors.load(*found->second), name)};
  }
  if (outer_ == nullptr) malformed("nothing defines '{}'", name);
  const Item& item = outer_->lookup(name);
  if (&outer_->builder_ == &builder_ || item.is_missing()) return item;
  Value* copy = item.value != nullptr ? copy_if_known(builder_, *item.value) : nullptr;
  if (copy == nullptr) unsupported("a subgraph cannot take '{}' from outside", name);
  return items_[name] = {copy};
}

const AttributeProto* Scope::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = arguments_.find(attribute.reference);
  return found != arguments_.end() ? found->second : nullptr;
}

Items Scope::read_graph(const GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializers) initializers_[tensor.name] = &tensor;
  const std::shared_ptr<const Origin> outer_origin = builder_.origin();
  for (const NodeProto* node : needed_nodes(graph)) {
    if (--reading_.nodes_left < 0) malformed("its functions and subgraphs expand to more than a million nodes");
    if (omitted_.empty()) {
      read_node(*node);
      continue;
    }
    NodeProto without_omitted = *node;
    for (const std::string& name : omitted_) std::ranges::replace(without_omitted.inputs, name, "");
    read_node(without_omitted);
  }
  builder_.set_origin(outer_origin);
  Items outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(lookup(output.name));
  return outputs;
}

void Scope::read_node(const NodeProto& node) {
  const Origin origin = origin_of(node);
  builder_.set_origin(origin);
  Items results;
  try {
    results = results_of(node, origin);
  } catch (const ResultRefused&) {
    results.clear();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw depth_ < 4 ? error.within(fmt::format("{} '{}'", origin.operation, origin.name)) : error;
    }
    reading_.refused.add(origin, error.what());
    if (reading_.hint.empty()) reading_.hint = error.hint();
  }
  results.resize(node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    Value* value = results[i].value;
    if (value != nullptr && value->name().empty()) value->set_name(node.outputs[i]);
    define(node.outputs[i], results[i]);
  }
}

Items Scope::results_of(const NodeProto& node, const Origin& origin) {
  const Reader* reader = find_reader(origin.operation);
  const FunctionProto* function = find_function(reading_.model, node);
  if (function != nullptr && (reader == nullptr || !node.domain.empty())) return call_function(*function, node);
  if (reader == nullptr) {
    reading_.refused.add(origin, {});
    return {};
  }
  if (node.domain.empty() && opset_ < 1) malformed("the model does not say which opset it uses");
  // Behind a refused node there are no types to go by, so only unknown operators can be found.
  for (const std::string& name : node.inputs) {
    if (!name.empty() && lookup(name).is_missing()) return {};
  }
  Call call(*this, node);
  Items results = (*reader)(call);
  call.expect_all_understood(results);
  return results;
}

Items Scope::call_function(const FunctionProto& function, const NodeProto& node) {
  const GraphProto& body = function.body;
  if (node.inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
    malformed("it has more inputs or outputs than the function that it calls");
  }
  Scope inner(*this, builder_);
  inner.outer_ = nullptr;
  inner.opset_ = standard_opset(function.opsets, opset_);
  inner.arguments_.clear();
  inner.omitted_.clear();
  for (const AttributeProto& attribute : function.defaults) inner.arguments_[attribute.name] = &attribute;
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = resolve(attribute)) inner.arguments_[attribute.name] = given;
  }
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const bool is_given = i < node.inputs.size() && !node.inputs[i].empty();
    inner.define(body.inputs[i].name, is_given ? lookup(node.inputs[i]) : Item{});
    if (!is_given) inner.omitted_.push_back(body.inputs[i].name);
  }
  Items results = inner.read_graph(body);
  // What the function computed is known outside by the caller's names.
  for (size_t i = 0; i < results.size(); ++i) {
    Value* value = results[i].value;
    if (value != nullptr && value->producer() != nullptr && value->name() == body.outputs[i].name) value->set_name({});
  }
  return results;
}

}  // namespace sprat::onnx
