#pragma once

#include "support/bytes.h"

// A file may end in a zip archive of label lists and the like, whose offsets count from the start of the file.

namespace sprat::tflite {

// The archive at the end of `file`, standing alone. Empty if there is none.
Bytes detach_archive(const Bytes& file);

// That archive, ready to follow `offset` bytes.
Bytes attach_archive(const Bytes& archive, uint64_t offset);

}  // namespace sprat::tflite
