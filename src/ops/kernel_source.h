#pragma once

#include <span>
#include <string>

namespace sprat {

// C text that defines `names`, and all that those mention, each before its first use.
//
// Every .h file under runtime/ is embedded at build time and cut into top-level items: a function, typedef or table;
// a #define; a line that calls a macro to define the function named by its first argument; or a whole #if block, which
// defines all the names in it. A comment goes with the item below it. Names begin with sprat_ or SPRAT_, and each
// is defined by one item. #include and #pragma once lines outside blocks are dropped: the caller includes
// <math.h>, <stddef.h>, <stdint.h> and <string.h>.
std::string kernel_source(std::span<const std::string> names);

}  // namespace sprat
