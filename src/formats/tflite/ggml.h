#pragma once

#include "formats/tflite/file/file.h"

// Circle's GGML types: blocks of 32 values along the last axis, each led by its own f16 scale.

namespace sprat::tflite {

bool is_ggml(TensorType type);

// Block-quantized i8. Q4_1, whose offsets are not whole steps, becomes f32.
Tensor decode_ggml(const FileTensor& tensor);

// As Q4_0 or Q8_0, if one of them holds exactly these values.
std::optional<FileTensor> encode_ggml(const Tensor& constant);

}  // namespace sprat::tflite
