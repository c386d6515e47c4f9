#include "ops/kernel_records.h"

#include <cmath>

#include "ir/axes.h"
#include "ops/lowering.h"
#include "runtime/generic/lines.h"
#include "runtime/generic/quantized.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

Record coding_within(const Type& type, StoredRange range) {
  const bool has_one_scale = type.is_quantized() && type.quantization->per_tensor();
  const std::optional<int32_t> format = stored_format(type.element);
  if (!format) unsupported("there is no kernel for quantized {}", to_string(type.element));
  return Record::of("sprat_coding",
                    sprat_coding{*format, has_one_scale ? type.zero_point() : 0, range.low, range.high});
}

}  // namespace

bool is_narrow_quantized(const Type& type) {
  return type.is_quantized() && type.quantization->per_tensor() && size_of(type.element) <= 2;
}

bool has_quantization(const Type& type, float scale, int64_t zero_point) {
  constexpr float kTolerance = 1e-3F;  // TFLite's
  return is_narrow_quantized(type) && type.zero_point() == zero_point &&
         std::abs(type.scale() - scale) <= kTolerance * scale;
}

Record coding_of(const Type& type) {
  return coding_within(type, {static_cast<int32_t>(type.lowest()), static_cast<int32_t>(type.highest())});
}

Record coding_of(const Type& type, const Activation& activation) {
  return coding_within(type, stored_range(activation, type));
}

std::optional<Record> lines_along(const Type& type, const Ints& axes) {
  int64_t outer = 1, size = 1, inner = 1;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (type.size(axis) == 1) continue;
    if (contains(axes, axis) && inner != 1) return std::nullopt;
    int64_t& part = contains(axes, axis) ? size : size == 1 ? outer : inner;
    part = checked_multiply(part, type.size(axis));
  }
  return Record::of("sprat_lines", sprat_lines{checked_int32(outer), checked_int32(size), checked_int32(inner)});
}

Record lines_along(const Type& type, int64_t axis) {
  const auto [outer, size, inner] = around_axis(type, axis);
  return Record::of("sprat_lines", sprat_lines{checked_int32(outer), checked_int32(size), checked_int32(inner)});
}

int64_t count_along(const Type& type, const Ints& axes) { return product(permuted(type.sizes(), axes)); }

FixedScale slope_scale(const Type& x, const Type& y, float slope) {
  if (x.element == ElementType::U8) return to_fixed_scale(x.scale() * slope / y.scale());
  return to_fixed_scale(double{x.scale()} * slope / y.scale());
}

void call_rescale(Program& program, FixedScale positive, FixedScale negative, const Activation& activation) {
  const Slot x = program.input(0), y = program.output();
  program.call(SPRAT_KERNEL(sprat_rescale_sides),
               {x, coding_of(x.type), y, coding_of(y.type, activation), y.type.element_count(), positive.multiplier,
                positive.shift, negative.multiplier, negative.shift});
}

}  // namespace sprat
