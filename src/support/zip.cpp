#include "support/zip.h"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "support/error.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kCentralHeader = "PK\1\2";
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kEndRecord64 = "PK\6\6";
constexpr std::string_view kEndLocator64 = "PK\6\7";
constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;
constexpr uint16_t kStoredMethod = 0;
constexpr uint16_t kDeflateMethod = 8;

uint64_t zip_number(const Bytes& bytes, uint64_t offset, size_t width) {
  const Bytes field = bytes.slice(offset, width);
  uint64_t number = 0;
  for (size_t i = width; i-- > 0;) number = number << 8 | field.data()[i];
  return number;
}

void expect_zip_record(const Bytes& file, uint64_t offset, std::string_view signature) {
  if (file.slice(offset, signature.size()).text() != signature) malformed("the zip archive is damaged at {}", offset);
}

Bytes central_directory(const Bytes& file) {
  constexpr size_t kEndBytes = 22, kLocatorBytes = 20;
  const size_t end =
      file.size() < kEndBytes ? std::string::npos : file.text().rfind(kEndRecord, file.size() - kEndBytes);
  if (end == std::string::npos) malformed("the zip archive has no directory; is the file cut short?");
  if (end >= kLocatorBytes && file.slice(end - kLocatorBytes, 4).text() == kEndLocator64) {
    const uint64_t end64 = zip_number(file, end - kLocatorBytes + 8, 8);
    expect_zip_record(file, end64, kEndRecord64);
    return file.slice(zip_number(file, end64 + 48, 8), zip_number(file, end64 + 40, 8));
  }
  return file.slice(zip_number(file, end + 16, 4), zip_number(file, end + 12, 4));
}

// The zip64 field holds, in this order, those numbers that did not fit in 32 bits.
void read_zip64_field(const Bytes& extra, ZipArchive::Member& member) {
  for (uint64_t at = 0; at + 4 <= extra.size(); at += 4 + zip_number(extra, at + 2, 2)) {
    if (zip_number(extra, at, 2) != 1) continue;
    uint64_t next = at + 4;
    for (uint64_t* number : {&member.size, &member.stored_size, &member.header_offset}) {
      if (*number != kSeeZip64) continue;
      *number = zip_number(extra, next, 8);
      next += 8;
    }
  }
}

// Appends little-endian (number, width) pairs.
std::string zip_record(std::string_view start, std::initializer_list<std::pair<uint64_t, int>> fields) {
  std::string record(start);
  for (const auto& [number, width] : fields) {
    for (int i = 0; i < width; ++i) record.push_back(static_cast<char>(number >> (8 * i)));
  }
  return record;
}

}  // namespace

ZipArchive::ZipArchive(Bytes file) : file_(std::move(file)) {
  constexpr uint64_t kFixedBytes = 46;
  const Bytes directory = central_directory(file_);
  uint64_t unclaimed = file_.size();
  for (uint64_t at = 0; at < directory.size();) {
    expect_zip_record(directory, at, kCentralHeader);
    const auto field = [&](uint64_t offset, size_t width) { return zip_number(directory, at + offset, width); };
    const Bytes name = directory.slice(at + kFixedBytes, field(28, 2));
    const Bytes extra = directory.slice(at + kFixedBytes + name.size(), field(30, 2));
    Member member = {.name = std::string(name.text()),
                     .size = field(24, 4),
                     .stored_size = field(20, 4),
                     .header_offset = field(42, 4),
                     .checksum = static_cast<uint32_t>(field(16, 4)),
                     .method = static_cast<uint16_t>(field(10, 2)),
                     .flags = static_cast<uint16_t>(field(8, 2))};
    read_zip64_field(extra, member);
    // Members that share their bytes could unpack to any size.
    if (member.stored_size > unclaimed) malformed("the zip archive's members overlap, or reach past its end");
    unclaimed -= member.stored_size;
    members_.push_back(std::move(member));
    at += kFixedBytes + name.size() + extra.size() + field(32, 2);
  }
  by_name_.resize(members_.size());
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::stable_sort(by_name_.begin(), by_name_.end(),
                   [&](size_t a, size_t b) { return members_[a].name < members_[b].name; });
}

const ZipArchive::Member* ZipArchive::find(std::string_view name) const {
  const auto place =
      std::partition_point(by_name_.begin(), by_name_.end(), [&](size_t index) { return members_[index].name < name; });
  return place != by_name_.end() && members_[*place].name == name ? &members_[*place] : nullptr;
}

Bytes ZipArchive::stored_bytes(const Member& member) const {
  if ((member.flags & 1) != 0) unsupported("'{}' is encrypted", printable(member.name));
  const uint64_t header = member.header_offset;
  expect_zip_record(file_, header, kLocalHeader);
  const uint64_t start = header + 30 + zip_number(file_, header + 26, 2) + zip_number(file_, header + 28, 2);
  return file_.slice(start, member.stored_size);
}

