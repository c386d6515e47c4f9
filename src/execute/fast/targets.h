#pragma once

// Which instruction sets Highway compiles for. Include it before any of Highway's headers.

// Register tiles are arrays of vectors, which scalable ones cannot form. Processors before AVX2 take the portable code.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
// Pairs of integers need more than the one lane of the other fallback.
#define HWY_BROKEN_EMU128 0
