#include <algorithm>
#include <cmath>

#include "data/media.h"
#include "data/picture_file.h"

namespace sprat {
namespace {

// Resamples the columns with a triangle filter that widens when shrinking, as Pillow's bilinear does, and transposes.
template <class T>
Picture<float> resample_and_transpose(const Picture<T>& from, int64_t width) {
  Picture<float> to;
  to.resize(width, from.height);
  const double step = static_cast<double>(from.width) / static_cast<double>(width), reach = std::max(step, 1.0);
  std::vector<float> weights;
  for (int64_t x = 0; x < width; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * step;
    const int64_t first = std::max<int64_t>(0, std::llround(centre - reach));
    const int64_t end = std::min<int64_t>(from.width, std::llround(centre + reach));
    weights.clear();
    float total = 0;
    for (int64_t i = first; i < end; ++i) {
      total += weights.emplace_back(std::max(0.0, 1 - std::abs(static_cast<double>(i) + 0.5 - centre) / reach));
    }
    for (int64_t y = 0; y < from.height; ++y) {
      for (int64_t c = 0; c < 3; ++c) {
        float sum = 0;
        for (int64_t i = first; i < end; ++i) sum += weights[i - first] * from.rgb[(y * from.width + i) * 3 + c];
        to.rgb[(x * from.height + y) * 3 + c] = sum / total;
      }
    }
  }
  return to;
}

struct PictureAxes {
  size_t height = 0;
  size_t width = 0;
  int64_t channels = 1;
  bool channels_first = false;
};

PictureAxes picture_axes(const Type& input) {
  const Shape& shape = input.shape;
  const size_t rank = shape.size();
  const auto is_colour = [&](size_t axis) { return shape[axis] == Dim(1) || shape[axis] == Dim(3); };
  if (rank == 2) return {0, 1};
  if (rank == 3 || (rank == 4 && may_be_equal(shape[0], 1))) {
    if (is_colour(rank - 1)) return {rank - 3, rank - 2, shape[rank - 1].number(), false};
    if (is_colour(rank - 3)) return {rank - 2, rank - 1, shape[rank - 3].number(), true};
    if (rank == 3 && !shape[0].is_number()) return {1, 2};
  }
  usage_error("the input {} is not one picture with 1 or 3 channels", input.to_string());
}

float for_channel(const std::vector<float>& numbers, int64_t channel, int64_t channels, std::string_view option) {
  if (numbers.size() == 1) return numbers[0];
  if (std::ssize(numbers) != channels)
    usage_error("{} has {} numbers for {} channels", option, numbers.size(), channels);
  return numbers[channel];
}

}  // namespace

Tensor read_image(const Bytes& file, const Type& input, const ImageOptions& options) {
  const PictureAxes axes = picture_axes(input);
  const Picture<uint8_t> source = decode_picture(file);
  Shape shape = input.shape;
  if (!shape[axes.height].is_number()) shape[axes.height] = source.height;
  if (!shape[axes.width].is_number()) shape[axes.width] = source.width;
  if (!shape[0].is_number()) shape[0] = 1;
  const Picture<float> picture =
      resample_and_transpose(resample_and_transpose(source, shape[axes.width].number()), shape[axes.height].number());

  const int64_t pixels = picture.height * picture.width;
  std::vector<float> values(pixels * axes.channels);
  for (int64_t c = 0; c < axes.channels; ++c) {
    const float mean = for_channel(options.mean, c, axes.channels, "--mean");
    const float deviation = for_channel(options.deviation, c, axes.channels, "--std");
    if (deviation == 0) usage_error("--std must not be 0");
    for (int64_t i = 0; i < pixels; ++i) {
      const float* rgb = &picture.rgb[i * 3];
      const float grey = rgb[1] + 0.299F * (rgb[0] - rgb[1]) + 0.114F * (rgb[2] - rgb[1]);
      const float pixel = axes.channels == 1 ? grey : rgb[options.bgr ? 2 - c : c];
      values[axes.channels_first ? c * pixels + i : i * axes.channels + c] = (pixel - mean) / deviation;
    }
  }
  const bool as_pixels = options.keeps_pixels() && input.element == ElementType::U8;
  return Tensor::from_reals({as_pixels ? ElementType::U8 : ElementType::F32, shape}, values);
}

}  // namespace sprat
