#include "support/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace sprat {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)});
      diagonal = row[j + 1];
      row[j + 1] = best;
    }
  }
  return row.back();
}

// The bytes in the printable UTF-8 character that starts `text`, or 0.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
  const int lead = byte(0);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7F) || lead == '\n' ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const int lowest = lead == 0xC2 || lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

std::string join(std::span<const int64_t> numbers, std::string_view separator) {
  std::vector<std::string> parts;
  for (const int64_t number : numbers) parts.push_back(std::to_string(number));
  return join(parts, separator);
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string with_commas(int64_t number) {
  const std::string digits = std::to_string(number);
  std::string text;
  for (size_t i = 0; i < digits.size(); ++i) {
    if (i > 0 && digits[i - 1] != '-' && (digits.size() - i) % 3 == 0) text += ',';
    text += digits[i];
  }
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    safe += length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string suggestion(std::string_view name, std::span<const std::string> known) {
  constexpr size_t kMostListed = 12;
  const std::string* closest = nullptr;
  size_t least = name.size() / 3 + 1;
  for (const std::string& candidate : known) {
    if (candidate.size() > name.size() + least || name.size() > candidate.size() + least) continue;
    const size_t distance = edit_distance(lowercase(name), lowercase(candidate));
    // Of two that are as near, one that only adds to what was typed is the likelier.
    if (distance < least || (distance == least && candidate.starts_with(name))) {
      closest = &candidate;
      least = distance;
    }
  }
  if (closest != nullptr) return fmt::format("did you mean '{}'?", *closest);
  std::vector<std::string> choices;
  for (size_t i = 0; i < known.size() && choices.size() <= kMostListed; ++i) {
    if (!known[i].empty() && std::ranges::count(choices, known[i]) == 0) choices.push_back(known[i]);
  }
  return choices.empty() || choices.size() > kMostListed ? "" : "choose from " + join(choices);
}

}  // namespace sprat
