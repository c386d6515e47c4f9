#pragma once

#include <vector>

#include "support/bytes.h"
#include "support/error.h"

namespace sprat {

inline constexpr int64_t kMostPixels = int64_t{1} << 27;

template <class T>
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  std::vector<T> rgb;

  void resize(int64_t rows, int64_t columns) {
    if (rows < 1 || columns < 1 || rows > kMostPixels / columns) {
      unsupported("a picture of {} x {} is empty or has more than the limit of {} pixels", columns, rows, kMostPixels);
    }
    height = rows;
    width = columns;
    rgb.resize(rows * columns * 3);
  }
};

// A PNG or JPEG file, turned upright as its EXIF data says. As in training pipelines, alpha is dropped, and gamma and
// colour profiles are ignored.
Picture<uint8_t> decode_picture(const Bytes& file);

}  // namespace sprat
