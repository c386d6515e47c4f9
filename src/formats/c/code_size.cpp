#include "formats/c/code_size.h"

#include <algorithm>
#include <cctype>
#include <set>

namespace sprat::c {

std::vector<std::string_view> words_of(std::string_view text) {
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::vector<std::string_view> words;
  for (size_t at = 0; at < text.size();) {
    size_t end = at + 1;
    if (text.substr(at).starts_with("/*")) {
      end = std::min(text.find("*/", at + 2), text.size()) + 2;
    } else if (text.substr(at).starts_with("//")) {
      end = std::min(text.find('\n', at), text.size());
    } else if (is_letter(text[at])) {
      while (end < text.size() && is_letter(text[end])) ++end;
      words.push_back(text.substr(at, end - at));
    }
    at = end;
  }
  return words;
}

int64_t compiled_size(std::string_view text, const Core& core) {
  const std::vector<std::string_view> words = words_of(text);
  return static_cast<int64_t>(1.75 * static_cast<double>(words.size()) * core.code_density);
}

std::set<std::string_view> library_words(std::string_view text) {
  const std::vector<std::string_view> all = words_of(text);
  std::set<std::string_view> words(all.begin(), all.end());
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has(" / ") || has(" % ") || has(" /= ")) {
    words.insert("divide");
    if (words.contains("float")) words.insert("float_divide");
  }
  if (has("div_i64") || has("mod_i64") || has("remainder_i64") || has("average_pool_i16")) words.insert("long_divide");
  if (has("64_f") || has("saturate_i64") || has("saturate_u64")) words.insert("long_conversion");
  return words;
}

}  // namespace sprat::c
