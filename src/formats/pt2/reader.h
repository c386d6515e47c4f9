#pragma once

#include "compose/read_options.h"
#include "ir/model.h"

namespace sprat::pt2 {

Model read(const Bytes& file, const ReadOptions& options, Notes& notes);

// Sorted, without the in-place and copying forms.
std::vector<std::string> translated_operations();

}  // namespace sprat::pt2
