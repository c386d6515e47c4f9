#pragma once

#include "ir/attributes.h"

namespace sprat {

// Converts stored values as C does, except that floats saturate, and pays no heed to scales. So a cast to the same
// element type gives integers a quantization (with Builder::add_as) or takes it away.
struct Cast {
  ElementType to = ElementType::F32;
  SPRAT_OPERATOR(to)
};

// From floats, or from another quantization, to the result's: add it with Builder::add_as.
struct Quantize {
  // ONNX and PyTorch round ties to even, TFLite away from zero. Only for float inputs.
  bool ties_to_even = false;
  SPRAT_OPERATOR(ties_to_even)
};

// To f32.
struct Dequantize {
  SPRAT_OPERATOR()
};

}  // namespace sprat
