#pragma once

#include "compose/read_options.h"
#include "ir/model.h"

namespace sprat::onnx {

Model read(const Bytes& file, const ReadOptions& options, Notes& notes);

}  // namespace sprat::onnx
