#include "data/picture_file.h"

#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>

// They need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

namespace sprat {
namespace {

constexpr uint32_t kUpright = 1;

// EXIF data is a TIFF directory. Viewers show a picture whose directory is damaged as it is stored, and so do we.
uint32_t exif_orientation(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 0x112, kEntryBytes = 12;
  const auto number = [&](uint64_t offset, size_t width) {
    uint32_t value = 0;
    for (size_t i = 0; i < width && offset + width <= tiff.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(tiff[offset + (tiff[0] == 'M' ? i : width - 1 - i)]);
    }
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
  }
  return kUpright;
}

Picture<uint8_t> upright(Picture<uint8_t> stored, uint32_t orientation) {
  if (orientation <= kUpright || orientation > 8) return stored;
  const bool transposes = orientation >= 5;
  const bool flips_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  Picture<uint8_t> shown;
  shown.resize(transposes ? stored.width : stored.height, transposes ? stored.height : stored.width);
  for (int64_t y = 0; y < stored.height; ++y) {
    for (int64_t x = 0; x < stored.width; ++x) {
      const int64_t row = flips_rows ? stored.height - 1 - y : y, column = flips_columns ? stored.width - 1 - x : x;
      const int64_t place = transposes ? column * shown.width + row : row * shown.width + column;
      std::copy_n(&stored.rgb[(y * stored.width + x) * 3], 3, &shown.rgb[place * 3]);
    }
  }
  return shown;
}

// Refuses a false size before memory is spent on it. Deflate at its best, on pixels of one bit, sets the bound.
void expect_room_for_pixels(const Bytes& file, uint64_t height, uint64_t width) {
  constexpr uint64_t kMostPixelsPerByte = uint64_t{1032} * 8;
  if (height * width / kMostPixelsPerByte > file.size()) {
    malformed("{} bytes cannot hold a picture of {} x {}; is the file cut short?", file.size(), width, height);
  }
}

// Both libraries report errors by a long jump, so all that must be destroyed lives in a decoder, above the jump.
class PngDecoder {
 public:
  PngDecoder() = default;
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Picture<uint8_t> decode(const Bytes& file) {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) malformed("bad PNG: {}", message_);
    rest_ = file.text();
    png_set_read_fn(png_, this, take);
    png_read_info(png_, info_);
    expect_room_for_pixels(file, png_get_image_height(png_, info_), png_get_image_width(png_, info_));
    picture_.resize(png_get_image_height(png_, info_), png_get_image_width(png_, info_));
    png_set_expand(png_);
    png_set_scale_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    for (int passes = png_set_interlace_handling(png_); passes > 0; --passes) {
      for (int64_t y = 0; y < picture_.height; ++y) png_read_row(png_, &picture_.rgb[y * picture_.width * 3], nullptr);
    }
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return upright(std::move(picture_), exif_orientation({reinterpret_cast<const char*>(exif), size}));
  }

 private:
  static void take(png_structp png, png_bytep to, size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the file is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
  }

  [[noreturn]] static void fail(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  std::string message_;
  std::string_view rest_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
  Picture<uint8_t> picture_;
};

class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = fail;
    // Most warnings mean damaged data, which would otherwise turn into grey pixels. Cameras do leave stray bytes.
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && jpeg->err->msg_code != JWRN_EXTRANEOUS_DATA) fail(jpeg);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Picture<uint8_t> decode(const Bytes& file) {
    if (setjmp(escape_) != 0) malformed("bad JPEG: {}", message_);
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, file.data(), file.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg_, TRUE);
    if (jpeg_.num_components == 4) unsupported("this JPEG is CMYK; save it as RGB");
    expect_room_for_pixels(file, jpeg_.image_height, jpeg_.image_width);
    jpeg_.out_color_space = JCS_RGB;
    picture_.resize(jpeg_.image_height, jpeg_.image_width);
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      uint8_t* row = &picture_.rgb[jpeg_.output_scanline * picture_.width * 3];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    return upright(std::move(picture_), orientation());
  }

 private:
  uint32_t orientation() const {
    constexpr std::string_view kExif("Exif\0\0", 6);
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (content.starts_with(kExif)) return exif_orientation(content.substr(kExif.size()));
    }
    return kUpright;
  }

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

}  // namespace

Picture<uint8_t> decode_picture(const Bytes& file) {
  const std::string_view text = file.text();
  if (text.starts_with("\x89PNG")) return PngDecoder().decode(file);
  if (text.starts_with("\xff\xd8")) return JpegDecoder().decode(file);
  if (text.empty()) malformed("the file is empty");
  if (text.starts_with("RIFF")) unsupported("this is a WebP picture, whatever its name; save it as PNG or JPEG");
  malformed("this is not a PNG or JPEG picture, whatever its name");
}

}  // namespace sprat
