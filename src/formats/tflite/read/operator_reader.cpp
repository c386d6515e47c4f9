#include "formats/tflite/read/operator_reader.h"

#include "formats/tflite/conventions.h"
#include "formats/tflite/tensors.h"
#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/conversion.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "ops/movement.h"

namespace sprat::tflite {

Value* stored_as(Builder& b, Value* value, const Type& storage) {
  if (same_storage(value->type(), storage)) return value;
  if (value->type().element != storage.element) {
    malformed("it is given {} where {} is needed", to_string(value->type().element), to_string(storage.element));
  }
  if (const Tensor* constant = value->constant()) {
    const Type type = value->type().with_storage_of(storage);
    type.validate();
    return b.constant(constant->reinterpreted(type), value->name());
  }
  return b.add_as(storage, Cast{storage.element}, {value});
}

int64_t OperatorReader::input_index(size_t slot) const {
  if (!has(slot)) malformed("input {} is missing", slot);
  return op.inputs[slot];
}

const FileTensor& OperatorReader::output_tensor(size_t slot) const {
  if (slot >= op.outputs.size()) malformed("output {} is missing", slot);
  return graph.subgraph().tensors[op.outputs[slot]];
}

Value* OperatorReader::input_of_rank(size_t slot, int64_t rank) const {
  Value* value = input(slot);
  if (value->rank() != rank) malformed("input {} has rank {}, not {}", slot, value->rank(), rank);
  return value;
}

Values OperatorReader::inputs() const {
  Values values = {input(0)};
  while (values.size() < op.inputs.size()) values.push_back(input(values.size()));
  return values;
}

Value* OperatorReader::compact_input(size_t slot) const {
  Value* value = input(slot);
  Value* stored = value;
  while (const Node* node = stored->producer()) {
    const bool widens =
        node->is<Cast>() && is_float(node->input(0)->type().element) && size_of(node->input(0)->type().element) == 2;
    if (!widens && !node->is<Dequantize>()) break;
    stored = node->input(0);
  }
  return stored->constant() != nullptr && value->type().element == ElementType::F32 ? stored : value;
}

Value* OperatorReader::widened_input(size_t slot) const {
  if (!has(slot)) return nullptr;
  Value* compact = compact_input(slot);
  if (compact == input(slot)) return compact;
  return b.constant(Tensor::of(compact->shape(), compact->constant()->to_reals()), compact->name());
}

Ints OperatorReader::ints(size_t slot, std::optional<size_t> count) const {
  const Tensor* constant = input(slot)->constant();
  if (constant == nullptr) unsupported("input {} is computed at run time, but must be a constant", slot);
  Ints values = constant->to_ints();
  if (count && values.size() != *count) malformed("input {} has {} elements, not {}", slot, values.size(), *count);
  return values;
}

int64_t OperatorReader::axis_input(size_t slot, int64_t rank) const { return normalize_axis(ints(slot, 1)[0], rank); }

Type OperatorReader::declared(size_t slot) const { return type_of(output_tensor(slot), graph.subgraph()); }

Value* OperatorReader::add(Attributes attributes, Values operands) const {
  const Type result = declared();
  if (!result.is_quantized() || attributes.is<Cast>())
    return b.add_as(result, std::move(attributes), std::move(operands));
  Operands given;
  for (const Value* operand : operands) given.types.push_back(operand != nullptr ? &operand->type() : nullptr);
  const Type inferred = infer_types(attributes, given).at(0);
  if (inferred.is_quantized()) return b.add_as(result, std::move(attributes), std::move(operands));
  // Kernels for narrow integers would take the missing scale for zero. Those for wide ones ignore scales.
  if (size_of(result.element) < 4 && inferred.element == result.element) {
    malformed("its output has a scale, but its input has none");
  }
  return stored_as(b, b.add(std::move(attributes), std::move(operands)), result);
}

Value* OperatorReader::float_input() const {
  if (input(0)->type().element != ElementType::F32 || declared().element != ElementType::F32) {
    unsupported("only its float32 form is known");
  }
  return input(0);
}

Activation OperatorReader::activation() const {
  const int64_t fused = options.integer("activation");
  if (fused == 0) return {};
  for (const ClampBuiltin& clamp : kClampBuiltins) {
    if (static_cast<int64_t>(clamp.fused) == fused) return clamp.range;
  }
  unsupported("it has the fused activation {}", fused);
}

Value* OperatorReader::activated(Builder& builder, Value* x) const {
  if (options.integer("activation") == static_cast<int64_t>(FusedActivation::Tanh)) {
    return build::unary(builder, UnaryKind::Tanh, x);
  }
  return build::clamp(builder, x, activation().low, activation().high);
}

Shape partly_known(const Value& vector) {
  if (!is_integer(vector.type().element) || vector.type().element_count() > kMaxRank) {
    malformed("{} is not a list of sizes", vector.type().to_string());
  }
  if (std::optional<Shape> known = known_dims(vector)) return *std::move(known);
  const Node* node = vector.producer();
  if (node != nullptr && node->is<ShapeOf>()) return node->input(0)->shape();
  if (node == nullptr || !node->is<Concat>() || vector.rank() != 1)
    return Shape(vector.type().element_count(), Dim::unknown());

  Shape elements;
  for (const Value* part : node->inputs()) {
    const Shape known = known_dims(*part).value_or(Shape(part->type().element_count(), Dim::unknown()));
    elements.insert(elements.end(), known.begin(), known.end());
  }
  return elements;
}

}  // namespace sprat::tflite
