#include "execute/fast/tiles.h"

#include <algorithm>
#include <cstring>

#include "execute/fast/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "execute/fast/tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Accumulators stay in registers only if every loop over them is unrolled.
#define SPRAT_UNROLLED _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace sprat::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kTileVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_EMU128 ? 2 : 4;

template <class D, class V>
HWY_INLINE V multiply_add(D d, const float* /*type*/, V a, V b, V sum) {
  static_cast<void>(d);
  return hn::MulAdd(a, b, sum);
}

template <class D, class V>
HWY_INLINE V multiply_add(D d, const int32_t* /*type*/, V a, V b, V sum) {
  static_cast<void>(d);
  return hn::Add(hn::Mul(a, b), sum);
}

template <class D, class V>
HWY_INLINE V multiply_add(D d, const ShortPair* /*type*/, V a, V b, V sum) {
  const hn::Repartition<int16_t, D> shorts;
  V rest = hn::Zero(d);
  const V part = hn::ReorderWidenMulAccumulate(d, hn::BitCast(shorts, a), hn::BitCast(shorts, b), hn::Zero(d), rest);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(part, rest));
}

// NaN passes through, as it does in the generic kernels.
template <class D, class V>
HWY_INLINE V clamped(D d, V x, Activation range) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
    const V low = hn::Set(d, range.low), high = hn::Set(d, range.high);
    // These give their second operand if either is NaN.
    if constexpr (HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128) return hn::Min(high, hn::Max(low, x));
    return hn::IfThenElse(hn::Lt(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x));
  } else {
    return x;
  }
}

template <int kRows, int kVectors, class T, class Sum>
HWY_NOINLINE void multiply_tile(const MatrixProduct<T, Sum>& p, int64_t row, int64_t column) {
  const hn::ScalableTag<Sum> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t rows = std::min<int64_t>(kRows, p.rows - row),
                last_width = p.columns - column - (kVectors - 1) * kLanes;
  const auto last_lanes = hn::FirstN(d, std::min(last_width, kLanes));

  hn::Vec<decltype(d)> sums[kRows][kVectors];
  const T* a[kRows];
  SPRAT_UNROLLED for (int r = 0; r < kRows; ++r) {
    // Rows past the end repeat the last, and are not stored.
    const int64_t source = row + std::min<int64_t>(r, rows - 1);
    a[r] = p.a + source * p.a_row_stride;
    if (r > 0 && p.start_stride == 0) {
      SPRAT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = sums[0][v];
      continue;
    }
    SPRAT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = hn::Zero(d);
      if (p.start == nullptr) continue;
      const Sum* start = p.start + source * p.start_stride + column + v * kLanes;
      if (v + 1 < kVectors || last_width >= kLanes) {
        sums[r][v] = hn::LoadU(d, start);
      } else if (HWY_MEM_OPS_MIGHT_FAULT) {
        Sum tail[kLanes] = {};
        std::copy_n(start, last_width, tail);
        sums[r][v] = hn::LoadU(d, tail);
      } else {
        sums[r][v] = hn::MaskedLoad(last_lanes, d, start);
      }
    }
  }

  const T* b = p.b + column;
  const int64_t a_step = p.a_depth_stride, b_step = p.b_stride;
  for (int64_t k = 0, at = 0; k < p.depth; ++k, at += a_step, b += b_step) {
    hn::Vec<decltype(d)> right[kVectors];
    SPRAT_UNROLLED for (int v = 0; v < kVectors; ++v) right[v] =
        hn::LoadU(d, reinterpret_cast<const Sum*>(b) + v * kLanes);
    SPRAT_UNROLLED for (int r = 0; r < kRows; ++r) {
      Sum word;
      std::memcpy(&word, a[r] + at, sizeof word);
      const auto left = hn::Set(d, word);
      SPRAT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = multiply_add(d, b, left, right[v], sums[r][v]);
    }
  }

  const Activation range = p.clamp;
  const int64_t c_step = p.c_stride;
  Sum* const c = p.c + row * c_step + column;
  SPRAT_UNROLLED for (int r = 0; r < kRows; ++r) {
    if (r >= rows) break;
    SPRAT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const auto value = clamped(d, sums[r][v], range);
      Sum* to = c + r * c_step + v * kLanes;
      if (v + 1 < kVectors || last_width >= kLanes) {
        hn::StoreU(value, d, to);
      } else if (HWY_MEM_OPS_MIGHT_FAULT) {
        Sum tail[kLanes];
        hn::StoreU(value, d, tail);
        std::copy_n(tail, last_width, to);
      } else {
        hn::BlendedStore(value, last_lanes, d, to);
      }
    }
  }
}

