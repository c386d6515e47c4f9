#pragma once

#include <string_view>
#include <vector>

#include "formats/c/core.h"

namespace sprat::c {

// The names and numbers in C text, outside comments.
std::vector<std::string_view> words_of(std::string_view text);

// An estimate from above of the bytes that GCC makes of plain C at -O2, with the library routines that it calls.
int64_t compiled_size(std::string_view text, const Core& core);

}  // namespace sprat::c
