#pragma once

#include "ir/type.h"
#include "ops/movement.h"

// Result types of operators that move data, in which the scales of an axis or of blocks have moved with the elements.
// Each throws Unsupported where they cannot follow.

namespace sprat {

Type reshaped_type(const Type& input, const Shape& shape);
Type transposed_type(const Type& input, const Ints& order);
// The slice's sizes are the result's.
Type sliced_type(const Type& input, const Slice& slice);
// Throws Malformed if the parts differ in scales that are not along `axis`.
Type concatenated_type(std::span<const Type* const> parts, int64_t axis, const Shape& shape);
// For a result in which axis `from` of the input is unchanged, and is axis `to`.
Type type_keeping_axis(const Type& input, const Shape& shape, int64_t from, int64_t to);

bool has_many_scales(const Type& type);
void expect_one_scale(const Type& type);
// For inputs whose elements end up in one result.
void expect_same_storage_to_mix(const Type& a, const Type& b);

}  // namespace sprat
