#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"
#include "support/file.h"

namespace sprat {

// A zip archive, zip64 included. Damage throws Malformed; encryption and rare compression methods, Unsupported.
class ZipArchive {
 public:
  struct Member {
    std::string name;
    uint64_t size = 0;
    uint64_t stored_size = 0;
    uint64_t header_offset = 0;
    uint32_t checksum = 0;
    uint16_t method = 0;
    uint16_t flags = 0;

    bool is_compressed() const { return method != 0; }
  };

  static constexpr uint64_t kDefaultLimit = uint64_t{2} << 30;

  static bool has_signature(const Bytes& file) { return file.text().starts_with("PK"); }
  explicit ZipArchive(Bytes file);

  // In the archive's order.
  const std::vector<Member>& members() const { return members_; }
  // Null if there is none.
  const Member* find(std::string_view name) const;
  // A stored member is a view of the file. A deflated one is unpacked, unless it is larger than `limit`.
  Bytes read(const Member& member, uint64_t limit = kDefaultLimit) const;
  // For a compressed member of any size: hands over its content piece by piece, each valid during its call.
  void unpack(const Member& member, const std::function<void(const Bytes&)>& take) const;
  // Throws what unpack() would before its first piece.
  void expect_can_unpack(const Member& member) const;

 private:
  Bytes stored_bytes(const Member& member) const;

  Bytes file_;
  std::vector<Member> members_;
  std::vector<size_t> by_name_;
};

// An archive of stored members, each named by its path.
OutputFile write_zip(std::string path, const std::vector<OutputFile>& members);

}  // namespace sprat
