#include "ops/conversion.h"

#include <algorithm>

#include "ops/define.h"
#include "ops/elementwise.h"
#include "ops/kernel_records.h"
#include "ops/lowering.h"
#include "runtime/generic/cast.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

Kernel direct_cast(ElementType from, ElementType to) {
  using enum ElementType;
  struct Entry {
    ElementType from;
    ElementType to;
    Kernel kernel;
  };
  static constexpr Entry kEntries[] = {
      {F16, F32, SPRAT_KERNEL(sprat_cast_f16_f32)},   {F32, F16, SPRAT_KERNEL(sprat_cast_f32_f16)},
      {BF16, F32, SPRAT_KERNEL(sprat_cast_bf16_f32)}, {F32, BF16, SPRAT_KERNEL(sprat_cast_f32_bf16)},
      {F32, F64, SPRAT_KERNEL(sprat_cast_f32_f64)},   {F64, F32, SPRAT_KERNEL(sprat_cast_f64_f32)},
      {F32, Bool, SPRAT_KERNEL(sprat_cast_f32_bool)}, {F64, Bool, SPRAT_KERNEL(sprat_cast_f64_bool)},
      {I32, Bool, SPRAT_KERNEL(sprat_cast_i32_bool)}, {I64, Bool, SPRAT_KERNEL(sprat_cast_i64_bool)},
      {F32, I64, SPRAT_KERNEL(sprat_cast_f32_i64)},   {F64, I64, SPRAT_KERNEL(sprat_cast_f64_i64)},
      {F64, U64, SPRAT_KERNEL(sprat_cast_f64_u64)},   {I64, F32, SPRAT_KERNEL(sprat_cast_i64_f32)},
      {I64, F64, SPRAT_KERNEL(sprat_cast_i64_f64)},   {U64, F32, SPRAT_KERNEL(sprat_cast_u64_f32)},
      {U64, F64, SPRAT_KERNEL(sprat_cast_u64_f64)},   {U32, I64, SPRAT_KERNEL(sprat_cast_u32_i64)},
  };
  for (const Entry& entry : kEntries) {
    if (entry.from == from && entry.to == to) return entry.kernel;
  }
  return {};
}

// For a pair with no kernel: a type to stop at, which changes no result.
ElementType stop_between(ElementType from, ElementType to) {
  using enum ElementType;
  if (from == F16 || from == BF16 || to == F16 || to == BF16) return F32;
  if (from == F32 && to == U64) return F64;
  return to == Bool && size_of(from) < 4 ? I32 : I64;
}

// Kernels know one of the two integer types of 32 and 64 bits, and a cast that wraps cannot tell them apart.
Slot as_signed(const Slot& slot) {
  const ElementType element = slot.type.element;
  return slot.view(slot.type.with_element(element == ElementType::U64   ? ElementType::I64
                                          : element == ElementType::U32 ? ElementType::I32
                                                                        : element));
}

void cast_float_by_i64(Program& program, const Slot& x, const Slot& y) {
  const auto bound = [&](int64_t value) { return program.constant(Tensor::of<int64_t>({}, {value})); };
  Slot wide = program.apply(Cast{ElementType::I64}, {x});
  wide = program.apply(Binary{BinaryKind::Maximum}, {wide, bound(lowest_of(y.type.element))});
  wide = program.apply(Binary{BinaryKind::Minimum}, {wide, bound(highest_of(y.type.element))});
  program.apply_into({y}, Cast{y.type.element}, {wide});
}

void lower_cast(const Cast& cast, Program& program) {
  using enum ElementType;
  Slot x = program.input(0), y = program.output();
  if (!is_float(x.type.element) && !is_float(cast.to)) {
    y = as_signed(y);
    if (size_of(x.type.element) >= size_of(cast.to)) x = as_signed(x);
  }
  const ElementType from = x.type.element, to = y.type.element;
  const int64_t count = y.type.element_count();
  const std::optional<int32_t> from_format = stored_format(from);
  const std::optional<int32_t> to_format = to == Bool ? std::nullopt : stored_format(to);
  if (from == to) {
    copy_elements(program, x, y);
  } else if (const Kernel kernel = direct_cast(from, to)) {
    program.call(kernel, {x, y, count});
  } else if (from_format && to_format) {
    program.call(SPRAT_KERNEL(sprat_cast_stored), {x, *from_format, y, *to_format, count});
  } else if (from_format && (to == I64 || to == F32)) {
    program.call(to == I64 ? SPRAT_KERNEL(sprat_cast_stored_i64) : SPRAT_KERNEL(sprat_cast_stored_f32),
                 {x, *from_format, y, count});
  } else if (from == I64 && to_format) {
    program.call(SPRAT_KERNEL(sprat_cast_i64_stored), {x, y, *to_format, count});
  } else if (from == F32 && to_format) {
    program.call(SPRAT_KERNEL(sprat_cast_f32_stored), {x, y, coding_of(y.type.with_element(to)), count});
  } else if (is_float(from) && stop_between(from, to) == I64) {
    cast_float_by_i64(program, x, y);
  } else {
    program.apply_into({y}, Cast{to}, {program.apply(Cast{stop_between(from, to)}, {x})});
  }
}

struct ScaleGrid {
  Record grid;
  Slot scales;
  Slot zero_points;
};

