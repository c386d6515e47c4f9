#include <algorithm>
#include <cmath>

#include "ops/conversion.h"
#include "ops/fixed_point.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/qdq/rules.h"

namespace sprat {
namespace {

bool suits_integer_kernels(const Type& type) {
  if (!type.is_quantized() || !type.quantization->per_tensor() || type.quantization->bits != 0) return false;
  return size_of(type.element) == 1 || (type.element == ElementType::I16 && type.zero_point() == 0);
}

// Whether quantizing its inputs is the same as quantizing its results.
bool commutes_with_rounding(const Node& node) {
  const auto is_real = [](const Value* result) { return is_f32(result) || result->type().is_quantized(); };
  return (node.traits().keeps_order || node.is<Pad>()) && std::ranges::all_of(node.results(), is_real) &&
         node.op().scales(node.attributes()).kind == ScaleRule::Kind::Same;
}

bool is_on_grid(double real, const Type& type) {
  return std::isinf(real) || Tensor::filled(type.with_shape({}), real).to_reals()[0] == static_cast<float>(real);
}

Value* clamp_integers(Builder& b, Value* x, const Activation& range) {
  const StoredRange stored = stored_range(range, x->type());
  return stored.low <= x->type().lowest() && stored.high >= x->type().highest() ? x : b.add(Clamp{range}, {x});
}

// The values that hold the same integers as `first`, if nothing but Dequantize reads them otherwise.
std::optional<Values> moved_copies_of(Value* first) {
  Values copies = {first};
  for (size_t i = 0; i < copies.size(); ++i) {
    for (const Use& use : copies[i]->uses()) {
      if (use.user->is<Dequantize>()) continue;
      if (use.user->is<Return>() || !commutes_with_rounding(*use.user) || data_inputs_of(*use.user).size() != 1) {
        return std::nullopt;
      }
      copies.insert(copies.end(), use.user->results().begin(), use.user->results().end());
    }
  }
  return copies;
}

}  // namespace

Value* integers_behind(const Value* value) {
  const Node* dequantize = value->producer_if<Dequantize>();
  return dequantize != nullptr && suits_integer_kernels(dequantize->input(0)->type()) ? dequantize->input(0) : nullptr;
}

bool quantizes_floats(const Node& node) {
  return node.is<Quantize>() && is_f32(node.input(0)) && suits_integer_kernels(node.result()->type());
}

Type as_signed_bytes(const Type& type) {
  if (type.element != ElementType::U8 || type.quantization->bits != 0) return type;
  Quantization shifted = *type.quantization;
  for (int64_t& zero_point : shifted.zero_points) zero_point -= 128;
  return type.with_quantization(ElementType::I8, std::move(shifted));
}

// reshape(dequantize(x))  ->  dequantize(reshape(x))
bool sink_dequantize(Node& node, Rewriter& rewriter) {
  if (const auto clamp = as_clamp(&node)) {
    Value* x = integers_behind(clamp->x);
    if (x == nullptr || !is_on_grid(clamp->range.low, x->type()) || !is_on_grid(clamp->range.high, x->type())) {
      return false;
    }
    rewriter.replace(node, Dequantize{}, {clamp_integers(rewriter, x, clamp->range)});
    return true;
  }
  if (!commutes_with_rounding(node)) return false;
  Values inputs = node.inputs();
  for (size_t i = 0; i < data_inputs_of(node).size(); ++i) {
    inputs[i] = integers_behind(inputs[i]);
    if (inputs[i] == nullptr || !same_storage(inputs[i]->type(), inputs[0]->type())) return false;
  }
  if (node.is<Pad>() && (std::isinf(node.as<Pad>().value) || !is_on_grid(node.as<Pad>().value, inputs[0]->type()))) {
    return false;
  }
  Values results = rewriter.add_many(node.attributes(), inputs);
  for (Value*& result : results) result = rewriter.add(Dequantize{}, {result});
  rewriter.replace(node, results);
  return true;
}

// quantize(reshape(x))  ->  reshape(quantize(x))
bool hoist_quantize(Node& node, Rewriter& rewriter) {
  if (!quantizes_floats(node)) return false;
  const Type wanted = node.result()->type();
  if (Value* stored = integers_behind(node.input(0))) {
    rewriter.replace(node,
                     same_storage(stored->type(), wanted) ? stored : rewriter.add_as(wanted, Quantize{}, {stored}));
    return true;
  }
  Node* producer = sole_producer(node.input(0));
  if (producer == nullptr || producer->results().size() != 1) return false;
  const auto quantized = [&](Value* x) { return rewriter.add_as(wanted, node.attributes(), {x}); };
  if (const auto clamp = as_clamp(producer)) {
    rewriter.replace(node, clamp_integers(rewriter, quantized(clamp->x), clamp->range));
    return true;
  }
  const auto is_computed = [](const Value* input) { return input->producer() != nullptr; };
  if (!commutes_with_rounding(*producer) || std::ranges::none_of(data_inputs_of(*producer), is_computed)) return false;
  Values inputs = producer->inputs();
  for (size_t i = 0; i < data_inputs_of(*producer).size(); ++i) inputs[i] = quantized(inputs[i]);
  rewriter.move_to(node);
  rewriter.set_origin(producer->shared_origin());
  rewriter.replace(node, producer->attributes(), inputs);
  return true;
}

void make_inner_bytes_signed(Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (!quantizes_floats(*node) || node->result()->type().element != ElementType::U8) continue;
    for (Value* copy : moved_copies_of(node->result()).value_or(Values{}))
      copy->set_type(as_signed_bytes(copy->type()));
  }
}

}  // namespace sprat
