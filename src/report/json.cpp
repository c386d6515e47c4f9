#include "report/json.h"

#include <fmt/core.h>

#include <cmath>

#include "support/text.h"

namespace sprat {

Json::Json(float number) : text_(std::isfinite(number) ? fmt::format("{}", number) : "null") {}
Json::Json(double number) : text_(std::isfinite(number) ? fmt::format("{}", number) : "null") {}

Json::Json(std::string_view text) : text_("\"") {
  std::string_view separator;
  for (const std::string& line : split_at(text, '\n')) {
    text_ += separator;
    separator = "\\n";
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') text_ += '\\';
      text_ +=
          static_cast<unsigned char>(letter) < ' ' ? fmt::format("\\u{:04x}", int{letter}) : std::string(1, letter);
    }
  }
  text_ += '"';
}

Json Json::array() { return std::vector<Json>{}; }

Json Json::object() {
  Json json;
  json.text_ = "{}";
  return json;
}

Json& Json::push(const Json& item) { return append(item.text_); }

Json& Json::set(std::string_view key, const Json& value) { return append(Json(key).text_ + ": " + value.text_); }

Json& Json::append(std::string_view part) {
  if (text_.size() > 2) text_.insert(text_.size() - 1, ", ");
  text_.insert(text_.size() - 1, part);
  return *this;
}

}  // namespace sprat
