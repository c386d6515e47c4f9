#pragma once

#include <functional>

#include "support/bytes.h"

// Looking at bytes that may be deferred, without making them whole.

namespace sprat {

// Smaller content is not worth deferring.
inline constexpr size_t kLeastDeferredBytes = 256 << 10;

// Shows the content in order, in parts that hold whole units, until `visit` returns false. Returns whether it never
// did.
bool all_parts(const Bytes& bytes, size_t unit, const std::function<bool(size_t offset, const Bytes& part)>& visit);

// Equal for copies of one view.
const void* identity_of(const Bytes& bytes);

// For hash tables. Large content is only sampled.
struct ContentHash {
  size_t operator()(const Bytes& bytes) const;
};

struct SameContent {
  bool operator()(const Bytes& a, const Bytes& b) const;
};

}  // namespace sprat
