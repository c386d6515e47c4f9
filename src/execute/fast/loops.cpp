#include "execute/fast/loops.h"

#include <cstring>

#include "execute/fast/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "execute/fast/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace sprat::HWY_NAMESPACE {

template <class T>
HWY_INLINE T limited(T x, T low, T high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// e^x = 2^n * e^r with a small r, for which the Taylor series is good to the last bit or two.
HWY_INLINE float exponential(float x) {
  constexpr float kRounder = 12582912.0F;  // adding it leaves the nearest integer in the low bits
  x = limited(x, -87.0F, 88.0F);
  const float shifted = x * 1.44269504F + kRounder, n = shifted - kRounder;
  const float r = x - n * 0.693359375F + n * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * (1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F))))));
  return series * __builtin_bit_cast(float, (__builtin_bit_cast(uint32_t, shifted) + 127) << 23);
}

HWY_INLINE float logistic(float x) { return x < -88.0F ? 0 : 1 / (1 + exponential(-x)); }

template <class From, class To, class Function>
HWY_INLINE void map_array(const From* from, To* to, int64_t count, Function function) {
  for (int64_t i = 0; i < count; ++i) to[i] = function(from[i]);
}

template <class To>
void centre(const void* from, ElementType element, int32_t zero_point, To* to, int64_t count) {
  const auto centred = [zero_point](int32_t stored) HWY_ATTR { return static_cast<To>(stored - zero_point); };
  if (element == ElementType::I8) map_array(static_cast<const int8_t*>(from), to, count, centred);
  if (element == ElementType::U8) map_array(static_cast<const uint8_t*>(from), to, count, centred);
  if (element == ElementType::I16) map_array(static_cast<const int16_t*>(from), to, count, centred);
}

void rescale_to_bytes(const ByteRescale& rescale, const int32_t* sums, uint8_t* HWY_RESTRICT to) {
  const ByteRescale r = rescale;
  for (int64_t i = 0; i < r.channels; ++i) {
    const int32_t left = r.shifts[i] > 0 ? r.shifts[i] : 0, right = left - r.shifts[i];
    const auto sum = static_cast<int32_t>((static_cast<uint32_t>(sums[i]) + static_cast<uint32_t>(r.bias[i])) << left);
    const auto high = static_cast<int32_t>((int64_t{sum} * r.multipliers[i] + (1 << 30)) >> 31);
    const auto mask = static_cast<int32_t>((1U << right) - 1);
    const int32_t rounded = (high >> right) + ((high & mask) > (mask >> 1) + (high < 0 ? 1 : 0) ? 1 : 0);
    to[i] = static_cast<uint8_t>(limited(rounded, r.low - r.zero_point, r.high - r.zero_point) + r.zero_point);
  }
}

void quantize_to_bytes(const float* from, float scale, int32_t zero_point, Pair limits, uint8_t* HWY_RESTRICT to,
                       int64_t count) {
  const auto low = static_cast<float>(limits[0] - zero_point), high = static_cast<float>(limits[1] - zero_point);
  for (int64_t i = 0; i < count; ++i) {
    const float ratio = from[i] / scale, x = limited(ratio == ratio ? ratio : 0.0F, low, high);
    const auto whole = static_cast<int32_t>(x);
    const float rest = x - static_cast<float>(whole);
    to[i] = static_cast<uint8_t>(whole + (rest >= 0.5F ? 1 : 0) - (rest <= -0.5F ? 1 : 0) + zero_point);
  }
}

void unary(const Unary& operation, const float* from, float* to, int64_t count) {
  const float alpha = operation.alpha, beta = operation.beta;
  switch (operation.kind) {
    case UnaryKind::Sigmoid: return map_array(from, to, count, [](float x) HWY_ATTR { return logistic(x); });
    case UnaryKind::Silu: return map_array(from, to, count, [](float x) HWY_ATTR { return x * logistic(x); });
    case UnaryKind::HardSwish:
      return map_array(from, to, count, [](float x) HWY_ATTR { return x * limited(x + 3, 0.0F, 6.0F) / 6; });
    case UnaryKind::HardSigmoid:
      return map_array(from, to, count, [=](float x) HWY_ATTR { return limited(alpha * x + beta, 0.0F, 1.0F); });
    default: return map_array(from, to, count, [=](float x) HWY_ATTR { return x < 0 ? alpha * x : x; });
  }
}

