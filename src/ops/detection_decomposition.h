#pragma once

#include "ir/builder.h"
#include "ops/signal.h"

namespace sprat {

// Unrolls the suppression: one round of whole-tensor operators for each detection.
Values decompose_detect_boxes(const DetectBoxes& op, const Node& node, Builder& b);

}  // namespace sprat
