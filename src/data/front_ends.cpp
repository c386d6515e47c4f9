#include "data/front_ends.h"

#include "data/media.h"
#include "ops/sound.h"
#include "support/error.h"

namespace sprat {

FrontEnds::FrontEnds(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (const auto* features = node->get_if<SoundFeatures>()) sample_rate_ = features->sample_rate;
    if (const auto* pixels = node->get_if<PreparePixels>()) camera_ = pixels->from;
  }
}

void FrontEnds::check_sample_rate(const std::string& path) const {
  if (!sample_rate_) return;
  if (const int64_t rate = sample_rate_of(path); rate != *sample_rate_) {
    throw Error(ErrorKind::Usage,
                fmt::format("it is recorded at {} Hz, but the model hears {} Hz", rate, *sample_rate_),
                fmt::format("resample it, for example with `sox in.wav -r {} out.wav`", *sample_rate_));
  }
}

Tensor FrontEnds::read_picture(const Bytes& file, const Type& input, const ImageOptions& options) const {
  if (bytes_per_pixel(camera_) != 2) return read_image(file, input, options);
  Type unpacked = input;
  unpacked.shape.back() = 3;
  const Tensor picture = read_image(file, unpacked, {});
  const std::span<const uint8_t> rgb = picture.values<uint8_t>();
  std::vector<uint8_t> bytes;
  for (size_t i = 0; i < rgb.size(); i += 3) {
    const int word = rgb[i] >> 3 << 11 | rgb[i + 1] >> 2 << 5 | rgb[i + 2] >> 3;
    for (const int shift : {0, 8}) bytes.push_back(word >> (camera_ == PixelFormat::Rgb565 ? shift : 8 - shift) & 0xFF);
  }
  Shape shape = picture.type().shape;
  shape.back() = 2;
  return Tensor::of(shape, bytes);
}

}  // namespace sprat
