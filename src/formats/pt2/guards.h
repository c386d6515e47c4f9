#pragma once

#include "formats/pt2/sizes.h"
#include "support/notes.h"

namespace sprat::pt2 {

// Tracing follows one path through the Python code, and guards record what it assumed about open sizes on the way.
// No output format checks them at run time, so this warns of those that the inputs' sizes break, or may break.
void warn_of_guards(const ExportedProgram& program, const Symbols& symbols, Notes& notes);

}  // namespace sprat::pt2
