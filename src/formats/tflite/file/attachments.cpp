#include "formats/tflite/file/attachments.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

namespace sprat::tflite {
namespace {

constexpr size_t kZipEndSize = 22;
constexpr size_t kZipEntrySize = 46;

template <class T>
T zip_field(std::string_view bytes, size_t place) {
  T number = 0;
  std::memcpy(&number, bytes.data() + place, sizeof(T));
  return number;
}

struct ZipOffsets {
  size_t start = 0;            // of the first member
  int64_t bias = 0;            // what a stored offset lacks to be a place in the bytes
  std::vector<size_t> places;  // of the stored offsets
};

std::optional<ZipOffsets> find_zip_offsets(std::string_view bytes) {
  if (bytes.size() < kZipEndSize) return std::nullopt;
  const size_t end = bytes.size() - kZipEndSize;
  const size_t directory_size = zip_field<uint32_t>(bytes, end + 12);
  if (bytes.substr(end, 4) != "PK\5\6" || directory_size > end) return std::nullopt;

  size_t entry = end - directory_size;
  ZipOffsets found{entry, static_cast<int64_t>(entry) - zip_field<uint32_t>(bytes, end + 16), {end + 16}};
  while (entry + kZipEntrySize <= end && bytes.substr(entry, 4) == "PK\1\2") {
    const int64_t member = zip_field<uint32_t>(bytes, entry + 42) + found.bias;
    if (member < 0) return std::nullopt;
    found.start = std::min(found.start, static_cast<size_t>(member));
    found.places.push_back(entry + 42);
    const size_t texts = entry + 28;  // the lengths of the name, the extra field and the comment
    entry += kZipEntrySize;
    for (size_t i = 0; i < 3; ++i) entry += zip_field<uint16_t>(bytes, texts + 2 * i);
  }
  return entry == end ? std::optional(found) : std::nullopt;
}

Bytes archive_moved_to(const Bytes& bytes, uint64_t offset) {
  const std::optional<ZipOffsets> zip = find_zip_offsets(bytes.text());
  if (!zip) return {};
  std::string archive(bytes.text().substr(zip->start));
  for (const size_t place : zip->places) {
    const auto moved =
        static_cast<uint32_t>(zip_field<uint32_t>(bytes.text(), place) + zip->bias - zip->start + offset);
    std::memcpy(&archive[place - zip->start], &moved, sizeof(moved));
  }
  return Bytes(std::move(archive));
}

}  // namespace

Bytes detach_archive(const Bytes& file) { return archive_moved_to(file, 0); }

Bytes attach_archive(const Bytes& archive, uint64_t offset) { return archive_moved_to(archive, offset); }

}  // namespace sprat::tflite
