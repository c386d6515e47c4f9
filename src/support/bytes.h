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
  // Works out any part of some content. Several threads may ask at once.
  class Source {
   public:
    virtual ~Source() = default;
    // Writes `count` elements, from the one at `first` on.
    virtual void make(size_t first, size_t count, uint8_t* out) const = 0;
  };

  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, const void* data, size_t size)
      : owner_(std::move(owner)), data_(static_cast<const uint8_t*>(data)), size_(size) {}
  explicit Bytes(std::string content);

  // Zeroed and aligned for any SIMD load.
  static Bytes allocate(size_t size);
  static Bytes copy_of(const void* data, size_t size);
  // `count` elements of `width` bytes, which take no memory until data(), text() or slice() asks for them all.
  static Bytes deferred(size_t count, size_t width, std::shared_ptr<const Source> source);

  const uint8_t* data() const { return data_ != nullptr || size_ == 0 ? data_ : made(); }
  // To prefetch. Unlike data(), it makes nothing, and is null for deferred content.
  const void* address() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }

  // Throws Malformed if the range is not inside, so offsets from a file need no other check.
  Bytes slice(uint64_t offset, uint64_t size) const;
  // Copies a range out, and leaves deferred content deferred. Throws as slice() does.
  void read(uint64_t offset, uint64_t size, void* out) const;
  // Null unless the content is still deferred.
  std::shared_ptr<const Source> source() const;

 private:
  const uint8_t* made() const;

  std::shared_ptr<const void> owner_;
  const uint8_t* data_ = nullptr;  // null for deferred content, which the owner then holds
  size_t size_ = 0;
};

}  // namespace sprat
