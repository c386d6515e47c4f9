#pragma once

#include "ir/builder.h"

namespace sprat {

// Builds the flags of where a float mask is not minus infinity, from the flags and constants that it was made of.
// Null if something else went into it.
Value* visible_parts_of(Builder& builder, const Value* mask);

}  // namespace sprat
