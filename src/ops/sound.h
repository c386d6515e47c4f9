#pragma once

#include "ir/attributes.h"

// The steps from a waveform to the features that a network hears.

namespace sprat {

// Cuts [..., N] into [..., F, length]: frame f starts at sample f * hop - before, and
// F = (before + N + after - length) / hop + 1. It takes f32 and gives f32, or takes plain i16 and gives plain i32 in
// which 2^30 is full scale.
struct Frames {
  int64_t length = 1;
  int64_t hop = 1;
  // Padding. A negative `before` passes over samples, which pre-emphasis still sees.
  int64_t before = 0;
  int64_t after = 0;
  // The padding mirrors the signal, and is otherwise silence.
  bool reflect = false;
  // Before padding, sample n becomes x[n] - pre_emphasis * x[n - 1], with silence before the first.
  float pre_emphasis = 0;
  SPRAT_OPERATOR(length, hop, before, after, reflect, pre_emphasis)
};

enum class WindowShape : uint8_t { Hann, Hamming, Rectangular };
std::span<const std::string_view> enum_names(WindowShape);

enum class MelScale : uint8_t { Htk, Slaney };
std::span<const std::string_view> enum_names(MelScale);

// Decibels are 10 log10 of a power, and 20 log10 of a magnitude.
enum class Logarithm : uint8_t { None, Natural, Decibels };
std::span<const std::string_view> enum_names(Logarithm);

// Quantizing turns Automatic, which computes in float, into Fixed.
enum class Arithmetic : uint8_t { Float, Automatic, Fixed };
std::span<const std::string_view> enum_names(Arithmetic);

// Each frame of [..., length] by itself: window, Fourier transform, magnitude or power, mel bank, logarithm and DCT.
// It takes what Frames gives. The result is f32, or with Fixed arithmetic quantized: add it with Builder::add_as.
struct SoundFeatures {
  WindowShape window = WindowShape::Hann;
  // A window that is shorter than the frame stands in its middle.
  int64_t window_length = 2;
  // Its last value equals its first. Otherwise it is periodic.
  bool symmetric = false;
  // Even, and at least the frame's length.
  int64_t fft_size = 2;
  bool power = false;
  int64_t sample_rate = 16000;
  // With 0 bands, the spectrum's own bins go on.
  int64_t bands = 0;
  float low_hertz = 0;
  float high_hertz = 8000;
  MelScale mel_scale = MelScale::Htk;
  // The sides of the triangles are straight on the mel scale, as in TensorFlow, and not in hertz.
  bool straight_in_mels = false;
  // The triangles have an area of 1 in hertz, and not a height of 1.
  bool unit_area = false;
  // Of max(x + log_offset, log_floor).
  Logarithm log = Logarithm::None;
  float log_offset = 0;
  float log_floor = 0;
  // How many are kept of the DCT-II; 0 for no DCT.
  int64_t coefficients = 0;
  // Otherwise the first coefficient is larger by the root of 2, as in TensorFlow.
  bool orthonormal = true;
  Arithmetic arithmetic = Arithmetic::Automatic;

  int64_t bins() const { return fft_size / 2 + 1; }
  int64_t levels() const { return bands > 0 ? bands : bins(); }
  int64_t features() const { return coefficients > 0 ? coefficients : levels(); }

  SPRAT_OPERATOR(window, window_length, symmetric, fft_size, power, sample_rate, bands, low_hertz, high_hertz,
                 mel_scale, straight_in_mels, unit_area, log, log_offset, log_floor, coefficients, orthonormal,
                 arithmetic)
};

}  // namespace sprat
