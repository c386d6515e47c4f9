// The marks that PyTorch's quantization flows leave in a float graph, as Quantize and Dequantize.

#include <algorithm>

#include "formats/pt2/aten/common.h"
#include "ops/conversion.h"

namespace sprat::pt2 {
namespace {

const Tensor& fixed_tensor(Call& c, Key key) {
  const Tensor* constant = c.tensor(key)->constant();
  if (constant == nullptr) unsupported("its scale and zero point must be fixed when compiling");
  return *constant;
}

// The type of the input once it is quantized.
Type quantized_type(Call& c, ElementType storage) {
  Quantization quantization = {.scales = fixed_tensor(c, c.has("scales") ? "scales" : "scale").to_reals()};
  quantization.zero_points.resize(quantization.scales.size());
  for (const char* name : {"zero_point", "zero_points"}) {
    if (!c.has(name)) continue;
    if (is_float(fixed_tensor(c, name).type().element)) unsupported("with zero points that are floats");
    quantization.zero_points = fixed_tensor(c, name).to_ints();
  }
  if (c.has("axis")) quantization.axis = normalize_axis(c.integer("axis"), c.self()->rank());
  Type type = c.self()->type().with_quantization(storage, std::move(quantization));
  type.validate();
  return type;
}

// The real number that `stored` stands for, shaped to broadcast.
Value* real_bound(Builder& b, const Type& type, int64_t stored) {
  const Quantization& quantization = *type.quantization;
  std::vector<float> reals = quantization.scales;
  for (size_t i = 0; i < reals.size(); ++i) reals[i] *= static_cast<float>(stored) - quantization.zero_points[i];
  Shape shape(quantization.per_tensor() ? 0 : type.rank() - quantization.axis, Dim(1));
  if (!shape.empty()) shape[0] = std::ssize(reals);
  return b.constant(Tensor::of(shape, reals));
}

// Weights, and what is computed from them alone, as when batch norm is folded into them in training.
bool is_made_of_constants(const Value* value, int depth = 8) {
  if (value == nullptr || value->constant() != nullptr) return true;
  return depth > 0 && value->producer() != nullptr &&
         std::ranges::all_of(value->producer()->inputs(),
                             [&](const Value* input) { return is_made_of_constants(input, depth - 1); });
}

// Signed weights whose range fits four bits are marked so, and writers then pack them.
Type with_narrow_weights(Call& c, const Type& type) {
  const bool fits =
      type.element == ElementType::I8 && c.integer("quant_min", -128) >= -8 && c.integer("quant_max", 127) <= 7;
  Quantization narrow = *type.quantization;
  const bool is_centred = std::ranges::count(narrow.zero_points, 0) == std::ssize(narrow.zero_points);
  narrow.bits = 4;
  return fits && is_centred && is_made_of_constants(c.self()) ? type.with_quantization(type.element, std::move(narrow))
                                                              : type;
}

Value* quantized_input(Call& c, ElementType storage) {
  const Type type = with_narrow_weights(c, quantized_type(c, storage));
  const int64_t low = c.integer("quant_min");
  const int64_t high = c.integer("quant_max");
  Value* x = c.operand(0, ElementType::F32);
  if (low > lowest_of(storage)) x = build::binary(c.b, BinaryKind::Maximum, x, real_bound(c.b, type, low));
  if (high < highest_of(storage)) x = build::binary(c.b, BinaryKind::Minimum, x, real_bound(c.b, type, high));
  return c.b.add_as(type, Quantize{.ties_to_even = true}, {x});
}

Value* dequantized(Call& c, Value* x) { return build::cast(c.b, c.b.add(Dequantize{}, {x}), c.result_element()); }

// To PyTorch the result is a plain integer tensor.
Value* quantize_to_integers(Call& c) {
  const ElementType storage = c.result_element();
  return c.b.add_as({storage}, Cast{storage}, {quantized_input(c, storage)});
}

Value* dequantize_integers(Call& c) {
  c.ignore({"quant_min", "quant_max", "out_dtype"});
  Value* x = c.self();
  const Type type = with_narrow_weights(c, quantized_type(c, x->type().element));
  if (x->constant() != nullptr) {
    const auto is_outside = [&](int8_t stored) { return stored < type.lowest() || stored > type.highest(); };
    if (type.quantization->bits != 0 && std::ranges::any_of(x->constant()->values<int8_t>(), is_outside))
      malformed("its integers lie outside the range that it states");
    return dequantized(c, c.b.constant(x->constant()->reinterpreted(type), x->name()));
  }
  const Node* cast = x->producer_if<Cast>();
  if (cast != nullptr && cast->input(0)->type() == type) return dequantized(c, cast->input(0));
  return dequantized(c, c.b.add_as(type, Cast{type.element}, {x}));
}

Value* fake_quantization(Call& c) {
  const int64_t low = c.integer("quant_min");
  const int64_t high = c.integer("quant_max");
  if (c.real("fake_quant_enabled", 1) == 0) {
    c.ignore({"scale", "zero_point"});
    return c.self();
  }
  for (const ElementType storage : {ElementType::I8, ElementType::U8, ElementType::I16, ElementType::I32}) {
    if (low >= lowest_of(storage) && high <= highest_of(storage)) return dequantized(c, quantized_input(c, storage));
  }
  unsupported("with the range {} to {}", low, high);
}

}  // namespace

Translations quantization_translations() {
  return {
      {"quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_channel", quantize_to_integers},
      {"quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel", dequantize_integers},
      {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
       "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams fake_quantize_per_channel_affine "
       "fake_quantize_per_channel_affine_cachemask",
       fake_quantization},
  };
}

}  // namespace sprat::pt2
