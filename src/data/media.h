#pragma once

#include "data/samples.h"

// Pictures and sound, as tensors that suit an input.

namespace sprat {

// A PNG or JPEG file, resized and laid out for `input`. It is f32, or else the pixels themselves where the input is
// u8 and the options ask for no arithmetic.
Tensor read_image(const Bytes& file, const Type& input, const ImageOptions& options);

// Channels are averaged. A fixed input takes the start of the sound, padded with silence, and an open one takes all.
// It is f32 in -1..1, or the 16-bit samples for a plain i16 input.
Tensor read_sound(const std::string& path, const Type& input);
int64_t sample_rate_of(const std::string& path);

}  // namespace sprat
