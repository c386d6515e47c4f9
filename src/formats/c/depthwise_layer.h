#pragma once

#include "formats/c/filters.h"
#include "formats/c/slide.h"

// Two ways to do a depthwise convolution. Each gives nothing for a layer that it cannot do.

namespace sprat::c {

// A pixel at a time, through a list of its taps. With a depth multiplier, the kernel runs that many times.
std::optional<Layer> taps_layer(const Slide& slide, const Filters& filters, int64_t groups, const Lowering& lowering);
// A channel at a time, sliding along a strip of outputs.
std::optional<Layer> strip_layer(const Slide& slide, const Filters& filters, const Lowering& lowering);

}  // namespace sprat::c
