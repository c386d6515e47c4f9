#include "runtime/generic/softmax.h"

#include <algorithm>
#include <cmath>

#include "ops/define.h"
#include "ops/function_tables.h"
#include "ops/kernel_records.h"
#include "ops/reduction.h"

namespace sprat {
namespace {

Type infer_softmax(const Softmax& softmax, const Operands& operands) {
  expect_real(operands[0]);
  expect_axis(softmax.axis, operands[0]);
  return operands[0];
}

// TFLite's logarithms have a scale of 1/16, with 0 as the highest of 256 values.
ScaleRule softmax_scales(const Softmax& softmax) {
  return softmax.logarithm ? fixed_output_range(-255.0F / 16, 1.0F / 16) : fixed_output_range(0, 1);
}

// It costs up to 1 KiB, which the few scores of a classifier would not repay.
Slot softmax_term_table(Program& program, const sprat_softmax_scales& scales) {
  constexpr int64_t kWorthTable = 256;
  if (program.input(0).type.element_count() < kWorthTable) return {};
  Ints terms;
  for (int32_t distance = 0; distance <= scales.radius; ++distance) {
    terms.push_back(sprat_softmax_term(&scales, nullptr, distance));
  }
  return program.table(terms);
}

void lower_byte_softmax(const Softmax& softmax, Program& program) {
  const Slot x = program.input(0), y = program.output();
  const double step_in_q5 = std::ldexp(double{softmax.beta} * x.type.scale(), 26);
  if (!(step_in_q5 > 1 && step_in_q5 < (1 << 30) - 1)) return;
  const FixedScale scale = to_fixed_scale(step_in_q5);
  const sprat_softmax_scales scales = {scale.multiplier, scale.shift, std::min((31 << 26) >> scale.shift, 255)};
  const auto call = [&](const Kernel& kernel, std::initializer_list<Argument> rest) {
    std::vector<Argument> arguments = {x,
                                       coding_of(x.type),
                                       y,
                                       coding_of(y.type),
                                       lines_along(x.type, softmax.axis),
                                       Record::of("sprat_softmax_scales", scales),
                                       softmax_term_table(program, scales)};
    arguments.insert(arguments.end(), rest);
    program.call(kernel, std::move(arguments));
  };

  const int bits = 8 * static_cast<int>(size_of(y.type.element));
  if (!softmax.logarithm && has_quantization(y.type, std::ldexp(1.0F, -bits), lowest_of(y.type.element))) {
    call(SPRAT_KERNEL(sprat_softmax_bytes), {bits});
  } else if (softmax.logarithm && bits == 8 && has_quantization(y.type, 1.0F / 16, highest_of(y.type.element))) {
    const FixedScale inverse = to_fixed_scale(std::ldexp(1.0, 31 - scale.shift) / scale.multiplier);
    call(SPRAT_KERNEL(sprat_log_softmax_bytes), {inverse.multiplier, inverse.shift});
  }
}

void lower_short_softmax(const Softmax& softmax, Program& program) {
  constexpr int64_t kLongestSum = 1 << 16;
  constexpr float kSteps = 65535;
  const Slot x = program.input(0), y = program.output();
  const bool gives_q15 = y.type.element == ElementType::I16 && has_quantization(y.type, 1.0F / 32768, 0);
  if (!gives_q15 || softmax.logarithm || !(softmax.beta > 0) || x.type.size(softmax.axis) > kLongestSum) return;
  const FixedScale scale = to_fixed_scale(double{x.type.scale()} * softmax.beta / (10.0 / kSteps));
  Tensor exps = interpolation_table(10 / kSteps, INT16_MAX, 2 / kSteps, [](float v) { return std::exp(v); });
  Tensor reciprocals = interpolation_table(1 / kSteps, INT16_MIN, 2 / kSteps, [](float v) { return 1 / (1 + v); });
  program.call(SPRAT_KERNEL(sprat_softmax_i16),
               {x, y, lines_along(x.type, softmax.axis), scale.multiplier, scale.shift,
                program.constant(std::move(exps)), program.constant(std::move(reciprocals))});
}

void lower_softmax(const Softmax& softmax, Program& program) {
  const Slot x = program.input(0);
  if (x.type.element == ElementType::F32) {
    program.call(SPRAT_KERNEL(sprat_softmax_f32),
                 {x, program.output(), lines_along(x.type, softmax.axis), softmax.beta, softmax.logarithm});
  } else if (is_narrow_quantized(x.type) && size_of(x.type.element) == 1) {
    lower_byte_softmax(softmax, program);
  } else if (is_narrow_quantized(x.type) && x.type.element == ElementType::I16) {
    lower_short_softmax(softmax, program);
  }
}

}  // namespace

const Operator Softmax::kOperator = define<Softmax>({
    .name = "softmax",
    .summary = "Exponentials that sum to 1 along an axis, or their logarithms.",
    .infer = infer_softmax,
    .axes = acts_along(&Softmax::axis),
    .scales = softmax_scales,
    .lower = lower_softmax,
});

}  // namespace sprat
