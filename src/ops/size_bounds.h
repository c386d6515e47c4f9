#pragma once

#include <optional>

#include "ir/dim.h"

// What can be proved about symbolic sizes.

namespace sprat {

// Whether size >= bound whenever every symbol is `least_symbol` or more. False if that cannot be told.
bool is_at_least(const Dim& size, const Dim& bound, int64_t least_symbol = 0);

struct AxisPart {
  Dim start;
  Dim size;
};

// What [start:end:step] takes from an axis in Python, unless that depends on whether a bound is inside it. An open
// axis is taken not to be empty; if it is, the slice is out of range and fails at run time.
std::optional<AxisPart> resolve_slice(const Dim& axis_size, const Dim& start, const Dim& end, int64_t step);

}  // namespace sprat
