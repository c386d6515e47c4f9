#include "runtime/generic/binary.h"

#include <algorithm>
#include <cmath>

#include "ops/define.h"
#include "ops/elementwise.h"
#include "ops/kernel_records.h"
#include "ops/lowering.h"
#include "runtime/generic/quantized_binary.h"
#include "runtime/generic/unary.h"

namespace sprat {
namespace {

struct BinaryKernels {
  Kernel i32;
  Kernel i64;
  Kernel f32;
  Kernel quantized;
  Kernel f64;
  Kernel boolean;
};

#define SPRAT_INTEGERS(name) .i32 = SPRAT_KERNEL(sprat_##name##_i32), .i64 = SPRAT_KERNEL(sprat_##name##_i64)
#define SPRAT_PLAIN(name) SPRAT_INTEGERS(name), .f32 = SPRAT_KERNEL(sprat_##name##_f32)
#define SPRAT_COMMON(name) SPRAT_PLAIN(name), .quantized = SPRAT_KERNEL(sprat_##name##_quantized)
#define SPRAT_NUMBERS(name) SPRAT_COMMON(name), .f64 = SPRAT_KERNEL(sprat_##name##_f64)

// Greater and GreaterEqual swap their operands.
BinaryKernels binary_kernels(BinaryKind kind) {
  using enum BinaryKind;
  switch (kind) {
    case Add: return {SPRAT_NUMBERS(add)};
    case Sub: return {SPRAT_NUMBERS(sub)};
    case Mul: return {SPRAT_NUMBERS(mul)};
    case Div: return {SPRAT_NUMBERS(div)};
    case FloorDiv: return {SPRAT_PLAIN(floor_div)};
    case FloorMod: return {SPRAT_PLAIN(floor_mod)};
    case Remainder: return {SPRAT_PLAIN(remainder), .f64 = SPRAT_KERNEL(sprat_remainder_f64)};
    case Pow: return {SPRAT_PLAIN(pow), .f64 = SPRAT_KERNEL(sprat_pow_f64)};
    case Atan2: return {.f32 = SPRAT_KERNEL(sprat_atan2_f32)};
    case Maximum: return {SPRAT_NUMBERS(maximum)};
    case Minimum: return {SPRAT_NUMBERS(minimum)};
    case SquaredDifference: return {SPRAT_COMMON(squared_difference)};
    case Prelu: return {SPRAT_COMMON(prelu)};
    case And: return {SPRAT_INTEGERS(and), .boolean = SPRAT_KERNEL(sprat_and_bool)};
    case Or: return {SPRAT_INTEGERS(or), .boolean = SPRAT_KERNEL(sprat_or_bool)};
    case Xor: return {SPRAT_INTEGERS(xor), .boolean = SPRAT_KERNEL(sprat_xor_bool)};
    case ShiftLeft: return {SPRAT_INTEGERS(shift_left)};
    case ShiftRight: return {SPRAT_INTEGERS(shift_right)};
    case Equal: return {SPRAT_NUMBERS(equal)};
    case NotEqual: return {SPRAT_NUMBERS(not_equal)};
    case Less:
    case Greater: return {SPRAT_NUMBERS(less)};
    case LessEqual:
    case GreaterEqual: return {SPRAT_NUMBERS(less_equal)};
  }
  return {};
}

#undef SPRAT_INTEGERS
#undef SPRAT_PLAIN
#undef SPRAT_COMMON
#undef SPRAT_NUMBERS

bool picks_an_operand(BinaryKind kind) { return kind == BinaryKind::Maximum || kind == BinaryKind::Minimum; }

void expect_one_scale(const Type& a, const Type& b) {
  if (!same_storage(a, b)) unsupported("{} and {} must have one scale and zero point", a.to_string(), b.to_string());
}

Type infer_binary(const Binary& binary, const Operands& operands) {
  const Type &a = operands[0], &b = operands[1];
  // TFLite Micro's 16-bit PReLU has 8-bit slopes.
  if (binary.kind != BinaryKind::Prelu || !a.is_quantized() || !b.is_quantized()) expect_same_element(a, b);
  const BinaryKernels kernels = binary_kernels(binary.kind);
  if (!kernels.i32 || !binary.activation.is_none()) expect_real(a);
  if (!kernels.f32 && (is_float(a.element) || a.is_quantized())) {
    malformed("it takes bool or plain integers, not {}", a.to_string());
  }
  if (binary.kind > BinaryKind::Div && !binary.activation.is_none()) malformed("it takes no activation");
  if (picks_an_operand(binary.kind)) expect_one_scale(a, b);
  const Type result = a.with_shape(broadcast_shapes(a.shape, b.shape));
  return is_comparison(binary.kind) ? result.with_element(ElementType::Bool) : result;
}

Traits binary_traits(const Binary& binary) {
  using enum BinaryKind;
  constexpr BinaryKind kCommutative[] = {Add, Mul, Maximum, Minimum, SquaredDifference, And, Or, Xor, Equal, NotEqual};
  return {.elementwise = true, .commutative = std::ranges::count(kCommutative, binary.kind) > 0};
}

ScaleRule binary_scales(const Binary& binary) {
  if (picks_an_operand(binary.kind)) return kSameScale;
  return binary_kernels(binary.kind).quantized ? kOwnScale : ScaleRule{};
}

sprat_pairing pairing_of(int32_t gain, FixedScale a, FixedScale b, FixedScale result) {
  return {gain, a.multiplier, a.shift, b.multiplier, b.shift, result.multiplier, result.shift};
}

// Nothing where 32 bits could overflow, or TFLite has no method.
std::optional<sprat_pairing> quantized_pairing(BinaryKind kind, const Type& a, const Type& b, const Type& result) {
  using enum BinaryKind;
  if (!is_narrow_quantized(a) || !is_narrow_quantized(b)) return std::nullopt;
  const bool are_bytes = size_of(a.element) == 1;
  if (is_comparison(kind)) {
    // In 16 bits TFLite's kernels ignore or misread the scales, so the real values are compared.
    if (!are_bytes || a.scale() >= 1 || b.scale() >= 1) return std::nullopt;
    return pairing_of(8, to_fixed_scale(a.scale()), to_fixed_scale(b.scale()), {});
  }
  if (!is_narrow_quantized(result)) return std::nullopt;
  if (picks_an_operand(kind)) return sprat_pairing{};
  const auto is_small = [](const Type& type) {
    return size_of(type.element) == 1 || (type.element == ElementType::I16 && type.zero_point() == 0);
  };
  if (!is_small(a) || !is_small(b)) return std::nullopt;
  switch (kind) {
    case Add:
    case Sub: {
      const AddScales scales = add_scales(a, b, result);
      return pairing_of(scales.left_shift, scales.a, scales.b, scales.result);
    }
    case Mul: return pairing_of(0, {}, {}, mul_scale(a, b, result));
    case Div: {
      // TFLite Micro, which has only int8, takes this in float.
      const double rough = a.scale() / (b.scale() * result.scale());
      const double exact = a.scale() / (double{b.scale()} * result.scale());
      return pairing_of(0, {}, {}, to_fixed_scale(a.element == ElementType::I8 ? rough : exact));
    }
    case Prelu: return pairing_of(0, to_fixed_scale(double{a.scale()} / result.scale()), {}, mul_scale(a, b, result));
    case SquaredDifference: {
      const int32_t gain = are_bytes ? 7 : 0;
      const double common = 2.0 * std::max(a.scale(), b.scale());
      return pairing_of(gain, to_fixed_scale(a.scale() / common), to_fixed_scale(b.scale() / common),
                        to_fixed_scale(common * common / std::ldexp(double{result.scale()}, 2 * gain)));
    }
    default: return std::nullopt;
  }
}

Slot walk_of_both(Program& program, const Slot& a, const Slot& b) {
  const Ints sizes = program.output().type.sizes();
  return walk_table(program, sizes, broadcast_strides(a.type, sizes), broadcast_strides(b.type, sizes));
}

void lower_binary(const Binary& binary, Program& program) {
  const bool swaps = binary.kind == BinaryKind::Greater || binary.kind == BinaryKind::GreaterEqual;
  const Slot a = program.input(swaps ? 1 : 0), b = program.input(swaps ? 0 : 1), y = program.output();
  const BinaryKernels kernels = binary_kernels(binary.kind);
  const Activation& activation = binary.activation;
  if (a.type.is_quantized()) {
    const std::optional<sprat_pairing> pairing = quantized_pairing(binary.kind, a.type, b.type, y.type);
    if (!pairing) return;
    return program.call(kernels.quantized, {a, coding_of(a.type), b, coding_of(b.type), y,
                                            activation.is_none() ? coding_of(y.type) : coding_of(y.type, activation),
                                            walk_of_both(program, a, b), Record::of("sprat_pairing", *pairing)});
  }

  Kernel kernel;
  switch (a.type.element) {
    case ElementType::F32: kernel = kernels.f32; break;
    case ElementType::F64: kernel = kernels.f64; break;
    case ElementType::I32: kernel = kernels.i32; break;
    case ElementType::I64: kernel = kernels.i64; break;
    case ElementType::Bool: kernel = kernels.boolean; break;
    default: break;
  }
  if (!kernel || (!activation.is_none() && a.type.element != ElementType::F32)) return;
  program.call(kernel, {a, b, y, walk_of_both(program, a, b)});
  if (!activation.is_none()) {
    program.call(SPRAT_KERNEL(sprat_clamp_f32), {y, y, y.type.element_count(), activation.low, activation.high});
  }
}

Type infer_select(const Select& /*select*/, const Operands& operands) {
  const Type &condition = operands[0], &a = operands[1], &b = operands[2];
  if (condition.element != ElementType::Bool) malformed("its condition is {}, not bool", to_string(condition.element));
  expect_same_element(a, b);
  expect_one_scale(a, b);
  return a.with_shape(broadcast_shapes(condition.shape, broadcast_shapes(a.shape, b.shape)));
}

void lower_select(const Select& /*select*/, Program& program) {
  const Slot condition = program.input(0), y = program.output();
  for (const bool wanted : {true, false}) {
    const Slot side = program.input(wanted ? 1 : 2);
    program.call(SPRAT_KERNEL(sprat_copy_where),
                 {condition, side, y, walk_of_both(program, condition, side), size_of(y.type.element), wanted});
  }
}

}  // namespace

std::span<const std::string_view> enum_names(BinaryKind /*kind*/) {
  // clang-format off
  static constexpr std::string_view kNames[] = {
      "add", "sub", "mul", "div", "floor_div", "floor_mod", "remainder",
      "pow", "atan2", "maximum", "minimum", "squared_difference", "prelu",
      "and", "or", "xor", "shift_left", "shift_right",
      "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(BinaryKind::GreaterEqual) + 1);
  return kNames;
}

const Operator Binary::kOperator = define<Binary>({
    .name = "binary",
    .summary = "A function of each pair of elements, after broadcasting.",
    .is_family = true,
    .min_inputs = 2,
    .infer = infer_binary,
    .traits = binary_traits,
    .axes = acts_along_no_axis(),
    .scales = binary_scales,
    .lower = lower_binary,
});

const Operator Select::kOperator = define<Select>({
    .name = "select",
    .summary = "Takes each element from one of two inputs, by a condition.",
    .min_inputs = 3,
    .infer = infer_select,
    .traits = kElementwise,
    .axes = acts_along_no_axis(),
    .scales = kSameScale,
    .lower = lower_select,
});

}  // namespace sprat
