#include "runtime/generic/ranking.h"

#include "ops/define.h"
#include "ops/kernel_records.h"
#include "ops/lowering.h"
#include "ops/reduction.h"

namespace sprat {
namespace {

// Nothing if stored values are not ordered as real ones are, or no kernel reads them.
std::optional<int32_t> ranked_format(const Type& type) {
  if (type.is_quantized() && !type.quantization->per_tensor()) return std::nullopt;
  if (type.element == ElementType::F32) return SPRAT_RANKED_F32;
  return type.element == ElementType::I64 ? SPRAT_RANKED_I64 : stored_format(type.element);
}

// The types of `count` best values along the axis, and of their indices.
std::vector<Type> ranked_types(Type type, int64_t axis, int64_t count, ElementType index_type) {
  expect_axis(axis, type);
  const Dim size = type.shape[axis];
  if (count < 0 || (size.is_number() && count > size.number())) {
    malformed("it cannot take {} of {} elements", count, size.to_string());
  }
  type.shape[axis] = count;
  expect_indices(type.with_element(index_type));
  return {type, type.with_element(index_type)};
}

Type infer_arg_reduce(const ArgReduce& arg, const Operands& operands) {
  return ranked_types(operands[0], arg.axis, 1, arg.index_type)[1];
}

std::vector<Type> infer_top_k(const TopK& top, const Operands& operands) {
  return ranked_types(operands[0], top.axis, top.count, top.index_type);
}

void lower_arg_reduce(const ArgReduce& arg, Program& program) {
  const Slot x = program.input(0);
  const std::optional<int32_t> format = ranked_format(x.type);
  if (!format) return;
  program.call(SPRAT_KERNEL(sprat_arg_extreme), {x, *format, program.output(), arg.index_type == ElementType::I64,
                                                 lines_along(x.type, arg.axis), arg.kind == ArgKind::Max});
}

void lower_top_k(const TopK& top, Program& program) {
  const Slot x = program.input(0);
  const std::optional<int32_t> format = ranked_format(x.type);
  if (!format) return;
  program.call(SPRAT_KERNEL(sprat_top_k), {x, *format, size_of(x.type.element), program.output(0), program.output(1),
                                           top.index_type == ElementType::I64, lines_along(x.type, top.axis), top.count,
                                           top.largest, program.scratch({ElementType::I32, {top.count}})});
}

}  // namespace

std::span<const std::string_view> enum_names(ArgKind /*kind*/) {
  static constexpr std::string_view kNames[] = {"arg_max", "arg_min"};
  return kNames;
}

const Operator ArgReduce::kOperator = define<ArgReduce>({
    .name = "arg_reduce",
    .summary = "The index of the first extreme element along an axis.",
    .is_family = true,
    .infer = infer_arg_reduce,
    .axes = acts_along(&ArgReduce::axis),
    .scales = kOwnScale,
    .lower = lower_arg_reduce,
});

const Operator TopK::kOperator = define<TopK>({
    .name = "top_k",
    .summary = "The largest or smallest elements along an axis, in order, and their indices.",
    .infer_many = infer_top_k,
    .axes = acts_along(&TopK::axis),
    .scales = kSameScale,
    .lower = lower_top_k,
});

}  // namespace sprat
