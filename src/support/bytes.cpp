#include "support/bytes.h"

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <vector>

#include "support/error.h"

namespace sprat {
namespace {

struct DeferredContent {
  size_t width = 1;
  mutable std::mutex mutex;
  // The source goes, with all that it holds, once the whole is made.
  mutable std::shared_ptr<const Bytes::Source> source;
  mutable Bytes whole;
};

const DeferredContent& deferred_content(const std::shared_ptr<const void>& owner) {
  return *static_cast<const DeferredContent*>(owner.get());
}

void expect_inside(uint64_t offset, uint64_t size, size_t total) {
  if (offset > total || size > total - offset) {
    malformed("{} bytes at offset {} lie outside the {} that there are; is the file cut short?", size, offset, total);
  }
}

}  // namespace

Bytes::Bytes(std::string content) {
  auto owner = std::make_shared<const std::string>(std::move(content));
  *this = Bytes(owner, owner->data(), owner->size());
}

Bytes Bytes::allocate(size_t size) {
  constexpr size_t kAlignment = 64;
  // calloc leaves large blocks untouched until they are used.
  size_t space = size + kAlignment;
  void* start = std::calloc(space, 1);
  if (start == nullptr) throw std::bad_alloc();
  std::shared_ptr<const void> owner(start, std::free);
  return {std::move(owner), std::align(kAlignment, size, start, space), size};
}

Bytes Bytes::copy_of(const void* data, size_t size) {
  Bytes copy = allocate(size);
  if (size > 0) std::memcpy(const_cast<uint8_t*>(copy.data()), data, size);
  return copy;
}

Bytes Bytes::deferred(size_t count, size_t width, std::shared_ptr<const Source> source) {
  auto content = std::make_shared<DeferredContent>();
  content->width = width;
  content->source = std::move(source);
  return {std::move(content), nullptr, count * width};
}

Bytes Bytes::slice(uint64_t offset, uint64_t size) const {
  expect_inside(offset, size, size_);
  return {owner_, data() + offset, size};
}

void Bytes::read(uint64_t offset, uint64_t size, void* out) const {
  expect_inside(offset, size, size_);
  if (size == 0) return;
  const std::shared_ptr<const Source> maker = source();
  if (maker == nullptr) {
    std::memcpy(out, data() + offset, size);
    return;
  }
  const size_t width = deferred_content(owner_).width;
  const size_t skipped = offset % width, count = (skipped + size + width - 1) / width;
  if (count * width == size) return maker->make(offset / width, count, static_cast<uint8_t*>(out));
  std::vector<uint8_t> elements(count * width);
  maker->make(offset / width, count, elements.data());
  std::memcpy(out, elements.data() + skipped, size);
}

std::shared_ptr<const Bytes::Source> Bytes::source() const {
  if (data_ != nullptr || size_ == 0) return nullptr;
  const DeferredContent& content = deferred_content(owner_);
  const std::lock_guard lock(content.mutex);
  return content.source;
}

const uint8_t* Bytes::made() const {
  const DeferredContent& content = deferred_content(owner_);
  const std::lock_guard lock(content.mutex);
  if (content.source != nullptr) {
    content.whole = allocate(size_);
    content.source->make(0, size_ / content.width, const_cast<uint8_t*>(content.whole.data()));
    content.source = nullptr;
  }
  return content.whole.data();
}

}  // namespace sprat
