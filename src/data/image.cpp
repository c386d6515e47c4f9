#include <png.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdio>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "data/media.h"
#include "support/error.h"

namespace sprat {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 27;

template <class T>
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  std::vector<T> rgb;

  void resize(int64_t rows, int64_t columns) {
    if (rows < 1 || columns < 1 || rows > kMostPixels / columns) unsupported("a picture of {} x {}", columns, rows);
    height = rows;
    width = columns;
    rgb.resize(rows * columns * 3);
  }
};

Picture<uint8_t> decode_png(const Bytes& file) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  const std::unique_ptr<png_image, void (*)(png_image*)> release(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0) malformed("bad PNG: {}", png.message);
  png.format = PNG_FORMAT_RGB;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  Picture<uint8_t> picture;
  picture.resize(png.height, png.width);
  if (png_image_finish_read(&png, nullptr, picture.rgb.data(), 0, nullptr) == 0) malformed("bad PNG: {}", png.message);
  return picture;
}

// libjpeg reports errors by a long jump, so all that must be destroyed lives in this object, above the jump.
class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = fail;
    // A warning means damaged data, which would otherwise turn into grey pixels.
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0) fail(jpeg);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Picture<uint8_t> decode(const Bytes& file) {
    if (setjmp(escape_) != 0) malformed("bad JPEG: {}", message_);
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, file.data(), file.size());
    jpeg_read_header(&jpeg_, TRUE);
    jpeg_.out_color_space = JCS_RGB;
    picture_.resize(jpeg_.image_height, jpeg_.image_width);
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      uint8_t* row = &picture_.rgb[jpeg_.output_scanline * picture_.width * 3];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    return std::move(picture_);
  }

 private:
  [[noreturn]] static void fail(j_common_ptr jpeg) {
    auto* decoder = static_cast<JpegDecoder*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, decoder->message_);
    std::longjmp(decoder->escape_, 1);
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  std::jmp_buf escape_ = {};
  char message_[JMSG_LENGTH_MAX] = {};
  Picture<uint8_t> picture_;
};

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
  const Picture<uint8_t> source = file.text().starts_with("\x89PNG") ? decode_png(file) : JpegDecoder().decode(file);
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
  const bool untouched = options.mean == std::vector<float>{0} && options.deviation == std::vector<float>{1};
  const bool as_pixels = untouched && input.element == ElementType::U8;
  return Tensor::from_reals({as_pixels ? ElementType::U8 : ElementType::F32, shape}, values);
}

}  // namespace sprat
