#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sprat {

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");
std::string join(std::span<const int64_t> numbers, std::string_view separator = ",");
std::vector<std::string> split_at(std::string_view text, char separator);
std::string lowercase(std::string_view text);

// "1,234,567"
std::string with_commas(int64_t number);
// "1 operator", "2 operators"
std::string counted(int64_t count, std::string_view noun);

// Replaces control characters and invalid UTF-8, so that a name from a model cannot drive the terminal.
std::string printable(std::string_view text);

// A hint for a name that is not among `known`: the closest one, or the choices if they are few. May be empty.
std::string suggestion(std::string_view name, std::span<const std::string> known);

}  // namespace sprat
