#pragma once

#include <string>
#include <string_view>

namespace sprat {

// The changes between two texts whose lines end in newlines, as `diff -u` writes them. Empty if they are equal.
// It matches only lines that occur once, and their equal neighbours, which suits graphs and takes n log n time.
std::string unified_diff(std::string_view before, std::string_view after);

}  // namespace sprat
