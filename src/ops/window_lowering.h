#pragma once

#include "ops/program.h"
#include "ops/window.h"

// What the `lower` functions of operators on images share.

namespace sprat {

// The two sprat_window_axis records of runtime/generic/window.h.
struct WindowRecords {
  Record down;
  Record across;
};
// For a channels-last input and result.
WindowRecords window_records(const Window& window, const Pair& kernel, const Type& input, const Type& result,
                             bool transposed = false);

// Lowers a channels-first operator as its channels-last form between transposes. False if it is channels-last already.
bool lower_between_transposes(const Attributes& attributes, Program& program);

}  // namespace sprat