Bytes ZipArchive::read(const Member& member, uint64_t limit) const {
  const std::string name = printable(member.name);
  if (!member.is_compressed()) {
    if (member.size != member.stored_size) malformed("'{}' has two different sizes", name);
    return stored_bytes(member);
  }
  if (member.size > limit) unsupported("'{}' unpacks to {} bytes, and the limit is {}", name, member.size, limit);
  expect_can_unpack(member);
  Bytes content = Bytes::allocate(member.size);
  auto* next = const_cast<uint8_t*>(content.data());
  unpack(member, [&](const Bytes& piece) { next = std::copy_n(piece.data(), piece.size(), next); });
  return content;
}

void ZipArchive::expect_can_unpack(const Member& member) const {
  constexpr uint64_t kGreatestRatio = 1032;
  const std::string name = printable(member.name);
  const size_t packed = stored_bytes(member).size();
  if (member.method != kDeflateMethod) unsupported("'{}' uses compression method {}", name, member.method);
  if (member.size / kGreatestRatio > packed) malformed("'{}' claims an impossible size", name);
}

void ZipArchive::unpack(const Member& member, const std::function<void(const Bytes&)>& take) const {
  constexpr uint64_t kPieceBytes = 256 << 10;
  expect_can_unpack(member);
  const Bytes packed = stored_bytes(member), piece = Bytes::allocate(std::min(member.size + 1, kPieceBytes));
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  stream.next_in = const_cast<uint8_t*>(packed.data());
  uint64_t checksum = 0;
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, INT32_MAX);
    stream.next_out = const_cast<uint8_t*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (stream.total_out > member.size) break;
    const Bytes made = piece.slice(0, piece.size() - stream.avail_out);
    if (made.empty()) continue;
    checksum = crc32_z(checksum, made.data(), made.size());
    take(made);
  }
  if (status != Z_STREAM_END || stream.total_out != member.size || checksum != member.checksum)
    malformed("'{}' is damaged and cannot be unpacked", printable(member.name));
}

// Always zip64, so that there is one way for every size.
OutputFile write_zip(std::string path, const std::vector<OutputFile>& members) {
  constexpr uint64_t kVersion = 45, kUtf8Names = 1 << 11, kFirstDate = 0x21;
  OutputFile archive = {std::move(path), {}};
  std::string directory;
  uint64_t offset = 0;
  for (const OutputFile& member : members) {
    if (member.path.size() > UINT16_MAX) unsupported("a name of {} bytes is too long for a zip", member.path.size());
    uint64_t checksum = 0;
    for (const Bytes& piece : member.pieces) {
      if (!piece.empty()) checksum = crc32_z(checksum, piece.data(), piece.size());
    }
    const uint64_t size = member.size();
    const std::string shared = zip_record("", {{kVersion, 2},
                                               {kUtf8Names, 2},
                                               {kStoredMethod, 2},
                                               {0, 2},
                                               {kFirstDate, 2},
                                               {checksum, 4},
                                               {kSeeZip64, 4},
                                               {kSeeZip64, 4},
                                               {member.path.size(), 2}});
    const Bytes header(zip_record(std::string(kLocalHeader) + shared, {{20, 2}}) +
                       zip_record(member.path, {{1, 2}, {16, 2}, {size, 8}, {size, 8}}));
    directory += zip_record(kCentralHeader, {{kVersion, 2}}) +
                 zip_record(shared, {{28, 2}, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {kSeeZip64, 4}}) +
                 zip_record(member.path, {{1, 2}, {24, 2}, {size, 8}, {size, 8}, {offset, 8}});
    archive.pieces.push_back(header);
    archive.pieces.insert(archive.pieces.end(), member.pieces.begin(), member.pieces.end());
    offset += header.size() + size;
  }
  const uint64_t count = members.size(), size = directory.size(), small_count = std::min<uint64_t>(count, UINT16_MAX);
  directory += zip_record(
      kEndRecord64, {{44, 8}, {kVersion, 2}, {kVersion, 2}, {0, 8}, {count, 8}, {count, 8}, {size, 8}, {offset, 8}});
  directory += zip_record(kEndLocator64, {{0, 4}, {offset + size, 8}, {1, 4}});
  directory += zip_record(kEndRecord, {{0, 4},
                                       {small_count, 2},
                                       {small_count, 2},
                                       {std::min(size, kSeeZip64), 4},
                                       {std::min(offset, kSeeZip64), 4},
                                       {0, 2}});
  archive.pieces.emplace_back(std::move(directory));
  return archive;
}

}  // namespace sprat
