// Integer kernels take fewer forms than a quantized model may have: one signedness for values and weights, weights
// without zero points, fixed ranges for some results. Exact remedies are tried first, and floats last.

#include <algorithm>

#include "ops/conversion.h"
#include "ops/folding.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "ops/spatial.h"
#include "passes/legalize/number_types.h"
#include "passes/match.h"
#include "targets/fused_state.h"

namespace sprat::legalize {
namespace {

bool is_quantized_byte(const Type& type) { return type.is_quantized() && size_of(type.element) == 1; }

// The same real values in bytes of that signedness.
Type with_byte_type(const Type& type, ElementType element) {
  if (!is_quantized_byte(type) || type.element == element) return type;
  Quantization shifted = *type.quantization;
  for (int64_t& zero_point : shifted.zero_points) zero_point += element == ElementType::U8 ? 128 : -128;
  shifted.bits = 0;
  return type.with_quantization(element, std::move(shifted));
}

Value* converted(Builder& b, Value* x, const Type& storage) {
  if (same_storage(x->type(), storage)) return x;
  if (x->constant() == nullptr) return b.add_as(storage, Quantize{}, {x});
  Ints values = x->constant()->to_ints();
  for (int64_t& value : values) value += storage.element == ElementType::U8 ? 128 : -128;
  return b.constant(Tensor::from_ints(storage, values), x->name());
}

bool is_centred(const Type& type) {
  return std::ranges::all_of(type.quantization->zero_points, [](int64_t zero_point) { return zero_point == 0; });
}

bool weights_suit(const Node& node, const Type& x, const Type& weights) {
  if (!is_quantized_byte(weights) || weights.quantization->block_size != 0) return false;
  if (x.element == ElementType::U8) return weights.element == ElementType::U8 && weights.quantization->per_tensor();
  const bool takes_offset =
      node.is<FullyConnected>() && x.element == ElementType::I8 && weights.quantization->per_tensor();
  return weights.element == ElementType::I8 && (is_centred(weights) || takes_offset);
}

bool has_fixed_range(const Node& node, const Type& result) {
  const ScaleRule rule = node.op().scales(node.attributes());
  if (rule.kind != ScaleRule::Kind::Fixed) return true;
  if (result.element == ElementType::I16) return result.scale() == 1.0F / 32768;
  const double step = (rule.high - rule.low) / 256;
  const double low = result.scale() * static_cast<double>(result.lowest() - result.zero_point());
  return std::abs(result.scale() - step) < step * 1e-3 && std::abs(low - rule.low) < step * 1.5;
}

// Whether a kernel takes the node, with its bytes made of that type if one is given.
bool fits_kernel(const Node& node, const Target& target, std::optional<ElementType> bytes = std::nullopt) {
  const auto stored = [&](const Type& type) { return bytes ? with_byte_type(type, *bytes) : type; };
  const Type data = stored(data_type_of(node));
  if (!data.is_quantized() || !can_run(target, kernel_name(node), number_of(data))) return false;

  const bool has_weights = node.traits().has_weights;
  if (has_weights && !weights_suit(node, data, stored(node.input(1)->type()))) return false;

  const auto is_alike = [&](const Value* value) {
    if (value == nullptr || !value->type().is_quantized()) return value == nullptr || !is_float(value->type().element);
    const Type type = stored(value->type());
    return type.element == data.element && type.quantization->per_tensor() &&
           (type.element != ElementType::I16 || is_centred(type));
  };
  const bool has_slopes = data.element == ElementType::I16 && is_binary(&node, BinaryKind::Prelu);
  // Vela stops at such slopes, where it should leave them to the CPU.
  if (has_slopes && (!byte_slopes(*node.input(1)) || target.name == "ethos-u")) return false;
  if (!(has_weights || has_slopes ? is_alike(node.input(0)) : std::ranges::all_of(node.inputs(), is_alike)))
    return false;

  const bool widens =
      node.is<Softmax>() && data.element == ElementType::I8 && node.result()->type().element == ElementType::I16;
  if (widens) return true;
  return std::ranges::all_of(node.results(), is_alike) &&
         (!node.result()->type().is_quantized() || has_fixed_range(node, node.result()->type()));
}

template <ElementType kBytes>
Values with_bytes_of(const Site& site) {
  Values inputs = site.node.inputs();
  for (Value*& input : inputs) {
    if (input != nullptr) input = converted(site.b, input, with_byte_type(input->type(), kBytes));
  }
  std::vector<Type> storages;
  for (const Value* result : site.node.results()) storages.push_back(with_byte_type(result->type(), kBytes));
  Values results = site.b.add_many_as(storages, site.node.attributes(), inputs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = converted(site.b, results[i], site.node.result(i)->type());
  return results;
}

Values look_up_in_table(const Site& site) {
  const Type& x = site.x()->type();
  const int64_t lowest = lowest_of(x.element);
  const Tensor every_byte = Tensor::from_ints(x.with_shape({256}), axis_range(lowest, lowest + 256));
  const Tensor* const arguments[] = {&every_byte};
  const Type entries = site.result().with_shape({256});
  Value* table = site.b.constant(evaluate(site.node.attributes(), arguments, {&entries, 1})[0]);
  Value* places = build::cast(site.b, site.x(), ElementType::I32);
  if (lowest != 0) places = build::binary(site.b, BinaryKind::Add, places, static_cast<double>(-lowest));
  return {build::gather(site.b, table, places, 0)};
}

Values rescale_then_concatenate(const Site& site) {
  Values parts = site.node.inputs();
  for (Value*& part : parts) {
    if (!same_storage(part->type(), site.result())) part = site.b.add_as(site.result(), Quantize{}, {part});
  }
  return {build::concat(site.b, parts, site.node.as<Concat>().axis)};
}

Values through_floats(const Site& site) {
  const Node& node = site.node;
  if (!node.traits().moves_data && (!node.traits().keeps_order || node.is<Resize>())) {
    site.notes.note(
        fmt::format("{} has no integer kernel for the model's {}, which runs in floats and rounds in another way",
                    site.target.name, node.op_name()));
  }
  Values inputs = node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !inputs[i]->type().is_quantized()) continue;
    const Tensor* constant = inputs[i]->constant();
    if (constant != nullptr && i == 1 && node.traits().has_weights && is_quantized_byte(constant->type())) continue;
    inputs[i] = constant != nullptr ? site.b.constant(Tensor::of(constant->type().shape, constant->to_reals()))
                                    : site.b.add(Dequantize{}, {inputs[i]});
  }
  const auto* concat = node.get_if<Concat>();
  Values results = site.b.add_many(concat != nullptr ? Concat{concat->axis} : node.attributes(), inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& wanted = node.result(i)->type();
    if (wanted.is_quantized()) results[i] = site.b.add_as(wanted, Quantize{}, {results[i]});
  }
  return results;
}

// TFLite Micro makes unsigned bytes only from signed ones.
Values quantize_by_way_of_signed(const Site& site) {
  Value* bytes = site.b.add_as(with_byte_type(site.result(), ElementType::I8), site.node.attributes(), {site.x()});
  return {site.b.add_as(site.result(), Quantize{}, {bytes})};
}

Remedy diagnose_quantized(const Node& node, const Target& target) {
  if (node.is<Quantize>() && target.is_microcontroller && is_float(node.input(0)->type().element)) {
    return node.result()->type().element == ElementType::U8 ? quantize_by_way_of_signed : nullptr;
  }
  if (!computes(node) || !data_type_of(node).is_quantized() || node.is<Svdf>()) return nullptr;
  if (node.is<Lstm>()) return has_fused_form(node, target) ? nullptr : through_floats;
  const ElementType element = data_type_of(node).element;
  if (const auto* concat = node.get_if<Concat>(); concat != nullptr && concat->rescales) {
    return element == ElementType::U8 && !target.is_microcontroller ? nullptr : rescale_then_concatenate;
  }
  const bool is_odd_elu = node.is<Unary>() && node.as<Unary>().kind == UnaryKind::Elu && node.as<Unary>().alpha != 1;
  if (!is_odd_elu) {
    if (fits_kernel(node, target)) return nullptr;
    if (fits_kernel(node, target, ElementType::I8)) return with_bytes_of<ElementType::I8>;
    if (fits_kernel(node, target, ElementType::U8)) return with_bytes_of<ElementType::U8>;
  }
  // Other passes build these from moves, which need no floats.
  if (node.traits().moves_data && !can_run(target, kernel_name(node), Number::F32)) return nullptr;
  const bool suits_table = runs_as_table(target, node, number_of(node)) &&
                           node.input(0)->type().quantization->per_tensor() && node.result()->type().element == element;
  return suits_table ? look_up_in_table : through_floats;
}

}  // namespace

extern const LegalizingPass kFitQuantizedKernels = legalizing_pass<diagnose_quantized>(
    "fit-quantized-kernels",
    "Changes the signedness of quantized operators that no kernel takes, or uses a table, or floats.");

}  // namespace sprat::legalize
