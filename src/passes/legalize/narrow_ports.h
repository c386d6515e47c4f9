#pragma once

#include "support/notes.h"
#include "targets/target.h"

namespace sprat {

// TFLite Micro cannot even cast 64-bit integers, so for it such inputs and outputs become int32, with a warning.
// It is no pass, since passes keep the interface.
void narrow_ports(Model& model, const Target& target, Notes& notes);

}  // namespace sprat
