#pragma once

#include "ir/dim.h"
#include "support/bytes.h"

namespace sprat {

// Where the elements of a dense array lie in another. Strides count elements, and are not negative.
struct StridedView {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;
};

// The viewed elements of `width` bytes each, dense and aligned. They are deferred if there are many.
// The view must lie inside `from`, which need not be aligned.
Bytes viewed_bytes(const Bytes& from, size_t width, const StridedView& view);

}  // namespace sprat
