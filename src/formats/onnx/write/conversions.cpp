#include <algorithm>

#include "formats/onnx/write/node_writers.h"
#include "ops/conversion.h"

namespace sprat::onnx {
namespace {

Shape parameter_shape(const Type& type) {
  const Quantization& scales = *type.quantization;
  if (scales.per_tensor()) return {};
  if (scales.block_size == 0) return {type.shape[scales.axis]};
  Shape shape = type.shape;
  shape[scales.axis] = floor_divide(shape[scales.axis] + scales.block_size - 1, scales.block_size);
  return shape;
}

Name linear_conversion(Emitter& e, std::string_view op, const Name& x, const Type& type, bool narrow = false) {
  const Quantization& scales = *type.quantization;
  if (narrow || size_of(type.element) == 2 || scales.block_size > 0) e.writing().require_opset(21);
  Settings settings;
  if (!scales.per_tensor()) settings.emplace_back("axis", scales.axis);
  if (scales.block_size > 0) settings.emplace_back("block_size", scales.block_size);
  const Shape shape = parameter_shape(type);
  return e.op(op,
              {x, e.constant(Tensor::of(shape, scales.scales)),
               e.constant(Tensor::from_ints({type.element, shape}, scales.zero_points), narrow)},
              settings);
}

bool fits_in_nibbles(const Type& type) {
  const Quantization& scales = *type.quantization;
  const int64_t lowest = type.element == ElementType::I8 ? -8 : 0;
  return size_of(type.element) == 1 && scales.bits > 0 && scales.bits <= 4 &&
         std::ranges::all_of(scales.zero_points, [&](int64_t zero) { return zero >= lowest && zero < lowest + 16; });
}

Name dequantized(Emitter& e, Value* x) {
  const Type& type = x->type();
  if (x->constant() != nullptr && fits_in_nibbles(type)) {
    return linear_conversion(e, "DequantizeLinear", e.constant(*x->constant(), true), type, true);
  }
  const bool is_symmetric = std::ranges::all_of(type.quantization->zero_points, [](int64_t zero) { return zero == 0; });
  if (size_of(type.element) <= 2 || (type.element == ElementType::I32 && is_symmetric)) {
    return linear_conversion(e, "DequantizeLinear", e.name(x), type);
  }
  if (x->constant() != nullptr) return e.constant(Tensor::of(type.shape, x->constant()->to_reals()));
  const Name steps =
      e.op("Sub", {e.cast(e.name(x), type.element, ElementType::F32), e.scalar(ElementType::F32, type.zero_point())});
  return e.op("Mul", {steps, e.scalar(ElementType::F32, type.scale())});
}

// ONNX leaves floats outside the integers' range undefined.
Name saturating_cast(Emitter& e, Name x, ElementType from, ElementType to) {
  if (is_float(from) && is_integer(to) && size_of(to) <= 2) {
    x = clamped(e, x, from, {static_cast<float>(lowest_of(to)), static_cast<float>(highest_of(to))});
  }
  return e.cast(x, from, to);
}

}  // namespace

Name clamped(Emitter& e, const Name& x, ElementType element, const Activation& range) {
  if (range.is_none()) return x;
  if (range == Activation{0, kInfinity}) return e.op("Relu", {x});
  return e.op("Clip", {x, e.scalar(element, range.low), e.scalar(element, range.high)});
}

Name quantized(Emitter& e, const Name& x, const Type& type) {
  if (size_of(type.element) <= 2 && type.quantization->bits == 0)
    return linear_conversion(e, "QuantizeLinear", x, type);

  const Name steps = e.op("Round", {e.op("Div", {x, e.scalar(ElementType::F32, type.scale())})});
  const Name stored = e.op("Add", {steps, e.scalar(ElementType::F32, type.zero_point())});
  constexpr int64_t kLargestFloatInInt32 = INT32_MAX - 127;
  const Activation range = {static_cast<float>(type.lowest()),
                            static_cast<float>(std::min(type.highest(), kLargestFloatInInt32))};
  return e.cast(clamped(e, stored, ElementType::F32, range), ElementType::F32, type.element);
}

Names write_conversion(Emitter& e, const Node& node) {
  Value* x = node.input(0);
  if (node.is<Dequantize>()) return {dequantized(e, x)};
  if (const auto* cast = node.get_if<Cast>()) return {saturating_cast(e, e.name(x), x->type().element, cast->to)};
  if (!node.is<Quantize>()) return {};
  const Name real =
      x->type().is_quantized() ? dequantized(e, x) : e.cast(e.name(x), x->type().element, ElementType::F32);
  return {quantized(e, real, node.result()->type())};
}

}  // namespace sprat::onnx
