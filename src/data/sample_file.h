#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "support/zip.h"

namespace sprat {

// A mapped file of samples, of which only what was read lately stays in memory.
class SampleFile {
 public:
  explicit SampleFile(const std::string& path) : mappings_({map_file(path)}) {}

  const Bytes& content() const { return mappings_[0]; }
  // A member of the archive in this file. A large compressed one is unpacked to a temporary file that has no name.
  Bytes read(const ZipArchive& archive, const ZipArchive::Member& member);
  // Call it on reading so many bytes. Now and then it lets go of all pages, which come back if they are read again.
  void count_read(size_t bytes) const;

 private:
  std::vector<Bytes> mappings_;
  mutable std::atomic<size_t> bytes_read_ = 0;
};

}  // namespace sprat
