#pragma once

#include "ops/signal.h"

// The options of the detection post-process, which are a FlexBuffers map.

namespace sprat::tflite {

inline constexpr std::string_view kDetectionOperator = "TFLite_Detection_PostProcess";

DetectBoxes parse_detection_options(const std::string& bytes);
std::string serialize_detection_options(const DetectBoxes& options);

}  // namespace sprat::tflite
