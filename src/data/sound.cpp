#include <sndfile.h>

#include "data/media.h"
#include "support/error.h"

namespace sprat {
namespace {

auto open_sound(const std::string& path, SF_INFO& format) {
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open(path.c_str(), SFM_READ, &format), sf_close);
  if (!file) malformed("bad WAV: {}", sf_strerror(nullptr));
  return file;
}

std::vector<float> read_mono(const std::string& path) {
  SF_INFO format = {};
  const auto file = open_sound(path, format);
  constexpr sf_count_t kFramesAtOnce = 4096;
  std::vector<float> mono, frames(kFramesAtOnce * format.channels);
  while (const sf_count_t count = sf_readf_float(file.get(), frames.data(), kFramesAtOnce)) {
    for (sf_count_t frame = 0; frame < count; ++frame) {
      float sum = 0;
      for (int channel = 0; channel < format.channels; ++channel) sum += frames[frame * format.channels + channel];
      mono.push_back(sum / static_cast<float>(format.channels));
    }
  }
  if (mono.empty()) malformed("the file holds no sound");
  return mono;
}

}  // namespace

int64_t sample_rate_of(const std::string& path) {
  SF_INFO format = {};
  open_sound(path, format);
  return format.samplerate;
}

Tensor read_sound(const std::string& path, const Type& input) {
  std::vector<float> sound = read_mono(path);
  // Time is the last axis that is not 1, and the others must allow 1.
  Shape shape = input.shape;
  bool has_time = false;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == Dim(1)) continue;
    if (has_time && shape[axis].is_number()) usage_error("the input {} is not one waveform", input.to_string());
    if (!shape[axis].is_number()) shape[axis] = has_time ? 1 : std::ssize(sound);
    has_time = true;
  }
  sound.resize(product(shape).number());
  if (input.element != ElementType::I16 || input.is_quantized()) return Tensor::of(shape, sound);
  for (float& value : sound) value *= 32768;
  return Tensor::from_reals({ElementType::I16, shape}, sound);
}

}  // namespace sprat
