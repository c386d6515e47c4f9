#pragma once

#include "ir/attributes.h"

namespace sprat {

// Inference fixes a result's shape. Whoever makes the node declares its quantization and, if it is quantized, how wide
// its integers are. Throws Malformed if `declared` contradicts what was inferred.
Type with_declared_storage(const Attributes& attributes, const Type& inferred, const Type& declared);

}  // namespace sprat
