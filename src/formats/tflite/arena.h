#pragma once

#include "formats/tflite/file/file.h"

namespace sprat::tflite {

// Where TFLite Micro is to put each tensor, and how much memory it then needs.
struct ArenaPlan {
  // For every tensor of every subgraph; -1 leaves one to the runtime.
  Ints offsets;
  int64_t tensor_bytes = 0;
  // With the kernels' scratch and the interpreter's records, estimated from above.
  int64_t arena_bytes = 0;

  // The entry through which the runtime takes the offsets.
  Metadata metadata(const File& file) const;
};

ArenaPlan plan_arena(const File& file);

}  // namespace sprat::tflite
