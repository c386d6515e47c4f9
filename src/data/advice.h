#pragma once

#include "ir/graph.h"
#include "support/notes.h"

// Telling people why their data does not suit a model.

namespace sprat {

// What to do about an array of these sizes, which do not fit `input`.
std::string shape_hint(const Ints& sizes, const Shape& input);

enum class DataKind : uint8_t { Array, RawPicture, Other };

// Speaks up if one sample, as it was read, seems to be on another scale than `input`.
void advise_on_scale(const Tensor& sample, DataKind kind, const Value& input, Notes& notes);

}  // namespace sprat
