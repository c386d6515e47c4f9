#include "ops/spatial.h"

#include <algorithm>

#include "execute/buffers.h"
#include "execute/fast/loops.h"
#include "execute/fast/patches.h"
#include "execute/fast/routine.h"
#include "ops/reduction.h"
#include "support/threads.h"

namespace sprat {
namespace {

void pool_pixel(const Pool& pool, const float* image, std::span<const int64_t> pixels, int64_t channels, float* to) {
  const Loops& loop = loops();
  const Binary step = {pool.kind == PoolKind::Max ? BinaryKind::Maximum : BinaryKind::Add};
  std::fill_n(to, channels, pool.kind == PoolKind::Max ? -kInfinity : 0.0F);
  float count = 0;
  for (const int64_t pixel : pixels) {
    if (pixel < 0) continue;
    loop.binary({step, to, 1, image + pixel * channels, 1}, to, channels);
    ++count;
  }
  if (pool.kind == PoolKind::Average && count > 0) loop.binary({{BinaryKind::Div}, to, 1, &count, 0}, to, channels);
  if (!pool.activation.is_none()) loop.clamp(pool.activation, to, to, channels);
}

}  // namespace

// Over neighbouring axes that are followed by channels, as a global pool is.
Routine mean_routine(const Operation& operation) {
  // Longer sums in float would lose more than the generic kernel does.
  constexpr int64_t kMostRows = 4096, kFewestChannels = 8;
  const auto* mean = operation.attributes.get_if<Reduce>();
  if (mean == nullptr || mean->kind != ReduceKind::Mean || !operation.is_float() || mean->axes.empty()) return {};
  const Ints sizes = operation.input().sizes();
  const int64_t first = mean->axes.front(), count = std::ssize(mean->axes);
  const int64_t rows = product(std::span(sizes).subspan(first, count)),
                channels = product(std::span(sizes).subspan(first + count));
  if (mean->axes.back() != first + count - 1 || rows > kMostRows || channels < kFewestChannels) return {};
  return [rows, channels](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    const auto* from = data_of<float>(*inputs[0]);
    const std::span<float> means = results[0].mutable_values<float>();
    const auto divisor = static_cast<float>(rows);
    std::ranges::fill(means, 0.0F);
    for (int64_t row = 0; row < inputs[0]->element_count() / channels; ++row) {
      loops().add_scaled(1, from + row * channels, &means[row / rows * channels], channels);
    }
    loops().binary({{BinaryKind::Div}, means.data(), 1, &divisor, 0}, means.data(), std::ssize(means));
  };
}

Routine spatial_routine(const Operation& operation) {
  constexpr int64_t kMostTaps = 1 << 20;
  const auto* pool = operation.attributes.get_if<Pool>();
  if (pool == nullptr || !operation.is_float() || pool->kernel[0] > kMostTaps / pool->kernel[1]) return {};
  const Patches patches = Patches::of(pool->window, pool->kernel, operation.input(), operation.result());
  return [patches, pool = *pool](std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    parallel_ranges(patches.rows(), 4 * kElementsPerTask / patches.depth(), [&](int64_t first, int64_t end) {
      Ints pixels(patches.taps());
      for (int64_t row = first; row < end; ++row) {
        patches.source_pixels(row, pixels.data());
        pool_pixel(pool, data_of<float>(*inputs[0]), pixels, patches.channels,
                   mutable_data_of<float>(results[0]) + row * patches.channels);
      }
    });
  };
}

}  // namespace sprat
