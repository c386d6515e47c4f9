#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace sprat {

// A read-only view that keeps its memory alive. Copies share the memory.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, const void* data, size_t size)
      : owner_(std::move(owner)), data_(static_cast<const uint8_t*>(data)), size_(size) {}
  explicit Bytes(std::string content);

  // Zeroed and aligned for any SIMD load.
  static Bytes allocate(size_t size);
  static Bytes copy_of(const void* data, size_t size);

  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }

  // Throws Malformed if the range is not inside, so offsets from a file need no other check.
  Bytes slice(uint64_t offset, uint64_t size) const;

 private:
  std::shared_ptr<const void> owner_;
  const uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace sprat
