#pragma once

#include "ops/program.h"
#include "ops/signal.h"

namespace sprat {

// DetectBoxes on quantized encodings and scores. `sizes` is its sprat_detection.
void lower_fixed_detection(const DetectBoxes& op, const Record& sizes, Program& program);

}  // namespace sprat