template <int kVectors, class T, class Sum>
void multiply_columns(const MatrixProduct<T, Sum>& p, int64_t column) {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<Sum>());
  if constexpr (kVectors > 1) {
    if (p.columns - column <= (kVectors - 1) * kLanes) return multiply_columns<kVectors - 1>(p, column);
  }
  constexpr int kRows = 2 * kVectors <= kTileVectors ? 8 : 6;
  int64_t row = 0;
  for (; row + 1 < p.rows; row += kRows) multiply_tile<kRows, kVectors>(p, row, column);
  if (row < p.rows) multiply_tile<1, kVectors>(p, row, column);
}

template <class T, class Sum>
void multiply_all(const MatrixProduct<T, Sum>& p) {
  constexpr int64_t kWidth = kTileVectors * hn::MaxLanes(hn::ScalableTag<Sum>());
  for (int64_t column = 0; column < p.columns; column += kWidth) multiply_columns<kTileVectors>(p, column);
}

template <int kPixels, class D, class T>
HWY_INLINE void depthwise_pixels(D d, const DepthwiseRun<T>& run, int64_t pixel) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const int64_t channels = run.channels, step = run.input_step;
  for (int64_t next = 0; next < channels; next += kLanes) {
    // The last vector overlaps the one before it.
    const int64_t channel = std::min(next, channels - kLanes);
    hn::Vec<D> sums[kPixels];
    SPRAT_UNROLLED for (auto& sum : sums) sum = hn::LoadU(d, run.bias + channel);
    for (int64_t tap = 0; tap < run.tap_count; ++tap) {
      const T* input = run.taps[tap].input + pixel * step + channel;
      const auto weight = hn::LoadU(d, run.taps[tap].weights + channel);
      SPRAT_UNROLLED for (int i = 0; i < kPixels; ++i) {
        sums[i] = multiply_add(d, input, hn::LoadU(d, input + i * step), weight, sums[i]);
      }
    }
    T* output = run.output + pixel * channels + channel;
    SPRAT_UNROLLED for (int i = 0; i < kPixels; ++i)
        hn::StoreU(clamped(d, sums[i], run.clamp), d, output + i * channels);
  }
}

template <size_t kMostLanes, class T>
void depthwise_run(const DepthwiseRun<T> run) {
  const hn::CappedTag<T, kMostLanes> d;
  if constexpr (kMostLanes > 1) {
    if (run.channels < static_cast<int64_t>(hn::Lanes(d))) return depthwise_run<(kMostLanes > 8 ? 8 : 1)>(run);
  }
  constexpr int kPixels = 5;
  if (run.pixels < kPixels) {
    for (int64_t pixel = 0; pixel < run.pixels; ++pixel) depthwise_pixels<1>(d, run, pixel);
    return;
  }
  for (int64_t pixel = 0; pixel < run.pixels; pixel += kPixels) {
    depthwise_pixels<kPixels>(d, run, std::min(pixel, run.pixels - kPixels));
  }
}

