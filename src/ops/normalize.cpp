#include "runtime/generic/normalize.h"

#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/kernel_records.h"

namespace sprat {
namespace {

Type infer_normalize(const Normalize& normalize, const Operands& operands) {
  expect_real(operands[0]);
  expect_axes(normalize.axes, operands[0]);
  return operands[0];
}

ScaleRule normalize_scales(const Normalize& normalize) {
  return normalize.kind == NormKind::L2 ? fixed_output_range(-1, 1) : ScaleRule{};
}

// Always in f32: the steps have no scales of their own, and squares overflow 16-bit floats.
Values decompose_normalize(const Normalize& normalize, const Node& node, Builder& b) {
  const Type result = node.result(0)->type();
  Value* x = node.input(0);
  if (x->type().is_quantized()) x = b.add(Dequantize{}, {x});
  if (size_of(x->type().element) == 2) x = build::cast(b, x, ElementType::F32);

  if (normalize.kind == NormKind::Standardize) {
    x = build::sub(b, x, build::reduce(b, ReduceKind::Mean, x, normalize.axes));
  }
  Value* squares = build::mul(b, x, x);
  if (normalize.kind == NormKind::L2) {
    Value* norm = build::unary(b, UnaryKind::Sqrt, build::reduce(b, ReduceKind::Sum, squares, normalize.axes));
    x = build::div(b, x, build::binary(b, BinaryKind::Maximum, norm, normalize.epsilon));
  } else {
    Value* mean_square = build::reduce(b, ReduceKind::Mean, squares, normalize.axes);
    x = build::mul(
        b, x, build::unary(b, UnaryKind::Rsqrt, build::binary(b, BinaryKind::Add, mean_square, normalize.epsilon)));
  }
  return {result.is_quantized() ? b.add_as(result, Quantize{}, {x}) : build::cast(b, x, result.element)};
}

// The kernel has no epsilon, which does not matter while one step is above it.
bool suits_byte_l2(const Normalize& normalize, const Type& x, const Type& y) {
  constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);
  return normalize.kind == NormKind::L2 && is_narrow_quantized(x) && size_of(x.element) == 1 &&
         y.element == x.element && has_quantization(y, 1.0F / 128, lowest_of(y.element) + 128) &&
         normalize.epsilon <= x.scale() && count_along(x, normalize.axes) <= kLongestSum;
}

void lower_normalize(const Normalize& normalize, Program& program) {
  const Slot x = program.input(0), y = program.output();
  const std::optional<Record> lines = lines_along(x.type, normalize.axes);
  if (!lines) return lower_decomposition(normalize, program);
  if (suits_byte_l2(normalize, x.type, y.type)) {
    program.call(SPRAT_KERNEL(sprat_l2_normalize_bytes), {x, coding_of(x.type), y, coding_of(y.type), *lines});
  } else if (x.type.element == ElementType::F32 && normalize.kind == NormKind::L2) {
    program.call(SPRAT_KERNEL(sprat_l2_normalize_f32), {x, y, *lines, normalize.epsilon});
  } else if (x.type.element == ElementType::F32) {
    program.call(SPRAT_KERNEL(sprat_standardize_f32),
                 {x, y, *lines, normalize.epsilon, normalize.kind == NormKind::Standardize});
  }
}

}  // namespace

std::span<const std::string_view> enum_names(NormKind /*kind*/) {
  static constexpr std::string_view kNames[] = {"standardize", "rms_norm", "l2_norm"};
  return kNames;
}

const Operator Normalize::kOperator = define<Normalize>({
    .name = "normalize",
    .summary = "Scales values to a unit variance, mean square or length along some axes.",
    .is_family = true,
    .infer = infer_normalize,
    .axes = acts_along(&Normalize::axes),
    .scales = normalize_scales,
    .lower = lower_normalize,
    .decompose = decompose_normalize,
});

}  // namespace sprat
