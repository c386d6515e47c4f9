#include "ops/sound_tables.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sprat {
namespace {

// Slaney's scale is linear up to 1000 Hz, which is 15 mels, and then gains 27 mels for each factor of 6.4.
constexpr double kKneeHertz = 1000, kKneeMels = 15, kMelsAboveKnee = 27, kFactorAboveKnee = 6.4;

double to_mels(MelScale scale, double hertz) {
  if (scale == MelScale::Htk) return 2595 * std::log10(1 + hertz / 700);
  if (hertz < kKneeHertz) return hertz * kKneeMels / kKneeHertz;
  return kKneeMels + kMelsAboveKnee * std::log(hertz / kKneeHertz) / std::log(kFactorAboveKnee);
}

double to_hertz(MelScale scale, double mels) {
  if (scale == MelScale::Htk) return 700 * (std::pow(10, mels / 2595) - 1);
  if (mels < kKneeMels) return mels * kKneeHertz / kKneeMels;
  return kKneeHertz * std::pow(kFactorAboveKnee, (mels - kKneeMels) / kMelsAboveKnee);
}

double fraction_of(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

std::vector<double> window_table(const SoundFeatures& op, int64_t frame_length) {
  const double swing = op.window == WindowShape::Hann ? 0.5 : op.window == WindowShape::Hamming ? 0.46 : 0;
  const int64_t period = op.window_length - (op.symmetric ? 1 : 0), start = (frame_length - op.window_length) / 2;
  std::vector<double> table(frame_length);
  for (int64_t i = 0; i < op.window_length; ++i) {
    table[start + i] = 1 - swing - swing * std::cos(2 * std::numbers::pi * fraction_of(i, period));
  }
  return table;
}

std::vector<double> mel_matrix(const SoundFeatures& op) {
  const double lowest = to_mels(op.mel_scale, op.low_hertz), highest = to_mels(op.mel_scale, op.high_hertz);
  const auto corner = [&](int64_t index) {
    return to_hertz(op.mel_scale, lowest + (highest - lowest) * fraction_of(index, op.bands + 1));
  };
  const auto place = [&](double hertz) { return op.straight_in_mels ? to_mels(op.mel_scale, hertz) : hertz; };
  std::vector<double> matrix;
  for (int64_t band = 0; band < op.bands; ++band) {
    const double left = place(corner(band)), peak = place(corner(band + 1)), right = place(corner(band + 2));
    const double height = op.unit_area ? 2 / (corner(band + 2) - corner(band)) : 1;
    for (int64_t bin = 0; bin < op.bins(); ++bin) {
      const double at = place(fraction_of(bin * op.sample_rate, op.fft_size));
      matrix.push_back(height * std::max(0.0, std::min((at - left) / (peak - left), (right - at) / (right - peak))));
    }
  }
  return matrix;
}

std::vector<double> dct_matrix(const SoundFeatures& op) {
  std::vector<double> matrix;
  for (int64_t k = 0; k < op.coefficients; ++k) {
    const double gain = std::sqrt(fraction_of(k == 0 && op.orthonormal ? 1 : 2, op.levels()));
    for (int64_t i = 0; i < op.levels(); ++i) {
      matrix.push_back(gain * std::cos(std::numbers::pi * fraction_of(k * (2 * i + 1), 2 * op.levels())));
    }
  }
  return matrix;
}

double log_gain(const SoundFeatures& op) {
  return op.log == Logarithm::Decibels ? (op.power ? 10 : 20) / std::numbers::ln10 : 1;
}

std::vector<double> roots_of_unity(int64_t size, int64_t count) {
  std::vector<double> roots;
  for (int64_t k = 0; k < count; ++k) {
    const double angle = -2 * std::numbers::pi * fraction_of(k, size);
    roots.insert(roots.end(), {std::cos(angle), std::sin(angle)});
  }
  return roots;
}

Tensor float_table(const std::vector<double>& numbers) {
  return Tensor::of(std::vector<float>(numbers.begin(), numbers.end()));
}

}  // namespace sprat
