#include "formats/c/kernel_family.h"

namespace sprat::c {

std::optional<KernelFamily> cheapest_kernels(const Filters& filters, KernelWish wish) {
  if (filters.depth() > kLargestCount || filters.channels() > kLargestCount) return std::nullopt;
  const WeightPalette palette = palette_of(filters, wish.has_palette);
  wish.has_palette = !palette.values.empty();
  // Where two can do a layer, the earlier is the faster on every core.
  for (const auto make : {int8_kernels, long_kernels, float_kernels}) {
    std::optional<KernelFamily> family = make(filters, wish);
    if (!family) continue;
    family->palette = palette;
    return family;
  }
  return std::nullopt;
}

}  // namespace sprat::c
