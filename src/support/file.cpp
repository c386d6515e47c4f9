#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "support/error.h"
#include "support/interrupt.h"
#include "support/text.h"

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

void write_pieces(const Descriptor& descriptor, const OutputFile& file) {
  for (const Bytes& piece : file.pieces) {
    for (size_t done = 0; done < piece.size();) {
      const ssize_t count = ::write(descriptor.number(), piece.data() + done, piece.size() - done);
      if (count < 0 && errno != EINTR) fail_on(file.path, "write");
      if (count > 0) done += count;
    }
  }
}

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
    write_pieces(descriptor, file);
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
  for (const Bytes& piece : pieces) next = std::copy_n(piece.data(), piece.size(), next);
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
