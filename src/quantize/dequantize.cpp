#include "quantize/dequantize.h"

#include <cmath>

#include "ir/operator.h"
#include "ops/build.h"
#include "ops/control.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/microscale.h"
#include "ops/movement.h"
#include "ops/queries.h"
#include "quantize/handlers.h"
#include "quantize/observers.h"

namespace sprat {
namespace {

bool is_compact(const Type& type) {
  return type.is_quantized() || type.element == ElementType::F16 || type.element == ElementType::BF16;
}

Type as_float(const Type& type) { return is_compact(type) ? type.with_element(ElementType::F32) : type; }
Tensor as_float(const Tensor& tensor) {
  return is_compact(tensor.type()) ? Tensor::of(tensor.type().shape, tensor.to_reals()) : tensor;
}

// Converters drop an activation when the integers' range already does its work.
Activation activation_hidden_in(const Type& type) {
  if (!type.is_quantized() || !type.quantization->per_tensor() || type.zero_point() != type.lowest()) return {};
  constexpr float kRelu6 = 6;
  return {0, std::abs(interval_of(type).high - kRelu6) <= type.scale() ? kRelu6 : kInfinity};
}

class Dequantizer : public Builder {
 public:
  using Builder::Builder;

  void convert(const Graph& source) {
    graph().name = source.name;
    twins_.resize(source.value_limit());
    const size_t inputs = source.input_ports().size(), outputs = source.output_ports().size();
    for (size_t i = 0; i < source.inputs().size(); ++i) {
      const State* state = i < inputs ? nullptr : &source.states()[i - inputs];
      twins_[source.inputs()[i]->id()] =
          state ? graph().add_state({state->name, as_float(state->initial)})
                : graph().add_input(source.input_ports()[i], as_float(source.inputs()[i]->type()));
    }
    for (const Node* node : source.nodes()) {
      set_origin(node->shared_origin());
      const Values results = convert_node(*node);
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i]->name().empty()) results[i]->set_name(node->result(i)->name());
        twins_[node->result(i)->id()] = results[i];
      }
    }
    for (size_t i = 0; i < outputs; ++i) graph().add_output(source.output_ports()[i], twin_of(source.outputs()[i]));
    for (size_t i = outputs; i < source.outputs().size(); ++i)
      graph().set_next_state(i - outputs, twin_of(source.outputs()[i]));
    graph().remove_dead_nodes();
  }

 private:
  Value* twin_of(const Value* value) {
    if (value == nullptr) return nullptr;
    Value*& twin = twins_[value->id()];
    if (twin == nullptr) twin = constant(as_float(*value->constant()), value->name());
    return twin;
  }

  Value* clamped(Value* value, const Activation& range) {
    const Interval bounds = bounds_of(*value);
    const bool is_inside = bounds.low >= range.low && bounds.high <= range.high;
    return is_inside ? value : add(Clamp{range}, {value});
  }

  // A cast works on the stored integers, and pays no heed to their scale.
  Value* convert_cast(const Node& node) {
    const Type &from = node.input(0)->type(), &to = node.result()->type();
    Value* value = twin_of(node.input(0));
    if (from.is_quantized()) {
      value = build::binary(*this, BinaryKind::Div, value, from.scale());
      value = build::binary(*this, BinaryKind::Add, build::unary(*this, UnaryKind::Round, value), from.zero_point());
    }
    value = build::cast(*this, value, as_float(to).element);
    if (!to.is_quantized()) return value;
    return build::binary(*this, BinaryKind::Mul, build::binary(*this, BinaryKind::Sub, value, to.zero_point()),
                         to.scale());
  }

  // What Sprat does not know keeps its types, between conversions.
  Values convert_opaque(const Node& node) {
    Values operands;
    for (const Value* input : node.inputs()) {
      const bool stays = input == nullptr || !is_compact(input->type());
      operands.push_back(stays                          ? twin_of(input)
                         : input->constant()            ? constant(*input->constant(), input->name())
                         : input->type().is_quantized() ? add_as(input->type(), Quantize{}, {twin_of(input)})
                                                        : build::cast(*this, twin_of(input), input->type().element));
    }
    Values results = add_many(node.attributes(), std::move(operands));
    for (Value*& result : results) {
      if (is_compact(result->type()))
        result =
            result->type().is_quantized() ? add(Dequantize{}, {result}) : build::cast(*this, result, ElementType::F32);
    }
    return results;
  }

  Values convert_node(const Node& node) {
    if (node.is<Opaque>()) return convert_opaque(node);
    if (node.is<Cast>()) return {convert_cast(node)};
    if (node.is<Dequantize>() || node.is<Microscale>()) return {twin_of(node.input(0))};
    const Activation hidden = node.results().empty() ? Activation{} : activation_hidden_in(node.result()->type());
    if (node.is<Quantize>()) {
      Value* value = build::cast(*this, twin_of(node.input(0)), ElementType::F32);
      return {value->producer() != nullptr && can_fuse_activation(*value->producer()) ? clamped(value, hidden) : value};
    }
    Attributes attributes = with_dynamic_range(node.attributes(), DynamicRange::Off);
    if (const auto* concat = node.get_if<Concat>()) attributes = Concat{concat->axis};
    const bool has_own_scale = node.op().scales(attributes).kind == ScaleRule::Kind::Free;
    if (has_own_scale && can_fuse_activation(node) && attributes.find<Activation>()->is_none())
      attributes = attributes.with(hidden);
    Values operands;
    for (const Value* input : node.inputs()) operands.push_back(twin_of(input));
    std::vector<Type> types;
    for (const Value* result : node.results()) types.push_back(as_float(result->type()));
    Bodies bodies;
    for (const auto& body : node.bodies()) bodies.push_back(dequantized(*body));
    return create(attributes, std::move(operands), std::move(types), std::move(bodies));
  }

  Values twins_;
};

}  // namespace

std::shared_ptr<Graph> dequantized(const Graph& graph) {
  auto result = std::make_shared<Graph>();
  Dequantizer(*result).convert(graph);
  return result;
}

}  // namespace sprat
