#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "formats/c/core.h"

namespace sprat::c {

// The names and numbers in C text, outside comments.
std::vector<std::string_view> words_of(std::string_view text);

// An estimate from above of the bytes that GCC makes of plain C at -O2.
int64_t compiled_size(std::string_view text, const Core& core);

// The words of the text, and names for what its operators ask of a library: "divide", "float_divide", "long_divide" and
// "long_conversion".
std::set<std::string_view> library_words(std::string_view text);
// The bytes of the routines that such words call for, from the C library and the compiler's own.
int64_t library_size(std::set<std::string_view> words, const Core& core);

}  // namespace sprat::c
