#pragma once

#include "ir/graph.h"

namespace sprat {

// The quantized or 16-bit constant that `value` is the f32 form of, or null.
Value* compact_source(const Value* value);

}  // namespace sprat
