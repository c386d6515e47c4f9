#pragma once

#include "targets/target.h"

namespace sprat {

// How many output channels the target's kernels make at a time, so that a count in between is hardly faster than the
// next multiple.
inline int64_t channel_multiple(const Target& target) {
  if (target.name == "ethos-u") return 8;
  return target.name == "portable" || target.name == "cortex-m0" || target.name == "rv32" ? 2 : 4;
}

}  // namespace sprat
