#pragma once

#include "ops/program.h"

// Shorthands for `lower` functions. One that has no kernel for its types makes no call: Program then tries wider types.

namespace sprat {

// The code of runtime/generic/stored.h, or nothing for floats and integers that do not fit an int32_t.
std::optional<int32_t> stored_format(ElementType element);

// The table of runtime/generic/walk.h, with axes merged wherever both operands allow.
Slot walk_table(Program& program, const Ints& sizes, const Ints& first_strides, const Ints& second_strides);
// The strides with which a value of that type is read for each place of `sizes`: 0 where it broadcasts.
Ints broadcast_strides(const Type& type, const Ints& sizes);

// All the elements of `from`, to the start of `to`.
void copy_elements(Program& program, const Slot& from, const Slot& to);
// A block of `sizes`, from the start of each slot. Strides may be negative, and those of `from` 0.
void copy_strided(Program& program, const Ints& sizes, const Slot& from, const Ints& from_strides, const Slot& to,
                  const Ints& to_strides);

// A tensor as [outer, size, inner] around one axis.
struct AroundAxis {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};
AroundAxis around_axis(const Type& type, int64_t axis);

// The real values of any float or quantized slot as f32; the slot itself if it is f32 or absent.
Slot as_f32(Program& program, const Slot& slot);
// Stores the values of `from` in another type: by Quantize, Dequantize, Cast or a copy.
void convert_into(Program& program, const Slot& from, const Slot& to);

}  // namespace sprat
