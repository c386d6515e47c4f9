#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/text.h"
#include "support/threads.h"

namespace sprat {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  int number() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void fail_on(const std::string& path, std::string_view action, int code = errno) {
  usage_error("{}: cannot {}: {}", path, action, std::generic_category().message(code));
}

// Deferred pieces are made a part at a time, by several threads.
class PieceWriter {
 public:
  PieceWriter(const Descriptor& descriptor, const OutputFile& file) : descriptor_(descriptor), file_(file) {
    for (const Bytes& piece : file.pieces) {
      for (size_t offset = 0; offset < piece.size(); offset += kPartBytes) {
        parts_.push_back({&piece, offset, std::min(kPartBytes, piece.size() - offset), size_ + offset});
      }
      size_ += piece.size();
    }
  }

  void write() {
    constexpr size_t kMostWriters = 8;
    if (::ftruncate(descriptor_.number(), static_cast<off_t>(size_)) != 0) fail_on(file_.path, "write");
    if (size_ <= kPartBytes) return write_parts();
    parallel_for(std::min(kMostWriters, thread_count()), [&](size_t /*writer*/) {
      try {
        write_parts();
      } catch (...) {
        next_ = parts_.size();
        throw;
      }
    });
  }

 private:
  static constexpr size_t kPartBytes = 4 << 20;

  struct Part {
    const Bytes* piece;
    size_t offset;
    size_t size;
    size_t place;
  };

  void write_parts() {
    std::vector<uint8_t> buffer;
    for (size_t index = next_++; index < parts_.size(); index = next_++) {
      check_interrupt();
      const Part& part = parts_[index];
      if (part.piece->source() == nullptr) {
        write_at(part.place, part.piece->data() + part.offset, part.size);
      } else {
        buffer.resize(std::max(buffer.size(), part.size));
        part.piece->read(part.offset, part.size, buffer.data());
        write_at(part.place, buffer.data(), part.size);
      }
    }
  }

  // Zeros are left as holes.
  void write_at(size_t place, const uint8_t* data, size_t size) const {
    if (data[0] == 0 && std::memcmp(data, data + 1, size - 1) == 0) return;
    for (size_t done = 0; done < size;) {
      const ssize_t count = ::pwrite(descriptor_.number(), data + done, size - done, static_cast<off_t>(place + done));
      if (count < 0 && errno != EINTR) fail_on(file_.path, "write");
      if (count > 0) done += count;
    }
  }

  const Descriptor& descriptor_;
  const OutputFile& file_;
  std::vector<Part> parts_;
  size_t size_ = 0;
  std::atomic<size_t> next_ = 0;
};

// It gets a name only once it is whole, so not even a kill leaves a part behind. -1 where the system cannot do that.
int open_unnamed_file([[maybe_unused]] const std::string& folder) {
#ifdef O_TMPFILE
  if (::access("/proc/self/fd", F_OK) == 0) return ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
  return -1;
}

// A finished file that waits beside its place, and is removed unless it is committed.
class StagedFile {
 public:
  StagedFile() = default;
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void stage(const OutputFile& file) {
    // A link keeps pointing at the file that it names.
    std::error_code unresolved;
    place_ = std::filesystem::canonical(file.path, unresolved).string();
    if (unresolved) place_ = file.path;

    struct stat existing = {};
    const bool exists = ::stat(place_.c_str(), &existing) == 0;
    if (exists && S_ISDIR(existing.st_mode)) fail_on(file.path, "write", EISDIR);
    if (exists && !S_ISREG(existing.st_mode)) usage_error("{}: cannot write: not a regular file", file.path);

    const std::string name = fmt::format("{}/.sprat-{}-{}", folder_of(place_), ::getpid(), static_cast<void*>(this));
    const int unnamed = open_unnamed_file(folder_of(place_));
    const Descriptor descriptor(unnamed >= 0 ? unnamed
                                             : ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (descriptor.number() < 0) fail_on(file.path, "write");
    temporary_ = name;
    if (exists) ::fchmod(descriptor.number(), existing.st_mode & 0777);
    PieceWriter(descriptor, file).write();
    const std::string handle = fmt::format("/proc/self/fd/{}", unnamed);
    if (unnamed >= 0 && ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_on(file.path, "write");
    }
  }

  void commit() {
    if (::rename(temporary_.c_str(), place_.c_str()) != 0) fail_on(place_, "write");
    temporary_.clear();
  }

 private:
  std::string place_;
  std::string temporary_;
};

}  // namespace

Bytes map_file(const std::string& path) {
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (descriptor.number() < 0 || ::fstat(descriptor.number(), &status) != 0) fail_on(path, "read");
  if (S_ISDIR(status.st_mode)) fail_on(path, "read", EISDIR);
  if (!S_ISREG(status.st_mode)) usage_error("{}: cannot read: not a regular file", path);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.number(), 0);
  if (start == MAP_FAILED) fail_on(path, "read");
  return {std::shared_ptr<void>(start, [size](void* mapping) { ::munmap(mapping, size); }), start, size};
}

size_t OutputFile::size() const {
  size_t total = 0;
  for (const Bytes& piece : pieces) total += piece.size();
  return total;
}

Bytes OutputFile::joined() const {
  if (pieces.size() == 1) return pieces[0];
  Bytes whole = Bytes::allocate(size());
  auto* next = const_cast<uint8_t*>(whole.data());
  for (const Bytes& piece : pieces) {
    piece.read(0, piece.size(), next);
    next += piece.size();
  }
  return whole;
}

void write_files(const std::vector<OutputFile>& files) {
  std::vector<StagedFile> staged(files.size());
  for (size_t i = 0; i < files.size(); ++i) staged[i].stage(files[i]);
  check_interrupt();
  for (StagedFile& file : staged) file.commit();
}

void write_file(const std::string& path, std::string content) { write_files({{path, {Bytes(std::move(content))}}}); }

void make_folder(const std::string& path) {
  std::error_code failure;
  std::filesystem::create_directories(path, failure);
  if (failure) fail_on(path, "create the folder", failure.value());
}

std::string folder_of(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path().string();
  return folder.empty() ? "." : folder;
}

std::string stem_of(const std::string& path) { return std::filesystem::path(path).stem().string(); }

std::string extension_of(const std::string& path) {
  return lowercase(std::filesystem::path(path).extension().string());
}

}  // namespace sprat
