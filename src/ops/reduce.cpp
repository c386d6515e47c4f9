#include "runtime/generic/reduce.h"

#include <cmath>

#include "ops/define.h"
#include "ops/elementwise.h"
#include "ops/kernel_records.h"
#include "ops/lowering.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace sprat {
namespace {

bool finds_extreme(ReduceKind kind) { return kind == ReduceKind::Max || kind == ReduceKind::Min; }

Type infer_reduce(const Reduce& reduce, const Operands& operands) {
  Type type = operands[0];
  expect_axes(reduce.axes, type);
  if ((reduce.kind == ReduceKind::Any || reduce.kind == ReduceKind::All) && type.element != ElementType::Bool) {
    malformed("it takes bool, not {}", to_string(type.element));
  }
  for (const int64_t axis : reduce.axes) type.shape[axis] = 1;
  return type;
}

ScaleRule reduce_scales(const Reduce& reduce) {
  if (finds_extreme(reduce.kind)) return kSameScale;
  return reduce.kind == ReduceKind::Sum || reduce.kind == ReduceKind::Mean ? kOwnScale : ScaleRule{};
}

Kernel folding_kernel(ReduceKind kind, ElementType element) {
  using enum ReduceKind;
  using enum ElementType;
  struct Entry {
    ReduceKind kind;
    ElementType element;
    Kernel kernel;
  };
  static constexpr Entry kEntries[] = {
      {Sum, I32, SPRAT_KERNEL(sprat_sum_i32)},         {Sum, I64, SPRAT_KERNEL(sprat_sum_i64)},
      {Product, F32, SPRAT_KERNEL(sprat_product_f32)}, {Product, I32, SPRAT_KERNEL(sprat_product_i32)},
      {Product, I64, SPRAT_KERNEL(sprat_product_i64)}, {Max, F32, SPRAT_KERNEL(sprat_max_f32)},
      {Max, I64, SPRAT_KERNEL(sprat_max_i64)},         {Min, F32, SPRAT_KERNEL(sprat_min_f32)},
      {Min, I64, SPRAT_KERNEL(sprat_min_i64)},         {Any, Bool, SPRAT_KERNEL(sprat_any_bool)},
      {All, Bool, SPRAT_KERNEL(sprat_all_bool)},
  };
  for (const Entry& entry : kEntries) {
    if (entry.kind == kind && entry.element == element) return entry.kernel;
  }
  return {};
}

// For axes that are apart. Reducing them in turn needs little memory, but would round quantized sums twice.
void reduce_scattered_axes(const Reduce& reduce, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (x.type.element == ElementType::F32 || (finds_extreme(reduce.kind) && stored_format(x.type.element))) {
    const Slot partial = program.apply(Reduce{reduce.kind, {reduce.axes.back()}}, {x});
    return program.apply_into({y}, Reduce{reduce.kind, {reduce.axes.begin(), reduce.axes.end() - 1}}, {partial});
  }
  Ints order = axis_range(0, x.type.rank());
  std::erase_if(order, [&](int64_t axis) { return contains(reduce.axes, axis); });
  const Ints last_axes = axis_range(std::ssize(order), x.type.rank());
  order.insert(order.end(), reduce.axes.begin(), reduce.axes.end());
  program.apply_into({y.reshaped(permuted(y.type.shape, order))}, Reduce{reduce.kind, last_axes},
                     {program.apply(Transpose{order}, {x})});
}

void lower_reduce(const Reduce& reduce, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (x.type.is_quantized() && !(is_narrow_quantized(x.type) && is_narrow_quantized(y.type))) return;
  const std::optional<Record> lines = lines_along(x.type, reduce.axes);
  if (!lines) return reduce_scattered_axes(reduce, program);

  const bool is_mean = reduce.kind == ReduceKind::Mean, adds = is_mean || reduce.kind == ReduceKind::Sum;
  const int64_t divisor = is_mean ? count_along(x.type, reduce.axes) : 1;
  if (finds_extreme(reduce.kind) && stored_format(x.type.element)) {
    program.call(SPRAT_KERNEL(sprat_extreme_stored), {x, y, coding_of(x.type), *lines, reduce.kind == ReduceKind::Max});
  } else if (x.type.is_quantized()) {
    if (!adds) return;
    const FixedScale scale = mean_scale(x.type, y.type, divisor);
    program.call(SPRAT_KERNEL(sprat_sum_quantized),
                 {x, coding_of(x.type), y, coding_of(y.type), *lines, scale.multiplier, scale.shift});
  } else if (adds && x.type.element == ElementType::F32) {
    program.call(SPRAT_KERNEL(sprat_sum_f32), {x, y, *lines, static_cast<float>(divisor)});
  } else if (is_mean && x.type.element == ElementType::I64) {
    program.apply_into({y}, Binary{BinaryKind::Div},
                       {program.apply(Reduce{ReduceKind::Sum, reduce.axes}, {x}),
                        program.constant(Tensor::of<int64_t>({}, {divisor}))});
  } else if (const Kernel kernel = folding_kernel(reduce.kind, x.type.element)) {
    program.call(kernel, {x, y, *lines});
  }
}

Type infer_cumsum(const CumSum& cumsum, const Operands& operands) {
  expect_axis(cumsum.axis, operands[0]);
  if (operands[0].element == ElementType::Bool) malformed("it takes numbers, not bool");
  return operands[0];
}

void lower_cumsum(const CumSum& cumsum, Program& program) {
  const Slot x = program.input(0), y = program.output();
  const Record lines = lines_along(x.type, cumsum.axis);
  if (x.type.is_quantized()) {
    if (x.type.element != ElementType::I8 || !is_narrow_quantized(x.type) || !is_narrow_quantized(y.type)) return;
    const FixedScale scale = to_fixed_scale(x.type.scale() / std::ldexp(double{y.type.scale()}, 19));
    return program.call(SPRAT_KERNEL(sprat_cumsum_quantized),
                        {x, coding_of(x.type), y, coding_of(y.type), lines, cumsum.exclusive, cumsum.reverse,
                         scale.multiplier, scale.shift});
  }
  Kernel kernel;
  switch (x.type.element) {
    case ElementType::F32: kernel = SPRAT_KERNEL(sprat_cumsum_f32); break;
    case ElementType::F64: kernel = SPRAT_KERNEL(sprat_cumsum_f64); break;
    case ElementType::I32: kernel = SPRAT_KERNEL(sprat_cumsum_i32); break;
    case ElementType::I64: kernel = SPRAT_KERNEL(sprat_cumsum_i64); break;
    default: return;
  }
  program.call(kernel, {x, y, lines, cumsum.exclusive, cumsum.reverse});
}

}  // namespace

std::span<const std::string_view> enum_names(ReduceKind /*kind*/) {
  static constexpr std::string_view kNames[] = {"sum", "mean", "product", "max", "min", "any", "all"};
  return kNames;
}

const Operator Reduce::kOperator = define<Reduce>({
    .name = "reduce",
    .summary = "Combines the elements along some axes into one.",
    .is_family = true,
    .infer = infer_reduce,
    .traits = +[](const Reduce& reduce) { return Traits{.keeps_order = finds_extreme(reduce.kind)}; },
    .axes = acts_along(&Reduce::axes),
    .scales = reduce_scales,
    .lower = lower_reduce,
});

const Operator CumSum::kOperator = define<CumSum>({
    .name = "cumsum",
    .summary = "Running sums along an axis.",
    .infer = infer_cumsum,
    .axes = acts_along(&CumSum::axis),
    // No scale rule: its int8 form, which only TFLite Micro has, is wrong unless the zero point is 0.
    .lower = lower_cumsum,
});

}  // namespace sprat
