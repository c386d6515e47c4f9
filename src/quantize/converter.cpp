#include "quantize/converter.h"

#include <algorithm>

#include "ir/operator.h"
#include "ir/result_types.h"
#include "ops/conversion.h"
#include "support/error.h"

namespace sprat {

Converter::Converter(Graph& result, const LayerPlan& layers, const ScalePlan& scales, const Statistics& statistics,
                     const QuantizeJob& job, bool will_fit)
    : Builder(result), layers_(&layers), scales_(&scales), statistics_(&statistics), job_(&job), will_fit_(will_fit) {}

void Converter::convert(const Graph& source) {
  graph().name = source.name;
  versions_.resize(source.value_limit());
  const size_t inputs = source.input_ports().size(), outputs = source.output_ports().size();
  for (size_t i = 0; i < source.inputs().size(); ++i) {
    const Value& input = *source.inputs()[i];
    versions_[input.id()] = {i < inputs ? graph().add_input(source.input_ports()[i], input.type())
                                        : graph().add_state(source.states()[i - inputs])};
  }
  for (const Node* node : source.nodes()) {
    choice_ = &(*layers_)[node->id()];
    set_origin(node->shared_origin());
    try {
      const Values results = choice_->build != nullptr ? choice_->build(*node, *this) : copy(*node);
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i]->name().empty()) results[i]->set_name(node->result(i)->name());
        versions_[node->result(i)->id()] = {results[i]};
      }
    } catch (const Error& error) {
      throw error.within(node->describe());
    }
    // What is dequantized here is already at hand as integers.
    if (node->is<Dequantize>()) versions_[node->result()->id()].push_back(unchanged(node->input(0)));
  }
  set_origin(nullptr);
  for (size_t i = 0; i < outputs; ++i) graph().add_output(source.output_ports()[i], unchanged(source.outputs()[i]));
  for (size_t i = outputs; i < source.outputs().size(); ++i)
    graph().set_next_state(i - outputs, unchanged(source.outputs()[i]));
  store_states_as_integers();
}

Values Converter::copy(const Node& node) {
  Values operands;
  for (const Value* input : node.inputs()) operands.push_back(unchanged(input));
  Bodies bodies;
  for (const auto& body : node.bodies()) bodies.push_back(body->clone());
  return create(node.attributes(), std::move(operands), result_types(node), std::move(bodies));
}

Values Converter::rebuild(const Node& node, const Attributes& attributes, Values operands) {
  std::vector<Type> types;
  for (const Value* result : node.results()) {
    const bool is_quantized = is_real(result) && scheme().is_integer();
    types.push_back(is_quantized ? result->type().with_storage_of(planned_storage(*result)) : result->type());
  }
  return create(attributes, std::move(operands), std::move(types), {});
}

Value* Converter::converted(Value* from, const Type& storage) {
  if (!storage.is_quantized()) return add(Dequantize{}, {from});
  if (needs_float_between(from->type(), storage)) from = add(Dequantize{}, {from});
  return add_as(storage, Quantize{}, {from});
}

Value* Converter::stored_as(const Value* value, const Type& storage) {
  Values& versions = versions_[value->id()];
  for (Value* version : versions) {
    if (same_storage(version->type(), storage)) return version;
  }
  const Tensor* data = value->constant() != nullptr || storage.is_quantized() ? constant_behind(value) : nullptr;
  if (data == nullptr) {
    const bool was_dequantized =
        value->producer_if<Dequantize>() != nullptr && versions[1]->type().element == storage.element;
    versions.push_back(converted(versions.at(was_dequantized ? 1 : 0), storage));
  } else if (same_storage(data->type(), storage)) {
    versions.push_back(constant(*data, value->name()));
  } else {
    versions.push_back(
        constant(Tensor::from_reals(value->type().with_storage_of(storage), data->to_reals()), value->name()));
  }
  return versions.back();
}

Value* Converter::unchanged(const Value* value) { return value != nullptr ? stored_as(value, value->type()) : nullptr; }

Value* Converter::quantized(const Value* value) {
  Value* twin = twin_of(*value);
  const bool is_ready = twin != nullptr && value->producer() != nullptr &&
                        twin->type().element == scheme().activations &&
                        (*layers_)[value->producer()->id()].scheme->has_activations_of(scheme());
  return is_ready ? twin : stored_as(value, planned_storage(*value));
}

// A state that is quantized as it is read, to the type that it was dequantized from, need never be float.
void Converter::store_states_as_integers() {
  Graph& built = graph();
  for (size_t i = 0; i < built.states().size(); ++i) {
    Value* before = built.inputs()[built.input_ports().size() + i];
    Node* reader = before->only_user();
    const Node* writer = built.outputs()[built.output_ports().size() + i]->producer_if<Dequantize>();
    if (!is_real(before) || reader == nullptr || !reader->is<Quantize>() || writer == nullptr) continue;
    const Type type = reader->result()->type();
    if (!same_storage(type, writer->input(0)->type())) continue;
    built.set_next_state(i, writer->input(0));
    built.replace_all_uses(*reader->result(), *before);
    built.erase(*reader);
    before->set_type(type);
    built.set_state_initial(i, Tensor::from_reals(type, built.states()[i].initial.to_reals()));
  }
}

}  // namespace sprat
