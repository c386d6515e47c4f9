#pragma once

#include <vector>

#include "ir/tensor.h"
#include "ops/sound.h"

// The real numbers that define SoundFeatures, for its kernels and its decomposition alike.

namespace sprat {

std::vector<double> window_table(const SoundFeatures& op, int64_t frame_length);
// [bands, bins]
std::vector<double> mel_matrix(const SoundFeatures& op);
// [coefficients, levels]
std::vector<double> dct_matrix(const SoundFeatures& op);
// What multiplies the natural logarithm.
double log_gain(const SoundFeatures& op);
// exp(-2 pi i k / size) for the first `count` k, as pairs.
std::vector<double> roots_of_unity(int64_t size, int64_t count);

// The numbers as an f32 vector.
Tensor float_table(const std::vector<double>& numbers);

}  // namespace sprat
