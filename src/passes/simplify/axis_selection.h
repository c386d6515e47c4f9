#pragma once

#include <optional>

#include "ir/builder.h"

// Slices and gathers that pick known indices along one axis.

namespace sprat {

struct AxisSelection {
  int64_t axis = 0;
  Ints indices;
};

// For a Slice that cuts one axis of known size, or a Gather by a constant vector that is in range.
std::optional<AxisSelection> as_axis_selection(const Node& node);
// Whether the indices rise in equal steps, as a slice's do.
bool is_progression(const Ints& indices);
// The input itself, a Slice or a Gather: the simplest that will do.
Value* add_selection(Builder& builder, Value* x, const AxisSelection& selection);

// A Slice that takes a run of one axis, and all of the others.
struct AxisRun {
  int64_t axis;
  int64_t start;
  int64_t size;
};
std::optional<AxisRun> as_axis_run(const Node& node);

}  // namespace sprat
