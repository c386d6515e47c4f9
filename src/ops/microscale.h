#pragma once

#include "ir/attributes.h"

namespace sprat {

enum class MicroscaleElement : uint8_t {
  Int8,  // -127 to 127 sixty-fourths
  Fp4,   // E2M1: 0, 0.5, 1, 1.5, 2, 3, 4 and 6, with a sign
};
std::span<const std::string_view> enum_names(MicroscaleElement);

// Floats rounded to an MX format of the Open Compute Project. Each 32 values along the axis share a power of two, which
// follows from the largest of them, and ties go to even. It has a decomposition.
struct Microscale {
  MicroscaleElement element = MicroscaleElement::Int8;
  int64_t axis = 0;
  SPRAT_OPERATOR(element, axis)
};

}  // namespace sprat
