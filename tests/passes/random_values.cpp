#include "passes/random_values.h"

#include <algorithm>
#include <cmath>

#include "ir/axes.h"

namespace sprat {

Type like_int8(const Type& type, float scale, int64_t zero_point) {
  if (type.element == ElementType::I16) return type.with_quantization(type.element, scale / 128, 0);
  return type.with_quantization(type.element, scale, zero_point + (type.element == ElementType::U8 ? 128 : 0));
}

Ints RandomValues::order(int64_t count) {
  Ints order = axis_range(0, count);
  for (int64_t i = count; i > 1; --i) std::swap(order[i - 1], order[below(i)]);
  return order;
}

Activation RandomValues::range() {
  return one_of<Activation>({{.low = 0}, {.low = 0}, {0, 6}, {-1, 1}, {0.25F, 0.75F}, {.high = 0.5F}});
}

Type RandomValues::storage(const Type& like) {
  if (!like.is_quantized() || one_in(2)) return like;
  const float scale = one_of({0.02F, 0.03125F});
  return like_int8(like, scale, one_of({0, -3, 17}));
}

std::vector<float> RandomValues::reals(int64_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(below(2001) - 1000) / 1000;
  return values;
}

Value* RandomValues::constant(const Type& type) {
  for (Value* earlier : constants_) {
    if (earlier->type() == type && one_in(2)) return one_in(2) ? earlier : builder_.constant(*earlier->constant());
  }
  const Tensor tensor =
      one_in(6) ? Tensor::filled(type, one_of({0.0, 1.0, 0.5})) : Tensor::from_reals(type, reals(type.element_count()));
  return constants_.emplace_back(builder_.constant(tensor));
}

Value* RandomValues::weights(const Value* x, const Shape& shape) {
  Type type = {ElementType::F32, shape};
  const int64_t rows = type.size(0);
  const int64_t length = type.element_count() / rows;
  const float reach = 1.5F / std::sqrt(static_cast<float>(length));
  if (x->type().element == ElementType::U8) {
    type = type.with_quantization(ElementType::U8, reach / 120, 124);
  } else if (x->type().is_quantized() || one_in(12)) {
    Quantization scales = {.axis = one_in(4) ? -1 : 0};
    for (int64_t row = 0; row < (scales.per_tensor() ? 1 : rows); ++row) {
      scales.scales.push_back(reach / one_of({127.0F, 90.0F}));
      scales.zero_points.push_back(0);
    }
    type = type.with_quantization(ElementType::I8, scales);
  }
  for (Value* earlier : constants_) {
    if (earlier->shape() == shape && earlier->type().element == type.element && one_in(3)) {
      if (type.element != ElementType::I8 || earlier->type().quantization->zero_points[0] == 0) return earlier;
    }
  }

  std::vector<float> values = reals(type.element_count());
  const int64_t columns = shape.back().number();
  const int64_t zero_row = below(2 * rows);
  const int64_t zero_column = below(3 * columns);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] *= i / length == zero_row || i % columns == zero_column ? 0 : reach;
  }
  return constants_.emplace_back(builder_.constant(Tensor::from_reals(type, values)));
}

Value* RandomValues::bias(const Value* x, const Value* weights) {
  if (one_in(4)) return nullptr;
  const Type type = {ElementType::F32, {weights->shape()[0]}};
  if (!x->type().is_quantized()) return constant(type);
  Quantization scales = *weights->type().quantization;
  for (float& scale : scales.scales) scale *= x->type().scale();
  std::ranges::fill(scales.zero_points, 0);
  const ElementType element = x->type().element == ElementType::I16 ? ElementType::I64 : ElementType::I32;
  return builder_.constant(Tensor::from_reals(type.with_quantization(element, scales), reals(type.element_count())));
}

}  // namespace sprat
