#include "formats/onnx/read/scales.h"

#include <algorithm>
#include <cmath>

#include "compose/positions.h"
#include "ir/axes.h"
#include "ops/build.h"
#include "ops/conversion.h"

namespace sprat::onnx {
namespace {

int64_t bits_of(const Type& type) { return type.is_quantized() ? type.quantization->bits : 0; }

// Empty unless the IR's types can hold it: constant, positive scales.
std::optional<Quantization> constant_scales(Call& c, const Type& value, const ScaleInputs& where) {
  const Tensor* scales = c.input(where.scale)->constant();
  const Tensor* zero_points = c.has_input(where.zero_point) ? c.input(where.zero_point)->constant() : nullptr;
  if (scales == nullptr || (c.has_input(where.zero_point) && zero_points == nullptr)) return std::nullopt;

  Quantization parameters = {scales->to_reals(), zero_points != nullptr ? zero_points->to_ints() : Ints{0}};
  if (!std::ranges::all_of(parameters.scales, [](float scale) { return scale > 0 && std::isfinite(scale); })) {
    return std::nullopt;
  }
  const size_t count = std::max(parameters.scales.size(), parameters.zero_points.size());
  if (parameters.scales.size() == 1) parameters.scales.resize(count, float{parameters.scales[0]});
  if (parameters.zero_points.size() == 1) parameters.zero_points.resize(count, int64_t{parameters.zero_points[0]});
  if (count != 1) {
    parameters.axis = normalize_axis(where.axis, value.rank());
    parameters.block_size = where.block_size;
  }
  return parameters;
}

// A scale or zero point as floats that broadcast against `x`.
Value* spread_parameter(Call& c, size_t index, const Value* x, const ScaleInputs& where) {
  Value* parameter = build::cast(c.b, c.input(index), ElementType::F32);
  if (product(parameter->shape()) == 1) return build::reshape(c.b, parameter, {});
  const int64_t axis = normalize_axis(where.axis, x->rank());
  if (where.block_size > 0) {
    return build::slice(c.b, build::repeat_each(c.b, parameter, axis, where.block_size), axis, 0, x->shape()[axis]);
  }
  Shape shape(x->rank() - axis, 1);
  shape[0] = product(parameter->shape());
  return build::reshape(c.b, parameter, shape);
}

}  // namespace

Value* dequantize_as(Builder& b, Value* stored, Quantization parameters) {
  if (!is_integer(stored->type().element)) malformed("{} cannot be dequantized", stored->type().to_string());
  parameters.bits = bits_of(stored->type());
  const Type type = stored->type().with_quantization(stored->type().element, std::move(parameters));
  type.validate();
  if (stored->constant() != nullptr) {
    stored = b.constant(stored->constant()->reinterpreted(type), stored->name());
  } else if (stored->type() != type) {
    stored = b.add_as(type, Cast{type.element}, {stored});
  }
  return b.add(Dequantize{}, {stored});
}

Value* dequantize_input(Call& c, size_t index, const ScaleInputs& where) {
  if (std::optional<Quantization> parameters = constant_scales(c, c.stored(index)->type(), where)) {
    return dequantize_as(c.b, c.stored(index), *std::move(parameters));
  }
  Value* x = build::cast(c.b, c.input(index), ElementType::F32);
  if (c.has_input(where.zero_point)) x = build::sub(c.b, x, spread_parameter(c, where.zero_point, x, where));
  return build::mul(c.b, x, spread_parameter(c, where.scale, x, where));
}

Value* quantize_value(Call& c, Value* x, const ScaleInputs& where, const Type& otherwise) {
  x = build::cast(c.b, x, ElementType::F32);
  const Type storage = c.has_input(where.zero_point) ? c.stored(where.zero_point)->type() : otherwise;
  if (!is_integer(storage.element)) malformed("it cannot quantize to {}", to_string(storage.element));
  if (std::optional<Quantization> parameters = constant_scales(c, x->type(), where)) {
    parameters->bits = bits_of(storage);
    return c.b.add_as(x->type().with_quantization(storage.element, *std::move(parameters)), Quantize{true}, {x});
  }
  Value* steps = build::unary(c.b, UnaryKind::Round, build::div(c.b, x, spread_parameter(c, where.scale, x, where)));
  if (c.has_input(where.zero_point)) steps = build::add(c.b, steps, spread_parameter(c, where.zero_point, x, where));
  steps = build::clamp(c.b, steps, static_cast<double>(storage.lowest()), static_cast<double>(storage.highest()));
  return build::cast(c.b, steps, storage.element);
}

}  // namespace sprat::onnx
