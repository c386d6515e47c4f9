#include "ops/quantized_unary.h"

#include <algorithm>
#include <cmath>

#include "ops/function_tables.h"
#include "ops/kernel_records.h"
#include "runtime/generic/quantized_unary.h"

namespace sprat {
namespace {

// Takes and gives stored values less their zero points.
using StoredFunction = std::function<int32_t(int32_t)>;

struct SideScales {
  FixedScale positive;
  FixedScale negative;
};

// For the functions that are linear on each side of zero.
std::optional<SideScales> side_scales(const Unary& unary, const Type& x, const Type& y) {
  const auto slope = [&](float real) { return slope_scale(x, y, real); };
  switch (unary.kind) {
    case UnaryKind::Abs: return SideScales{slope(1), slope(-1)};
    case UnaryKind::Neg: return SideScales{slope(-1), slope(-1)};
    case UnaryKind::LeakyRelu: return SideScales{slope(1), slope(unary.alpha)};
    default: return std::nullopt;
  }
}

FixedScale rsqrt_scale(const Type& x, const Type& y) {
  return to_fixed_scale(std::ldexp(1.0 / (std::sqrt(double{x.scale()}) * y.scale()), -20));
}

// The float kernel's answer, but where TFLite's tables are made otherwise.
std::function<float(float)> real_function(const Unary& unary, const Type& result) {
  if (unary.kind == UnaryKind::Elu) return [unary](float x) { return x < 0 ? unary.alpha * (std::exp(x) - 1) : x; };
  if (unary.kind == UnaryKind::Log) {
    const float lowest = result.scale() * static_cast<float>(result.lowest() - result.zero_point());
    return [lowest](float x) { return x > 0 ? std::log(x) : lowest; };
  }
  const Type scalar;
  const Program::Source source = {&scalar};
  return [program = Program(unary, {&source, 1}, {&scalar, 1})](float x) {
    float y = 0;
    program.run(std::array<const void*, 1>{&x}, std::array<void*, 1>{&y}, nullptr);
    return y;
  };
}

// TFLite Micro takes the input to Q4, and saturates what would not fit.
StoredFunction fixed_sigmoid_or_tanh(bool is_tanh, float input_scale) {
  const FixedScale scale = to_fixed_scale(std::ldexp(double{input_scale}, 27));
  const double radius = std::floor(std::ldexp(15.0, 27 - scale.shift));
  return [=](int32_t x) {
    if (x == 0) return is_tanh ? 0 : 128;
    if (std::abs(x) >= radius) return x < 0 ? INT32_MIN : INT32_MAX;
    const int32_t below_zero = -std::abs(sprat_rescale(x, scale.multiplier, scale.shift));
    if (is_tanh) {
      const int32_t size = sprat_two_over_one_plus(sprat_fixed_exp(below_zero, 5)) - (1 << 29);
      return sprat_rounding_shift(sprat_saturating_shift(size, 2), 24) * (x < 0 ? -1 : 1);
    }
    const int32_t above_half = sprat_one_over_one_plus(sprat_fixed_exp(below_zero, 4));
    return sprat_rounding_shift(x > 0 ? above_half : INT32_MAX - above_half, 23);
  };
}

// TFLite computes it in 16 bits: x times a ramp that rises from 0 at -3 to 1 at 3.
StoredFunction fixed_hard_swish(const Type& input, const Type& result) {
  const FixedScale to_result = slope_scale(input, result, 1.0F / 128);
  const FixedScale to_ramp = slope_scale(input, input.with_quantization(ElementType::I16, 3.0F / 32768, 0), 1.0F / 128);
  if (to_result.shift > 0 || to_result.shift < -14 || std::abs(to_ramp.shift) > 14) return {};
  return [=](int32_t x) {
    const auto times = [](int32_t value, const FixedScale& scale) {
      const int64_t multiplier = std::min<int64_t>((int64_t{scale.multiplier} + (1 << 15)) >> 16, INT16_MAX);
      return static_cast<int32_t>((value * multiplier + (1 << 14)) >> 15);
    };
    const auto doubled = [](int32_t value, int32_t bits) {
      return sprat_clamp_stored(value * (1 << bits), INT16_MIN, INT16_MAX);
    };
    const int32_t fine = x * 128;
    const int32_t ramp = to_ramp.shift > 0 ? doubled(times(doubled(fine, to_ramp.shift - 1), to_ramp), 1)
                                           : sprat_rounding_shift(times(fine, to_ramp), -to_ramp.shift);
    return sprat_rounding_shift(((ramp + (1 << 15)) >> 1) * times(fine, to_result) / (1 << 15), -to_result.shift);
  };
}

// Empty where TFLite rounds the real function, or lacks it.
StoredFunction fixed_point_function(const Unary& unary, const Type& x, const Type& y) {
  if (const std::optional<SideScales> sides = side_scales(unary, x, y)) {
    return [sides = *sides](int32_t value) {
      const FixedScale& scale = value < 0 ? sides.negative : sides.positive;
      return sprat_rescale_safely(value, scale.multiplier, scale.shift);
    };
  }
  const bool suits_q4 = x.element == ElementType::I8 && y.element == ElementType::I8 && x.scale() < 8;
  switch (unary.kind) {
    case UnaryKind::Sigmoid:
      return suits_q4 && has_quantization(y, 1.0F / 256, -128) ? fixed_sigmoid_or_tanh(false, x.scale()) : nullptr;
    case UnaryKind::Tanh:
      return suits_q4 && has_quantization(y, 1.0F / 128, 0) ? fixed_sigmoid_or_tanh(true, x.scale()) : nullptr;
    case UnaryKind::HardSwish: return fixed_hard_swish(x, y);
    case UnaryKind::Rsqrt:
      return [scale = rsqrt_scale(x, y)](int32_t value) {
        return sprat_rsqrt_of_centred(value, scale.multiplier, scale.shift);
      };
    default: return {};
  }
}

void lower_byte_function(const Unary& unary, Program& program) {
  const Slot x = program.input(0), y = program.output();
  StoredFunction function = fixed_point_function(unary, x.type, y.type);
  if (!function) {
    function = [real = real_function(unary, y.type), scale = x.type.scale(), gain = 1 / y.type.scale()](int32_t value) {
      return sprat_nearest(real(scale * static_cast<float>(value)) * gain, 0);
    };
  }
  program.call(SPRAT_KERNEL(sprat_map_bytes),
               {x, y, y.type.element_count(), program.constant(byte_table(x.type, y.type, function))});
}

void lower_short_sigmoid_or_tanh(bool is_tanh, Program& program) {
  const Slot x = program.input(0), y = program.output();
  if (x.type.zero_point() != 0 || x.type.scale() > 4 || !has_quantization(y.type, 1.0F / 32768, 0)) return;
  // TFLite rounds the scales that it has a shortcut for.
  const float octaves = std::log2(x.type.scale()) + 12;
  const bool is_q3 = std::abs(octaves) < 1e-3F, is_q4 = is_tanh && std::abs(octaves - 1) < 1e-3F;
  double multiplier = is_q3 ? 3 : is_q4 ? 6 : double{x.type.scale()} * 4096 * 3;
  int32_t shift = 0;
  for (; multiplier <= INT16_MAX / 2.0 && shift < 30; ++shift) multiplier *= 2;
  program.call(SPRAT_KERNEL(sprat_sigmoid_or_tanh_i16),
               {x, y, y.type.element_count(), program.constant(sigmoid_table()), static_cast<int32_t>(multiplier),
                shift, is_tanh});
}

void lower_short_function(const Unary& unary, Program& program) {
  using enum UnaryKind;
  const Slot x = program.input(0), y = program.output();
  const int64_t count = y.type.element_count();
  if (const std::optional<SideScales> sides = side_scales(unary, x.type, y.type)) {
    return call_rescale(program, sides->positive, sides->negative);
  }
  if (unary.kind == Rsqrt) {
    const FixedScale scale = rsqrt_scale(x.type, y.type);
    return program.call(SPRAT_KERNEL(sprat_rsqrt_quantized),
                        {x, coding_of(x.type), y, coding_of(y.type), count, scale.multiplier, scale.shift});
  }
  const bool fills_i16 = y.type.zero_point() == 0 && y.type.lowest() == INT16_MIN;
  if (x.type.element != ElementType::I16 || !fills_i16) return;
  if (unary.kind == Sigmoid || unary.kind == Tanh) return lower_short_sigmoid_or_tanh(unary.kind == Tanh, program);
  if (unary.kind == Exp || unary.kind == Log || unary.kind == Gelu || unary.kind == GeluTanh) {
    Tensor table =
        interpolation_table(x.type.scale(), x.type.zero_point(), y.type.scale(), real_function(unary, y.type));
    program.call(SPRAT_KERNEL(sprat_map_shorts), {x, y, count, program.constant(std::move(table))});
  }
}

}  // namespace

void lower_quantized_unary(const Unary& unary, Program& program) {
  const Type x = program.input(0).type, y = program.output().type;
  if (!is_narrow_quantized(x) || !is_narrow_quantized(y)) return;
  if (size_of(x.element) == 1 && size_of(y.element) == 1) {
    lower_byte_function(unary, program);
  } else {
    lower_short_function(unary, program);
  }
}

}  // namespace sprat
