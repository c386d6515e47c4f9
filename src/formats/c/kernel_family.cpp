#include "formats/c/kernel_family.h"

namespace sprat::c {

std::optional<KernelFamily> cheapest_kernels(const Filters& filters, const KernelWish& wish) {
  if (filters.depth() > kLargestCount || filters.channels() > kLargestCount) return std::nullopt;
  // Where two can do a layer, the earlier is the faster on every core.
  for (const auto make : {int8_kernels, long_kernels, float_kernels}) {
    if (std::optional<KernelFamily> family = make(filters, wish)) return family;
  }
  return std::nullopt;
}

}  // namespace sprat::c
