#include "support/bytes.h"

#include <cstdlib>
#include <cstring>
#include <new>

#include "support/error.h"

namespace sprat {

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

Bytes Bytes::slice(uint64_t offset, uint64_t size) const {
  if (offset > size_ || size > size_ - offset) {
    malformed("{} bytes at offset {} lie outside the {} that there are; is the file cut short?", size, offset, size_);
  }
  return {owner_, data_ + offset, size};
}

}  // namespace sprat
