#pragma once

#include "ops/program.h"
#include "ops/sound.h"

namespace sprat {

// The first argument of the kernels of Frames.
Record framing_record(const Frames& op, const Type& signal, const Type& frames);

}  // namespace sprat