void spread_floats(const TileInputs& given) {
  const hn::CappedTag<float, kColumnPadding> d;
  using V = hn::Vec<decltype(d)>;
  const TileInputs tile = given;
  const auto spread = [](V& a, V& b, V& c, V& e) HWY_ATTR {
    const V sum = hn::Add(b, c);
    a = hn::Sub(a, c);
    e = hn::Sub(b, e);
    c = hn::Sub(c, b);
    b = sum;
  };
  for (int64_t at = 0; at < tile.channels; at += static_cast<int64_t>(hn::Lanes(d))) {
    V x[16];
    SPRAT_UNROLLED for (int i = 0; i < 16; ++i) x[i] = hn::LoadU(d, tile.pixels[i] + at);
    SPRAT_UNROLLED for (int i = 0; i < 16; i += 4) spread(x[i], x[i + 1], x[i + 2], x[i + 3]);
    SPRAT_UNROLLED for (int i = 0; i < 4; ++i) spread(x[i], x[i + 4], x[i + 8], x[i + 12]);
    SPRAT_UNROLLED for (int i = 0; i < 16; ++i) hn::StoreU(x[i], d, tile.planes + i * tile.plane_stride + at);
  }
}

bool collect_floats(const TileOutputs& given) {
  const hn::CappedTag<float, kColumnPadding> d;
  using V = hn::Vec<decltype(d)>;
  const TileOutputs tile = given;
  const auto collect = [](V& a, V& b, V c, V e) HWY_ATTR {
    a = hn::Add(a, hn::Add(b, c));
    b = hn::Sub(hn::Sub(b, c), e);
  };
  // It stays zero until it meets a sum that is not finite.
  V probe = hn::Zero(d);
  for (int64_t at = 0; at < tile.channels; at += static_cast<int64_t>(hn::Lanes(d))) {
    V x[16];
    SPRAT_UNROLLED for (int i = 0; i < 16; ++i) x[i] = hn::LoadU(d, tile.planes + i * tile.plane_stride + at);
    SPRAT_UNROLLED for (int i = 0; i < 16; i += 4) collect(x[i], x[i + 1], x[i + 2], x[i + 3]);
    SPRAT_UNROLLED for (int i = 0; i < 2; ++i) collect(x[i], x[i + 4], x[i + 8], x[i + 12]);
    SPRAT_UNROLLED for (int i = 0; i < 4; ++i) {
      const V sum = hn::Add(x[i / 2 * 4 + i % 2], hn::LoadU(d, tile.bias + at));
      probe = hn::MulAdd(sum, hn::Zero(d), probe);
      hn::StoreU(clamped(d, sum, tile.clamp), d, tile.pixels[i] + at);
    }
  }
  return hn::AllTrue(d, hn::Eq(probe, hn::Zero(d)));
}

void multiply_floats(const MatrixProduct<float, float>& p) { multiply_all(p); }
void multiply_shorts(const MatrixProduct<ShortPair, int32_t>& p) { multiply_all(p); }
void depthwise_floats(const DepthwiseRun<float>& run) { depthwise_run<16>(run); }
void depthwise_integers(const DepthwiseRun<int32_t>& run) { depthwise_run<16>(run); }

}  // namespace sprat::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprat {

HWY_EXPORT(spread_floats);
HWY_EXPORT(collect_floats);
HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_shorts);
HWY_EXPORT(depthwise_floats);
HWY_EXPORT(depthwise_integers);

void spread_tile(const TileInputs& tile) { HWY_DYNAMIC_DISPATCH(spread_floats)(tile); }
bool collect_tile(const TileOutputs& tile) { return HWY_DYNAMIC_DISPATCH(collect_floats)(tile); }
void multiply(const MatrixProduct<float, float>& product) { HWY_DYNAMIC_DISPATCH(multiply_floats)(product); }
void multiply(const MatrixProduct<ShortPair, int32_t>& product) { HWY_DYNAMIC_DISPATCH(multiply_shorts)(product); }
void convolve_depthwise(const DepthwiseRun<float>& run) { HWY_DYNAMIC_DISPATCH(depthwise_floats)(run); }
void convolve_depthwise(const DepthwiseRun<int32_t>& run) { HWY_DYNAMIC_DISPATCH(depthwise_integers)(run); }

}  // namespace sprat
#endif
