#include "data/sample_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace sprat {
namespace {

constexpr size_t kMostHeldBytes = 8 << 20;

class ScratchFile {
 public:
  // /tmp is often held in memory.
  explicit ScratchFile(uint64_t size) : size_(size) {
    const char* chosen = std::getenv("TMPDIR");
    folder_ = chosen != nullptr && *chosen != 0 ? chosen : ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    std::error_code unknown;
    if (std::filesystem::space(folder_, unknown).available < size) fail(ENOSPC);
    std::string path = folder_ + "/sprat-XXXXXX";
    const int descriptor = ::mkstemp(path.data());
    if (descriptor < 0) fail(errno);
    ::unlink(path.c_str());
    file_.reset(::fdopen(descriptor, "w+"));
    if (!file_) fail(errno);
  }

  void append(const Bytes& piece) {
    if (std::fwrite(piece.data(), 1, piece.size(), file_.get()) != piece.size()) fail(errno);
  }

  Bytes mapped() {
    if (std::fflush(file_.get()) != 0) fail(errno);
    void* start = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, ::fileno(file_.get()), 0);
    if (start == MAP_FAILED) fail(errno);
    return {std::shared_ptr<void>(start, [size = size_](void* mapping) { ::munmap(mapping, size); }), start, size_};
  }

 private:
  [[noreturn]] void fail(int code) const {
    throw Error(ErrorKind::Usage,
                fmt::format("cannot unpack {} bytes in {}: {}", size_, printable(folder_),
                            std::generic_category().message(code)),
                "set TMPDIR to another folder, or save the arrays uncompressed");
  }

  size_t size_;
  std::string folder_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_ = {nullptr, std::fclose};
};

}  // namespace

Bytes SampleFile::read(const ZipArchive& archive, const ZipArchive::Member& member) {
  if (member.size <= kMostHeldBytes || !member.is_compressed()) return archive.read(member);
  archive.expect_can_unpack(member);
  ScratchFile scratch(member.size);
  archive.unpack(member, [&](const Bytes& piece) {
    check_interrupt();
    scratch.append(piece);
    count_read(piece.size());
  });
  return mappings_.emplace_back(scratch.mapped());
}

void SampleFile::count_read(size_t bytes) const {
  // The system maps this much around any byte that is read.
  constexpr size_t kLeastRead = 64 << 10;
  if ((bytes_read_ += std::max(bytes, kLeastRead)) < kMostHeldBytes) return;
  bytes_read_ = 0;
  for (const Bytes& mapping : mappings_) {
    if (mapping.size() > kMostHeldBytes) ::madvise(const_cast<uint8_t*>(mapping.data()), mapping.size(), MADV_DONTNEED);
  }
}

}  // namespace sprat