ScaleGrid scale_grid(Program& program, const Type& type) {
  const Quantization& quantization = *type.quantization;
  const auto [outer, size, inner] = around_axis(type, quantization.axis);
  const sprat_scale_grid grid = {checked_int32(outer), checked_int32(size), checked_int32(inner),
                                 checked_int32(quantization.block_size)};
  const bool is_symmetric = std::ranges::all_of(quantization.zero_points, [](int64_t zero) { return zero == 0; });
  return {Record::of("sprat_scale_grid", grid), program.constant(Tensor::of(quantization.scales)),
          is_symmetric ? Slot{} : program.table(quantization.zero_points)};
}

// Kernels subtract the zero point in 32 bits.
bool has_kernel_format(const Type& type) {
  const Ints& zero_points = type.quantization->zero_points;
  return size_of(type.element) <= 2 ||
         (type.element == ElementType::I32 && std::ranges::count(zero_points, 0) == std::ssize(zero_points));
}

Type infer_quantize(const Quantize& /*quantize*/, const Operands& operands) {
  expect_real(operands[0]);
  return operands[0].is_quantized() ? operands[0] : operands[0].with_quantization(ElementType::I8, 1, 0);
}

void lower_quantize(const Quantize& quantize, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (!has_kernel_format(y.type)) return;
  if (same_storage(x.type, y.type)) return copy_elements(program, x, y);
  const bool has_one_scale = y.type.quantization->per_tensor();
  if (has_one_scale && x.type.is_quantized() && x.type.quantization->per_tensor() && has_kernel_format(x.type)) {
    const FixedScale scale = to_fixed_scale(double{x.type.scale()} / y.type.scale());
    return call_rescale(program, scale, scale);
  }
  const Slot reals = as_f32(program, x);
  if (has_one_scale) {
    program.call(SPRAT_KERNEL(sprat_quantize_f32),
                 {reals, y, coding_of(y.type), y.type.element_count(), y.type.scale(), quantize.ties_to_even});
  } else {
    const auto [grid, scales, zero_points] = scale_grid(program, y.type);
    program.call(SPRAT_KERNEL(sprat_quantize_grid),
                 {reals, y, coding_of(y.type), grid, scales, zero_points, quantize.ties_to_even});
  }
}

Type infer_dequantize(const Dequantize& /*dequantize*/, const Operands& operands) {
  if (!operands[0].is_quantized()) malformed("{} is not quantized", operands[0].to_string());
  return operands[0].with_element(ElementType::F32);
}

// For biases of 64 bits and their like.
void dequantize_by_i64(Program& program, const Slot& x, const Slot& y) {
  const Quantization& quantization = *x.type.quantization;
  if (quantization.block_size > 0) return;
  Shape shape(x.type.rank(), 1);
  if (!quantization.per_tensor()) shape[quantization.axis] = x.type.shape[quantization.axis];
  const Slot centred = program.apply(
      Binary{BinaryKind::Sub},
      {program.apply(Cast{ElementType::I64}, {x}), program.constant(Tensor::of(shape, quantization.zero_points))});
  program.apply_into({y}, Binary{BinaryKind::Mul},
                     {as_f32(program, centred), program.constant(Tensor::of(shape, quantization.scales))});
}

void lower_dequantize(const Dequantize& /*dequantize*/, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (!has_kernel_format(x.type)) {
    dequantize_by_i64(program, x, y);
  } else if (x.type.quantization->per_tensor()) {
    program.call(SPRAT_KERNEL(sprat_dequantize_f32), {x, coding_of(x.type), y, y.type.element_count(), x.type.scale()});
  } else {
    const auto [grid, scales, zero_points] = scale_grid(program, x.type);
    program.call(SPRAT_KERNEL(sprat_dequantize_grid),
                 {x, stored_format(x.type.element).value_or(0), y, grid, scales, zero_points});
  }
}

// Scales that vary along an axis tie the operator to it.
AxisRule acts_along_scales() {
  AxisRule rule = acts_along_no_axis();
  rule.acts_along = [](const Attributes&, const Node& node) {
    Ints axes;
    for (const Type* type : {&node.input(0)->type(), &node.result(0)->type()}) {
      if (type->is_quantized() && !type->quantization->per_tensor() && !contains(axes, type->quantization->axis)) {
        axes.push_back(type->quantization->axis);
      }
    }
    return normalize_axes(axes, node.input(0)->rank());
  };
  return rule;
}

}  // namespace

const Operator Cast::kOperator = define<Cast>({
    .name = "cast",
    .summary = "Converts stored values to another element type.",
    .infer = [](const Cast& cast, const Operands& operands) { return operands[0].with_element(cast.to); },
    .traits = kElementwise,
    .axes = acts_along_scales(),
    .lower = lower_cast,
});

const Operator Quantize::kOperator = define<Quantize>({
    .name = "quantize",
    .summary = "Rounds floats, or quantized values, to the result's scale.",
    .infer = infer_quantize,
    .traits = kElementwise,
    .axes = acts_along_scales(),
    .scales = kOwnScale,
    .lower = lower_quantize,
});

const Operator Dequantize::kOperator = define<Dequantize>({
    .name = "dequantize",
    .summary = "Gives the real values of quantized ones.",
    .infer = infer_dequantize,
    .traits = kElementwise,
    .axes = acts_along_scales(),
    .lower = lower_dequantize,
});

}  // namespace sprat