template <class Function>
HWY_INLINE void combine(const BinaryRun& run, float* to, int64_t count, Function function) {
  const float low = run.operation.activation.low, high = run.operation.activation.high;
  const float *a = run.a, *b = run.b;
  if (run.a_step == 0) {
    map_array(b, to, count, [=, x = *a](float y) HWY_ATTR { return limited(function(x, y), low, high); });
  } else if (run.b_step == 0) {
    map_array(a, to, count, [=, y = *b](float x) HWY_ATTR { return limited(function(x, y), low, high); });
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = limited(function(a[i], b[i]), low, high);
  }
}

void binary(const BinaryRun& run, float* to, int64_t count) {
  switch (run.operation.kind) {
    case BinaryKind::Add: return combine(run, to, count, [](float x, float y) HWY_ATTR { return x + y; });
    case BinaryKind::Sub: return combine(run, to, count, [](float x, float y) HWY_ATTR { return x - y; });
    case BinaryKind::Mul: return combine(run, to, count, [](float x, float y) HWY_ATTR { return x * y; });
    case BinaryKind::Div: return combine(run, to, count, [](float x, float y) HWY_ATTR { return x / y; });
    case BinaryKind::Prelu: return combine(run, to, count, [](float x, float y) HWY_ATTR { return x < 0 ? x * y : x; });
    default: return combine(run, to, count, [](float x, float y) HWY_ATTR { return x < y || y != y ? y : x; });
  }
}

void clamp(Activation range, const float* from, float* to, int64_t count) {
  map_array(from, to, count, [range](float x) HWY_ATTR { return limited(x, range.low, range.high); });
}

void add_scaled(float weight, const float* from, float* HWY_RESTRICT to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += weight * from[i];
}

float dot(const float* a, const float* b, int64_t count) {
  constexpr int64_t kSums = 16;
  const hwy::HWY_NAMESPACE::CappedTag<float, kSums> d;
  const int64_t whole = count / kSums * kSums;
  float sums[kSums];
  for (size_t lane = 0; lane < kSums; lane += Lanes(d)) {
    auto sum = Zero(d);
    for (int64_t i = static_cast<int64_t>(lane); i < whole; i += kSums)
      sum = Add(sum, Mul(LoadU(d, a + i), LoadU(d, b + i)));
    StoreU(sum, d, sums + lane);
  }
  float total = 0;
  for (const float sum : sums) total += sum;
  for (int64_t i = whole; i < count; ++i) total += a[i] * b[i];
  return total;
}

void observe_rows(const float* from, int64_t rows, int64_t channels, float* HWY_RESTRICT low, float* HWY_RESTRICT high,
                  float* HWY_RESTRICT sums) {
  for (int64_t row = 0; row < rows; ++row, from += channels) {
    for (int64_t i = 0; i < channels; ++i) {
      low[i] = from[i] < low[i] ? from[i] : low[i];
      high[i] = from[i] > high[i] ? from[i] : high[i];
      sums[i] += from[i];
    }
  }
}

const Loops* loop_table() {
  static constexpr Loops kLoops = {
      centre<int16_t>, centre<int32_t>, rescale_to_bytes, quantize_to_bytes, unary, binary, clamp, add_scaled, dot,
      observe_rows};
  return &kLoops;
}

}  // namespace sprat::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprat {

HWY_EXPORT(loop_table);

const Loops& loops() { return *HWY_DYNAMIC_DISPATCH(loop_table)(); }

bool has_loop(UnaryKind kind) {
  using enum UnaryKind;
  return kind == Sigmoid || kind == Silu || kind == HardSwish || kind == HardSigmoid || kind == LeakyRelu;
}

bool has_loop(BinaryKind kind) {
  using enum BinaryKind;
  return kind == Add || kind == Sub || kind == Mul || kind == Div || kind == Prelu || kind == Maximum;
}

}  // namespace sprat
#endif
