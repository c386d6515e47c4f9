#include "runtime/generic/unary.h"

#include <cmath>

#include "ops/define.h"
#include "ops/elementwise.h"
#include "ops/kernel_records.h"
#include "ops/lowering.h"
#include "ops/quantized_unary.h"

namespace sprat {
namespace {

struct UnaryKernels {
  Kernel f32;
  Kernel i32;
  Kernel i64;
};

#define SPRAT_FLOAT_ONLY(name) {SPRAT_KERNEL(sprat_##name##_f32)}
#define SPRAT_ANY_NUMBER(name) \
  {SPRAT_KERNEL(sprat_##name##_f32), SPRAT_KERNEL(sprat_##name##_i32), SPRAT_KERNEL(sprat_##name##_i64)}

UnaryKernels unary_kernels(UnaryKind kind) {
  using enum UnaryKind;
  switch (kind) {
    case Abs: return SPRAT_ANY_NUMBER(abs);
    case Neg: return SPRAT_ANY_NUMBER(neg);
    case Sign: return SPRAT_ANY_NUMBER(sign);
    case Square: return SPRAT_ANY_NUMBER(square);
    case Floor: return SPRAT_FLOAT_ONLY(floor);
    case Ceil: return SPRAT_FLOAT_ONLY(ceil);
    case Trunc: return SPRAT_FLOAT_ONLY(trunc);
    case Round: return SPRAT_FLOAT_ONLY(round);
    case Sqrt: return SPRAT_FLOAT_ONLY(sqrt);
    case Rsqrt: return SPRAT_FLOAT_ONLY(rsqrt);
    case Reciprocal: return SPRAT_FLOAT_ONLY(reciprocal);
    case Exp: return SPRAT_FLOAT_ONLY(exp);
    case Expm1: return SPRAT_FLOAT_ONLY(expm1);
    case Log: return SPRAT_FLOAT_ONLY(log);
    case Log1p: return SPRAT_FLOAT_ONLY(log1p);
    case Erf: return SPRAT_FLOAT_ONLY(erf);
    case Sin: return SPRAT_FLOAT_ONLY(sin);
    case Cos: return SPRAT_FLOAT_ONLY(cos);
    case Tan: return SPRAT_FLOAT_ONLY(tan);
    case Asin: return SPRAT_FLOAT_ONLY(asin);
    case Acos: return SPRAT_FLOAT_ONLY(acos);
    case Atan: return SPRAT_FLOAT_ONLY(atan);
    case Sinh: return SPRAT_FLOAT_ONLY(sinh);
    case Cosh: return SPRAT_FLOAT_ONLY(cosh);
    case Tanh: return SPRAT_FLOAT_ONLY(tanh);
    case Asinh: return SPRAT_FLOAT_ONLY(asinh);
    case Acosh: return SPRAT_FLOAT_ONLY(acosh);
    case Atanh: return SPRAT_FLOAT_ONLY(atanh);
    case Sigmoid: return SPRAT_FLOAT_ONLY(sigmoid);
    case Silu: return SPRAT_FLOAT_ONLY(silu);
    case Gelu: return SPRAT_FLOAT_ONLY(gelu);
    case GeluTanh: return SPRAT_FLOAT_ONLY(gelu_tanh);
    case Softplus: return SPRAT_FLOAT_ONLY(softplus);
    case Mish: return SPRAT_FLOAT_ONLY(mish);
    case HardSwish: return SPRAT_FLOAT_ONLY(hard_swish);
    case HardSigmoid: return SPRAT_FLOAT_ONLY(hard_sigmoid);
    case LeakyRelu: return SPRAT_FLOAT_ONLY(leaky_relu);
    case Elu: return SPRAT_FLOAT_ONLY(elu);
    case IsNan: return SPRAT_FLOAT_ONLY(is_nan);
    case IsInf: return SPRAT_FLOAT_ONLY(is_inf);
    case Not: return {{}, SPRAT_KERNEL(sprat_not_i32), SPRAT_KERNEL(sprat_not_i64)};
  }
  return {};
}

#undef SPRAT_FLOAT_ONLY
#undef SPRAT_ANY_NUMBER

bool rounds(UnaryKind kind) { return kind >= UnaryKind::Floor && kind <= UnaryKind::Round; }
bool classifies(UnaryKind kind) { return kind == UnaryKind::IsNan || kind == UnaryKind::IsInf; }

Type infer_unary(const Unary& unary, const Operands& operands) {
  const Type& x = operands[0];
  if (unary.kind == UnaryKind::Not) {
    if (is_float(x.element) || x.is_quantized()) malformed("it takes bool or plain integers, not {}", x.to_string());
  } else if (x.element == ElementType::Bool || !(rounds(unary.kind) || unary_kernels(unary.kind).i32)) {
    expect_real(x);
  }
  return classifies(unary.kind) ? x.with_element(ElementType::Bool) : x;
}

ScaleRule unary_scales(const Unary& unary) {
  if (unary.kind == UnaryKind::Sigmoid) return fixed_output_range(0, 1);
  if (unary.kind == UnaryKind::Tanh) return fixed_output_range(-1, 1);
  return unary.kind == UnaryKind::Not || classifies(unary.kind) ? ScaleRule{} : kOwnScale;
}

void lower_unary(const Unary& unary, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (x.type.is_quantized()) return lower_quantized_unary(unary, program);
  if (is_integer(x.type.element) && rounds(unary.kind)) return copy_elements(program, x, y);

  const UnaryKernels kernels = unary_kernels(unary.kind);
  Kernel kernel;
  switch (x.type.element) {
    case ElementType::F32: kernel = kernels.f32; break;
    case ElementType::I32: kernel = kernels.i32; break;
    case ElementType::I64: kernel = kernels.i64; break;
    case ElementType::Bool: kernel = SPRAT_KERNEL(sprat_not_bool); break;
    default: return;
  }
  std::vector<Argument> arguments = {x, y, y.type.element_count()};
  for (const float parameter : {unary.alpha, unary.beta}) {
    if (arguments.size() < kernel.signature.size()) arguments.emplace_back(parameter);
  }
  program.call(kernel, std::move(arguments));
}

Type infer_clamp(const Clamp& clamp, const Operands& operands) {
  expect_real(operands[0]);
  if (!(clamp.range.low <= clamp.range.high)) malformed("{} to {} is no range", clamp.range.low, clamp.range.high);
  return operands[0];
}

void lower_clamp(const Clamp& clamp, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (x.type.element == ElementType::F32) {
    program.call(SPRAT_KERNEL(sprat_clamp_f32), {x, y, y.type.element_count(), clamp.range.low, clamp.range.high});
  } else if (is_narrow_quantized(x.type) && is_narrow_quantized(y.type)) {
    const FixedScale scale = slope_scale(x.type, y.type);
    call_rescale(program, scale, scale, clamp.range);
  }
}

}  // namespace

std::span<const std::string_view> enum_names(UnaryKind /*kind*/) {
  // clang-format off
  static constexpr std::string_view kNames[] = {
      "abs", "neg", "sign", "floor", "ceil", "trunc", "round",
      "square", "sqrt", "rsqrt", "reciprocal", "exp", "expm1", "log", "log1p", "erf",
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
      "sigmoid", "silu", "gelu", "gelu_tanh", "softplus", "mish", "hard_swish", "hard_sigmoid", "leaky_relu", "elu",
      "not", "is_nan", "is_inf"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(UnaryKind::IsInf) + 1);
  return kNames;
}

const Operator Unary::kOperator = define<Unary>({
    .name = "unary",
    .summary = "A function of each element.",
    .is_family = true,
    .infer = infer_unary,
    .traits = kElementwise,
    .axes = acts_along_no_axis(),
    .scales = unary_scales,
    .lower = lower_unary,
});

const Operator Clamp::kOperator = define<Clamp>({
    .name = "clamp",
    .summary = "Limits each element to a range, as ReLU does.",
    .infer = infer_clamp,
    .traits = kElementwise,
    .axes = acts_along_no_axis(),
    .scales = kOwnScale,
    .lower = lower_clamp,
});

}  // namespace sprat
